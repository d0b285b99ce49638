import unicodedata

import pandas as pd
import pytest

from wordcues.errors import InputError, InputWarning
from wordcues.files.wordlists import read_language

CANONICAL_CSV = "item,type,frequency\ngø-læ,word,0.5\nnan,word,\nno-null,word,2\nlæ-nan,null,\n"


def parse_language(directory, text):
    """Write `text` to language.csv in `directory`, and read it as a language."""
    path = directory / "language.csv"
    path.write_bytes(text.encode())
    return read_language(path, syllable_ms=232, shortest_ms=80).reset_index(drop=True)


def test_canonical_file_gives_items_types_and_frequencies(tmp_path):
    table = parse_language(tmp_path, CANONICAL_CSV)
    assert table["item"].tolist() == [("gø", "læ"), ("nan",), ("no", "null"), ("læ", "nan")]
    assert table["type"].tolist() == ["word", "word", "word", "null"]
    assert table["frequency"].fillna(0).tolist() == [0.5, 1, 2, 0]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy words\r\n\r\n"
        + CANONICAL_CSV.replace(",", ";").replace("0.5", "0,5").replace("\n", "\r\n"),
        CANONICAL_CSV.replace("-", " . ").replace("word", "Word").replace("gø", "Gø"),
        CANONICAL_CSV.replace("-", "–").replace("g", "ɡ").replace(",null,", ",null,0"),
        CANONICAL_CSV.replace(",null,", ",null,NA"),
        CANONICAL_CSV.replace("gø-læ", "GØ-LÆ").replace("no-null", "NO-NULL"),
        CANONICAL_CSV.replace("\ng", "\nG").replace("\nn", "\nN").replace("\nl", "\nL"),
        unicodedata.normalize("NFD", CANONICAL_CSV.replace("ø", "ö").replace("æ", "ä")),
    ],
)
def test_formatting_variants_equal_canonical_file(tmp_path, text):
    pd.testing.assert_frame_equal(
        parse_language(tmp_path, text), parse_language(tmp_path, CANONICAL_CSV)
    )


def test_error_lists_every_problem_by_row_and_symbol(tmp_path):
    rows = [
        "qa-xi,word,",
        "pa,word,0",
        "pa,word,",
        "pula,foil,",
        "ti,foil,3",
        'ki,word,"1,000"',
        "ko,,",
    ]
    with pytest.raises(InputError) as error:
        parse_language(tmp_path, "\n".join(["item,type,frequency", *rows]))
    for expected in [
        "row 2, 'q': unknown phone",
        "row 2, 'x': unknown phone",
        "row 3, '0': a word's frequency",
        "row 4, 'pa': a duplicate of row 3",
        "row 5, 'pula': more than one syllable",
        "row 6, '3': only words",
        "row 7, '1,000': this comma",
        "row 8: the type is missing",
    ]:
        assert f"language.csv, {expected}" in str(error.value)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("pa,foil\nti,other", "no row has the type 'word'"),
        ("pa,word\nti,word", "needs 2 to 20 types"),
        ("pa,word\n" * 5001 + "ti,foil", "limits are 5,000 words"),
    ],
    ids=["no words", "one type", "too many"],
)
def test_unusable_language_is_rejected(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        parse_language(tmp_path, "item,type\n" + rows)


def test_probe_shorter_than_longest_lag_is_rejected(tmp_path):
    (tmp_path / "language.csv").write_text("item,type\npa-ti,word\nku,foil")
    with pytest.raises(InputError, match="row 3, 'ku': too short for lags up to 390 ms"):
        read_language(tmp_path / "language.csv", syllable_ms=232, shortest_ms=390)


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("t u p i r o", "a syllable has no vowel"),
        ("t-u-p-i", "a syllable has no vowel"),
        ("st a . p i", "a syllable has no vowel"),
        ("sha-nu", "sh could be one phone or two"),
        ("kee-mu", "ee could be one phone or two"),
        ("Sa-nu", "S could be s or a SAMPA phone"),
        ("nu-pE", "E could be e or a SAMPA phone"),
    ],
)
def test_ambiguous_item_is_rejected(tmp_path, item, message):
    with pytest.raises(InputError, match=f"row 2, '{item}': {message}"):
        parse_language(tmp_path, f"item,type\n{item},word\npi-go,part")


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (";", ["1.000", "500"], None),
        (";", ["1.234", "0,5"], None),
        (",", ["2.500", "500"], None),
        (",", ["1.125", "2"], [1.125, 2]),
        (";", ["1.000", "0.500"], [1, 0.5]),
        (";", ["1.000", "2.000"], [1, 2]),  # the shares are the same either way
        (";", ["1.0000", "500"], [1, 500]),
    ],
)
def test_ambiguous_thousands_separator_is_rejected(tmp_path, separator, cells, expected):
    text = "item,type,frequency\ntu,word,{}\ngo,word,{}\npi,part,"
    text = text.replace(",", separator).format(*cells)
    if expected:
        assert parse_language(tmp_path, text)["frequency"].tolist()[:2] == expected
    else:
        with pytest.raises(InputError, match="row 2, .*: this point could mark thousands"):
            parse_language(tmp_path, text)


