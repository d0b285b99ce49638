import datetime
from contextlib import nullcontext
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest

from wordcues.errors import InputError
from wordcues.files.tables import MAX_BYTES, Problems, read_table

EXPECTED_ROWS = [
    ["null", "n ʌ l", ""],
    ["nan", "n æ n", ""],
    ["no", "n o", ""],
    ["café", "k a f e", ""],
]
CANONICAL_CSV = "word,phones\nnull,n ʌ l\nnan,n æ n\nno,n o\ncafé,k a f e\n"


def parse_table(directory, content, name="words.csv"):
    """Write `content` to the file `name` in `directory`, and read it as a table."""
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, ["word", "phones"], ["frequency"])


@pytest.mark.parametrize(
    "text",
    [
        CANONICAL_CSV,
        CANONICAL_CSV.replace(",", ";"),
        CANONICAL_CSV.replace(",", "\t"),
        "\ufeff" + CANONICAL_CSV,
        CANONICAL_CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CANONICAL_CSV.replace("\n", "\r\n"),
        CANONICAL_CSV.replace("\n", "\r"),
        CANONICAL_CSV.replace("word,phones", " Word , PHONES"),
        CANONICAL_CSV.replace(",", "\u00a0, "),
        CANONICAL_CSV.replace("n o", ' "n o"'),
        CANONICAL_CSV.replace("\n", "\n\n,\n"),
        CANONICAL_CSV.replace("\n", ",,\n"),
        "My words; a list, by me\n\n" + CANONICAL_CSV.replace(",", ";"),
        CANONICAL_CSV.replace("é", "e\u0301"),
        CANONICAL_CSV.replace("phones", "phones,notes").replace("n o", 'n o,"two\nlines"'),
    ],
)
def test_formatting_variants_equal_canonical_file(tmp_path, text):
    table = parse_table(tmp_path, text)
    assert list(table.rows.columns) == ["word", "phones", "frequency"]
    assert table.rows.to_numpy().tolist() == EXPECTED_ROWS


def test_rows_are_indexed_by_file_row_and_columns_matched_by_name(tmp_path):
    table = parse_table(tmp_path, "\nTitle\nfrequency,phones,word\n007,a,x\n\n,b,y\n")
    assert table.rows.to_dict("index") == {
        4: {"word": "x", "phones": "a", "frequency": "007"},
        6: {"word": "y", "phones": "b", "frequency": ""},
    }


def test_workbook_is_read_from_sheet_with_header(tmp_path):
    cells = [
        ["Title", "", ""],
        [""] * 3,
        ["Word", "Phones", "Frequency"],
        ["null", "n", 2],
        ["nan", "a", 0.5],
    ]
    with pd.ExcelWriter(tmp_path / "words.xlsx") as writer:
        pd.DataFrame().to_excel(writer, sheet_name="empty")
        pd.DataFrame(cells).to_excel(writer, header=False, index=False, startrow=1)
    table = read_table(tmp_path / "words.xlsx", ["word", "phones"], ["frequency"])
    assert table.rows.reset_index().to_numpy().tolist() == [
        [5, "null", "n", "2"],
        [6, "nan", "a", "0.5"],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CANONICAL_CSV.encode("utf-16-le"), 'not UTF-8 text; save it as "CSV UTF-8"'),
        ("word,phones\ncafé,e".encode("cp1252"), "not UTF-8"),
        ("", "no row holds the column names word, phones"),
        ("word,sounds\na,b", "no row holds"),
        ("word,phones\n", "no rows below the header"),
        ("word,phones,Word\na,b,c", "row 1, 'word': this column appears twice"),
        ("word,phones,frequency\na,b,0,5", "row 2, '5': this cell has no column name"),
        ('word,phones\na,"k a\nb,t a', "is not closed"),
        ('word,phones\na,"k a\nb,"t a', "row 2, 'k a': this cell runs over several lines"),
        ('word,phones,notes\na,b,"\nc,d,\ne,f,"', "row 2, 'c,d,': this cell runs over"),
        ("word,phones\n#NAME?,a", r"row 2, '#NAME\?': a spreadsheet's error"),
        ("word,phones,Freq\na,b,2", "row 1, 'freq': if this is 'frequency', name it so"),
        ("word,phones,frequncy\na,b,2", "'frequncy': if this is"),
        pytest.param(b" " * (MAX_BYTES + 1), "at most 10 MB", id="oversized"),
    ],
)
def test_invalid_file_is_rejected_with_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        parse_table(tmp_path, content)


