import pandas as pd
import pytest

from wordcues.core.storage import write_atomically
from wordcues.files.results import join_tables, write_table


def test_write_table_escapes_formulas_and_preserves_numbers(tmp_path):
    words = ["=1+1", "-ing", "+x", "@a", "-0.5", "null"]
    table = pd.DataFrame({"=w": words, "category": pd.Categorical(words), "x": -1.5, "n": -2})
    write_table(table, tmp_path / "t.csv")
    escaped_words = ["'=1+1", "'-ing", "'+x", "'@a", "-0.5", "null"]
    expected = ["'=w,category,x,n", *(f"{word},{word},-1.5,-2" for word in escaped_words)]
    assert (tmp_path / "t.csv").read_text().splitlines() == expected
    assert list(table["=w"]) == words


def test_join_tables_copies_cells_verbatim(tmp_path):
    table = pd.DataFrame({"word": ["null", "nan", "no", "-ing"], "x": [0.1 + 0.2, None, 1, -2]})
    write_table(table, tmp_path / "a.csv")
    join_tables([({"seed": seed}, tmp_path / "a.csv") for seed in "01"], tmp_path / "joined.csv")
    rows = ["null,0.30000000000000004", "nan,", "no,1.0", "'-ing,-2.0"]
    expected = ["seed,word,x", *(f"{seed},{row}" for seed in "01" for row in rows)]
    assert (tmp_path / "joined.csv").read_text().splitlines() == expected


def test_join_tables_renames_label_that_conflicts_with_column(tmp_path):
    write_table(pd.DataFrame({"gap_ms": [0.0, 25.0], "minutes": 3.0}), tmp_path / "a.csv")
    join_tables([({"gap_ms": "25", "minutes": "3"}, tmp_path / "a.csv")], tmp_path / "joined.csv")
    expected = "swept_gap_ms,gap_ms,minutes\n25,0.0,3.0\n25,25.0,3.0\n"
    assert (tmp_path / "joined.csv").read_text() == expected


def test_failed_atomic_write_preserves_existing_file(tmp_path):
    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(OSError), write_atomically(tmp_path / "t.csv") as temporary_path:
        temporary_path.write_text("partial")
        raise OSError("disk full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_byte_order_mark_is_written_only_for_non_ascii_text(tmp_path):
    for name, word in [("ipa", "ʃa"), ("ascii", "sa")]:
        write_table(pd.DataFrame({"word": [word]}), tmp_path / f"{name}.csv")
    join_tables([({"x": "1"}, tmp_path / "ipa.csv")] * 2, tmp_path / "joined.csv")
    assert (tmp_path / "ipa.csv").read_bytes() == "\ufeffword\nʃa\n".encode()
    assert (tmp_path / "joined.csv").read_bytes() == "\ufeffx,word\n1,ʃa\n1,ʃa\n".encode()
    assert (tmp_path / "ascii.csv").read_bytes() == b"word\nsa\n"
