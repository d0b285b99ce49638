import os
import subprocess
import sys
import unicodedata

import pytest

from wordcues.errors import InputError
from wordcues.files.lexicons import EXAMPLE_LEXICON_PATH, read_lexicon

CANONICAL_CSV = """word,phones
no,n oʊ
notice,n oʊ t ɪ s
null,n ʌ l
nan,n æ n
tag,t æ ɡ
café,k æ f eɪ
"""


def parse_lexicon(directory, text, notation="ipa"):
    """Write `text` to words.csv in `directory`, and read it as a lexicon in `notation`."""
    (directory / "words.csv").write_bytes(text.encode())
    return read_lexicon(directory / "words.csv", notation)


def test_canonical_file_gives_words_and_pairs(tmp_path):
    lexicon = parse_lexicon(tmp_path, CANONICAL_CSV)
    assert list(lexicon.words) == ["no", "notice", "null", "nan", "tag", "café"]
    assert lexicon.words["notice"] == ("n", "oʊ", "t", "ɪ", "s")
    assert lexicon.find_pairs() == [("no", "notice", "tag", True)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy words\r\n\r\n" + CANONICAL_CSV.replace(",", ";").replace("\n", "\r\n"),
        CANONICAL_CSV.replace("ɡ", "g").replace(" ", " \u00a0"),
        CANONICAL_CSV.replace(" ", ""),
        CANONICAL_CSV.replace("n oʊ t ɪ s", "/ˈnoʊ.tɪs/").replace("k æ f eɪ", "[kæˈfeɪ]"),
        unicodedata.normalize("NFD", CANONICAL_CSV),
        CANONICAL_CSV.replace("n oʊ t ɪ s", "/ˈn oʊ . t ɪ s/").replace("n ʌ l", "[n ˈʌ l]"),
    ],
)
def test_formatting_variants_equal_canonical_file(tmp_path, text):
    assert parse_lexicon(tmp_path, text) == parse_lexicon(tmp_path, CANONICAL_CSV)


@pytest.mark.parametrize(
    ("notation", "phones"),
    [
        ("arpabet", ["N OW1", "N OW1 T IH0 S", "N AH1 L", "n ae n", "T AE1 G", "K AE0 F EY1"]),
        ("sampa", ["n oU", 'n "oU t I s', "n V l", "n { n", "t { g", "k { f eI"]),
    ],
)
def test_arpabet_and_sampa_equal_ipa(tmp_path, notation, phones):
    expected = parse_lexicon(tmp_path, CANONICAL_CSV)
    rows = [
        f"{word},{transcription}"
        for word, transcription in zip(expected.words, phones, strict=True)
    ]
    assert parse_lexicon(tmp_path, "\n".join(["word,phones", *rows]), notation) == expected


def test_error_lists_every_problem_by_row_and_symbol(tmp_path):
    invalid_rows = "no,n oʊ\nodd,Q 7 d\npst,p s t\nmute,\n,a\nlong,a e i o u\ncat,kæt\n"
    invalid_rows += "run,a" + " t" * 30
    with pytest.raises(InputError) as error:
        parse_lexicon(tmp_path, CANONICAL_CSV + invalid_rows)
    assert [line.split("words.csv, ")[1] for line in str(error.value).splitlines()] == [
        "row 8, 'no': duplicate of the word in row 2",
        "row 9, 'Q': unknown IPA phone",
        "row 9, '7': unknown IPA phone",
        "row 10, 'pst': no vowel or syllabic consonant",
        "row 11, 'mute': no phones",
        "row 12, 'a': these phones have no word",
        "row 13, 'long': 5 vowels, but the limit is 4; write a diphthong without a space",
        "row 14, 'kæt': this is more than one phone; put spaces between phones",
        "row 15, 'run': 31 phones, but the limit is 30",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CANONICAL_CSV.replace("no,n oʊ\n", ""), "no embedded pair"),
        ("word,phones\nno,n o\nnota,n o t a\n", "at least 4 words"),
        ("word,phones\n" + "w,a\n" * 5001, "5,001 words, but the limit is 5,000"),
    ],
    ids=["no pair", "too few", "too many"],
)
def test_unusable_lexicon_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        parse_lexicon(tmp_path, text)