def test_missing_file_and_invalid_workbook_are_rejected(tmp_path):
    with pytest.raises(InputError, match="missing.csv: No such file"):
        read_table(tmp_path / "missing.csv", ["word"])
    with pytest.raises(InputError, match="not an Excel workbook"):
        parse_table(tmp_path, CANONICAL_CSV, "words.xlsx")


def test_problems_raises_all_errors_together():
    with pytest.raises(InputError) as error, Problems("a.csv") as problems:
        problems.add_error("unknown phone", row=7, symbol="q")
        replace(problems, path="b.wav").add_error("silent")
    assert str(error.value) == "a.csv, row 7, 'q': unknown phone\nb.wav: silent"


def parse_workbook(tmp_path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in [["word", "phones", "frequency"], *rows]:
            sheet.append(row)
    workbook.save(tmp_path / "words.xlsx")
    return read_table(tmp_path / "words.xlsx", ["word", "phones"], ["frequency"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["b", "b", "#DIV/0!"], "'#DIV/0!': a spreadsheet's error"),
        (["#REF!", "#REF!"], "'#REF!': a spreadsheet's error"),
        (["b", "b", "=2*3"], r"'=2\*3': a formula with no stored value"),
        ([datetime.date(2020, 3, 1), "b"], ".* made a date of this"),
    ],
)
def test_workbook_cell_without_usable_value_is_rejected(tmp_path, row, message):
    with pytest.raises(InputError, match=f"row 3, {message}"):
        parse_workbook(tmp_path, words=[["a", "a", 1], row])


def test_visible_sheet_is_read_and_hidden_sheet_is_noted(tmp_path):
    table = parse_workbook(tmp_path, hidden=[["old", "o"]], words=[["new", "n"]])
    assert table.rows["word"].tolist() == ["new"]
    note = "words.xlsx: the sheet 'words' is read, and not: 'hidden'."
    assert table.problems.notes == [note]


def test_two_visible_matching_sheets_are_rejected(tmp_path):
    with pytest.raises(InputError, match="the sheets 'draft', 'final' all hold such a table"):
        parse_workbook(tmp_path, draft=[["old", "o"]], final=[["new", "n"]])


def test_merged_cell_value_fills_each_of_its_rows(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["Title"], ["word", "version"], ["a", "A"], ["b"], ["c", "B"], ["d"], ["e"]]:
        workbook.active.append(row)
    for cells in ("A1:B1", "B3:B4", "B5:B6"):
        workbook.active.merge_cells(cells)
    workbook.save(tmp_path / "words.xlsx")
    table = read_table(tmp_path / "words.xlsx", ["word"], ["version"])
    assert table.rows["version"].tolist() == ["A", "A", "B", "B", ""]


@pytest.mark.parametrize(
    ("name", "is_rejected"), [("versions", True), ("Ver", True), ("conversation", False)]
)
def test_column_name_similar_to_optional_column_is_rejected(tmp_path, name, is_rejected):
    path = tmp_path / "words.csv"
    path.write_text(f"item,{name}\na,b")
    with pytest.raises(InputError, match="if this is 'version'") if is_rejected else nullcontext():
        assert read_table(path, ["item"], ["version"]).rows["version"].tolist() == [""]


def test_unused_columns_and_rows_are_noted(tmp_path):
    table = parse_table(tmp_path, ",x,y\n,word,phones,Gloss,empty\n1,a,b,c,\n\n2,,,d,\n")
    assert table.problems.notes == [
        "words.csv: columns that are not used: column 1, 'Gloss'.",
        "words.csv: rows that are not used: 1, 5.",
    ]
    assert parse_table(tmp_path, CANONICAL_CSV).problems.notes == []