def test_case_folding_and_default_frequency_issue_warnings(tmp_path):
    with pytest.warns(InputWarning) as records:
        parse_language(tmp_path, "item,type,frequency\nba-n-ko,word,2\nGo-sa,word,\npi-go,part,")
    assert [str(record.message).removeprefix("language.csv: ") for record in records] == [
        "capitals that are read as small letters, and not as SAMPA: G.",
        "an empty frequency counts as 1, in rows: 3.",
    ]


def test_plus_splits_digraph_and_hyphens_allow_vowelless_syllable(tmp_path):
    table = parse_language(tmp_path, "item,type\ns+ha-ke+e,word\nba-n-ko,part")
    assert table["item"].tolist() == [("sha", "kee"), ("ba", "n", "ko")]


@pytest.mark.parametrize(
    ("types", "message"),
    [
        (["word", "words", "foil"], "row 3, 'words': if this is 'word'"),
        (["word", "wrod", "foil"], "row 3, 'wrod': if this is 'word'"),
        (["word", "stream-onyl", "foil"], "if this is 'stream-only'"),
        (["word", "part-word", "Part word"], "row 4, 'Part word': if this is 'part-word'"),
    ],
)
def test_near_duplicate_type_name_is_rejected(tmp_path, types, message):
    rows = (f"{item},{name}" for item, name in zip(["pa-ti", "ku-lo", "ti-ku"], types, strict=True))
    with pytest.raises(InputError, match=message):
        parse_language(tmp_path, "\n".join(["item,type", *rows]))


def test_distinct_types_and_stream_only_spellings_are_accepted(tmp_path):
    types = ["word", "non-word", "foil 1", "foil 2", "streamonly", "Stream_Only"]
    rows = (f"pa-{vowel},{name}" for vowel, name in zip("aeiouy", types, strict=True))
    table = parse_language(tmp_path, "\n".join(["item,type", *rows]))
    assert table["type"].tolist() == [*types[:4], "stream-only", "stream-only"]


@pytest.mark.parametrize(
    ("versions", "message"),
    [
        (["A", "A", "NA", "NA"], "row 4, 'NA': this could be a version's name or no value"),
        (["A", "A", "Pooled", "Pooled"], "row 4, 'Pooled': this name is reserved"),
        (["list 1", "list 1", "list1", "list1"], "row 4, 'list1': if this is 'list 1'"),
        (["A", "", "B", ""], "named in one row only"),
    ],
)
def test_ambiguous_version_name_is_rejected(tmp_path, versions, message):
    rows = "pa-ti,word,{}\nti-pa,foil,{}\nku-lo,word,{}\nlo-ku,foil,{}".format(*versions)
    with pytest.raises(InputError, match=message):
        parse_language(tmp_path, f"item,type,version\n{rows}")