def test_homophones_have_separate_units(tmp_path):
    pairs = parse_lexicon(tmp_path, CANONICAL_CSV + "know,n oʊ\n").find_pairs()
    word_pairs = [(pair.short_word, pair.long_word) for pair in pairs]
    assert word_pairs == [("no", "notice"), ("know", "notice")]


def test_example_lexicon_has_four_garden_paths():
    pairs = read_lexicon(EXAMPLE_LEXICON_PATH).find_pairs()
    following_words = [pair.following for pair in pairs if pair.garden_path]
    assert following_words == ["stoel", "deur", "brood", "ijs"]


def test_lexicon_is_independent_of_locale():
    code = (
        "from wordcues.files.lexicons import EXAMPLE_LEXICON_PATH, read_lexicon\n"
        "print(ascii(read_lexicon(EXAMPLE_LEXICON_PATH)))"
    )
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.strip() == ascii(read_lexicon(EXAMPLE_LEXICON_PATH))


@pytest.mark.parametrize(
    ("transcription", "phones"),
    [
        ("/juː/", "j uː"),
        ("weɪ", "w eɪ"),
        ("/ɹeɪ/", "ɹ eɪ"),
        ("/æ.ɹo/", "æ ɹ o"),
        ("ɪɹ", "ɪ ɹ"),
        ("/ɛi/", "ɛi"),
        ("/ˈt͡saɪ̯tʊŋ/", "ts aɪ̯ t ʊ ŋ"),
        ("/kæts/", "k æ t s"),
        ("/ˈdʒʌdʒ/", "dʒ ʌ dʒ"),
        ("/ˈlaɪ.ən/", "l aɪ ə n"),
        ("/t\u200dʃˈa\u200dɪm/", "tʃ aɪ m"),
        ("/ka.'mel/", "k a m e l"),
        ("/ka'mel/", "k a m e l"),
        ("m aː ˧ l i ˦˥", "m aː˧ l i˦˥"),
        ("z a k ŋ̍", "z a k ŋ̩"),
    ],
)
def test_transcription_is_split_into_phones(tmp_path, transcription, phones):
    assert parse_lexicon(tmp_path, f"{CANONICAL_CSV}x,{transcription}").words["x"] == tuple(
        phones.split()
    )


@pytest.mark.parametrize(
    ("transcription", "message"),
    [
        ("st ɒ p", "'st': this is more than one phone"),
        ("k' a", "unknown IPA phone"),
        ("wɔɹ", "'wɔɹ': this is more than one phone"),
        ("n a.i v", "'a.i': this is more than one phone"),
        ("/ˈlaɪən/", "aɪə could be one syllable or two"),
        ("/ˈpiano/", "ia could be one syllable or two"),
        ("/ˈdɹɔːɪŋ/", "ɔːɪ could be one syllable or two"),
    ],
)
def test_ambiguous_transcription_is_rejected(tmp_path, transcription, message):
    with pytest.raises(InputError, match=f"row 8, .*{message}"):
        parse_lexicon(tmp_path, f"{CANONICAL_CSV}x,{transcription}")


@pytest.mark.parametrize(
    ("phones", "notation", "message"),
    [
        ("K AE1 P,K AE1 P T AH0 N,D AO1 G,T AO1 K", "ipa", "set notation to arpabet"),
        ("k ae p,k ae p t ae n,d ao g,t ao k", "ipa", "set notation to arpabet"),
        ("K AE1 P,K AE1 P T IH1 N,D AO1 G,T AO1 K", "sampa", "set notation to arpabet"),
        ("k { p,k { p t I n,d Q g,t O: k", "ipa", "set notation to sampa"),
        ("k æ p,k æ p t ɪ n,d ɒ g,t ɔ: k", "arpabet", "set notation to ipa"),
        ("K { P,K { P T I N,D Q G,T O: K", "sampa", "SAMPA's capitals are other phones"),
        ("K { p,K { p t I n,D Q g,T O: k", "sampa", "SAMPA's capitals are other phones"),
    ],
)
def test_wrong_notation_error_suggests_correct_notation(tmp_path, phones, notation, message):
    rows = (f"w{index},{text}" for index, text in enumerate(phones.split(",")))
    with pytest.raises(InputError, match=message):
        parse_lexicon(tmp_path, "\n".join(["word,phones", *rows]), notation)


def test_frequency_and_following_columns_are_applied(tmp_path):
    rows = "word,phones,frequency,following\ncap,k æ p,{},{}\n"
    rows += "captain,k æ p t ɪ n,2,\ntap,t æ p,0,\nlid,l ɪ d,,\n"

    with pytest.warns(
        UserWarning, match="a frequency of 0 counts as the lowest|an empty frequency"
    ):
        lexicon = parse_lexicon(tmp_path, rows.format("12.5", "lid"))
    assert lexicon.frequencies == (12.5, 2, 1, 1)
    assert lexicon.find_pairs() == [("cap", "captain", "lid", False)]
    assert parse_lexicon(tmp_path, rows.format(3, "")).find_pairs() == [
        ("cap", "captain", "tap", True)
    ]
    for cells, message in [((-1, ""), "row 2, '-1'"), ((1, "top"), "row 2, 'top': following must")]:
        with pytest.raises(InputError, match=message):
            parse_lexicon(tmp_path, rows.format(*cells))


def add_frequency_column(*cells):
    rows = zip(CANONICAL_CSV.splitlines(), ["frequency", *cells], strict=True)
    return "".join(f"{row},{cell}\n" for row, cell in rows)


def test_non_numeric_frequencies_are_ignored_with_warning(tmp_path):
    with pytest.warns(UserWarning, match="not used"):
        assert parse_lexicon(tmp_path, add_frequency_column(*["high", "low"] * 3)).frequencies == ()


@pytest.mark.parametrize("missing", ["", "NA", "nan"])
def test_missing_frequency_is_1_among_counts_and_rejected_among_proportions(tmp_path, missing):
    assert parse_lexicon(tmp_path, add_frequency_column(9, 8, 7, 6, 0.5, missing)).frequencies == (
        9,
        8,
        7,
        6,
        0.5,
        1,
    )
    with pytest.raises(InputError, match="row 7, .*: a missing frequency counts as 1"):
        parse_lexicon(tmp_path, add_frequency_column(*["0.00002"] * 5, missing))


def test_conflicting_following_words_are_rejected(tmp_path):
    rows = "word,phones,following\nno,n oʊ,{}\nnotice,n oʊ t ɪ s,null\nnull,n ʌ l,\nnan,n æ n,\n"
    assert parse_lexicon(tmp_path, rows.format("null")).find_pairs()[0].following == "null"
    with pytest.raises(InputError, match="following is 'nan' for 'no' and 'null' for 'notice'"):
        parse_lexicon(tmp_path, rows.format("nan"))


@pytest.mark.parametrize(
    ("table", "phones", "syllable_count"),
    [
        (CANONICAL_CSV, "t a ɪ", None),
        (CANONICAL_CSV, "t a . ɪ", 2),
        (CANONICAL_CSV, "t a ˈɪ", 2),
        (CANONICAL_CSV, "t a ɪ̯", 1),
        (CANONICAL_CSV, "t i a", 2),  # this table writes its diphthongs without a space
        (CANONICAL_CSV.replace("oʊ", "o").replace("eɪ", "e"), "t i a", None),
    ],
)
def test_spaced_vowels_are_rejected_if_they_could_be_a_diphthong(
    tmp_path, table, phones, syllable_count
):
    if syllable_count:
        assert parse_lexicon(tmp_path, f"{table}x,{phones}").count_syllables("x") == syllable_count
    else:
        with pytest.raises(InputError, match="row 8, .*could be one syllable or two"):
            parse_lexicon(tmp_path, f"{table}x,{phones}")
