"""Conversion of IPA, ARPAbet and SAMPA phones to binary features, with panphon's tables."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import pandas as pd

from wordcues.core.storage import DATA_DIRECTORY
from wordcues.errors import InputError
from wordcues.stimuli.lexicon import Lexicon, Phones, parse_entries

SYLLABIC_MARK = "\u0329"
_NONSYLLABIC_MARK = "\u032f"
_TIE = "\u0361"
_ARPABET = parse_entries("""
    AA=ɑ AE=æ AH=ʌ AO=ɔ AW=aʊ AX=ə AXR=ə˞ AY=aɪ EH=ɛ ER=ɜ˞ EY=eɪ IH=ɪ IX=ɨ IY=i OW=oʊ OY=ɔɪ
    UH=ʊ UW=u UX=ʉ B=b CH=tʃ D=d DH=ð DX=ɾ EL=l̩ EM=m̩ EN=n̩ F=f G=ɡ H=h HH=h JH=dʒ K=k L=l M=m
    N=n NG=ŋ NX=ɾ̃ P=p Q=ʔ R=ɹ S=s SH=ʃ T=t TH=θ V=v W=w WH=ʍ Y=j Z=z ZH=ʒ
""")
_EXTRA_SAMPA = (  # X-SAMPA symbols that panphon's table lacks
    {"v\\": "ʋ", "I\\": "ᵻ", "U\\": "ᵿ", "x\\": "ɧ", "=\\": "ǂ", "-\\": "‿", "-": ".", "_": _TIE}
    | {"_~": "\u0303", "_=": SYLLABIC_MARK, "_j": "ʲ", "_F": "\u0302", "_R": "\u030c"}
)
_ALTERNATIVE_SPELLINGS = str.maketrans(
    {"g": "ɡ", ":": "ː", "ɚ": "ə˞", "ɝ": "ɜ˞", "ᵻ": "ɪ̈", "ᵿ": "ʊ̈", "\u035c": _TIE}
    | {"ʧ": "t͡ʃ", "ʤ": "d͡ʒ", "ʦ": "t͡s", "ʣ": "d͡z", "ʨ": "t͡ɕ", "ʥ": "d͡ʑ"}
    | {"\u200d": _TIE}  # the zero-width joiner, which is espeak-ng's tie
    | {"\u030d": SYLLABIC_MARK, "\u0311": _NONSYLLABIC_MARK}  # above a letter with a descender
)
_BOUNDARY = re.compile("[ˈˌ.‿]")  # stress and syllable marks, which are not phones
# An apostrophe after a consonant could mark an ejective or a palatal, and is rejected.
_STRESS_APOSTROPHE = re.compile("(?<=[.aeiouyæøœɐɑɒɔəɛɜɪʊʌʏː])'")
_MARK_CATEGORIES = ("Mn", "Lm", "Sk")  # Unicode's diacritics, modifier letters and tones
# Consonants that are one phone without a tie: affricates, double stops, clicks and geminates.
_COMPLEX_CONSONANT = re.compile(
    r"[tdʈɖ][szʃʒɕʑʂʐɬɮθð]|[pb][fvɸβ]|[kɡqɢ][xɣχʁ]|cc|ɟʝ|kp|ɡb|ŋm|.?[ʘǀǃǂǁ].?|(.)\1|tt[sʃ]|dd[zʒ]"
)
_ENGLISH_UNITS = re.compile("tʃ|dʒ|[aeoɔəɐʌɑæɛ][ɪʊʏ]|[ɪʊeɛ]ə")  # dictionaries leave these untied


def _read_panphon_table(name: str, key_column: str) -> dict[str, dict[str, str]]:
    table = pd.read_csv(DATA_DIRECTORY / "panphon" / f"{name}.csv", dtype=str, na_filter=False)
    rows = table.to_dict("records")
    return {unicodedata.normalize("NFD", row.pop(key_column)): row for row in rows}


def _compile_longest_match(symbols: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(symbols, key=len, reverse=True))))


@cache
def _load_ipa_features() -> tuple[dict[str, dict[str, str]], re.Pattern[str]]:
    """Return the features of each IPA symbol, and a pattern that matches the longest symbol."""
    rows = _read_panphon_table("ipa_all", "ipa")
    return rows, _compile_longest_match(rows)


@cache
def _load_sampa_symbols() -> tuple[dict[str, str], re.Pattern[str]]:
    """Return the IPA of each X-SAMPA symbol, and a pattern that matches the longest symbol."""
    rows = _read_panphon_table("ipa-xsampa", "X-SAMPA")
    table = {symbol: row["IPA"].replace(_TIE, "") for symbol, row in rows.items()} | _EXTRA_SAMPA
    return table, _compile_longest_match(table)


def _split_letters(ipa: str) -> list[str]:
    """Split decomposed `ipa` into letters, each with its marks."""
    classes = "".join("m" if unicodedata.category(c) in _MARK_CATEGORIES else "l" for c in ipa)
    return [ipa[match.start() : match.end()] for match in re.finditer("m*lm*", classes)]


def _strip_marks(ipa: str) -> str:
    return "".join(letter for letter in ipa if unicodedata.category(letter) not in _MARK_CATEGORIES)


@cache
def _find_segments(phone: str) -> list[dict[str, str]]:
    """Return the features (+, - or 0) of each letter of `phone`. Tones are omitted."""
    features, pattern = _load_ipa_features()
    segments = []
    for letter in _split_letters(unicodedata.normalize("NFD", phone).replace(_TIE, "")):
        # panphon lists only some orders of marks, and the marks of syllabicity must always apply.
        syllabic = "+" if SYLLABIC_MARK in letter else "-" if _NONSYLLABIC_MARK in letter else None
        rows = (features[symbol] for symbol in pattern.findall(letter))
        segments += [row | {"syl": syllabic or row["syl"]} for row in rows if row["syl"] != "0"]
    return segments


def convert_to_ipa(symbol: str, notation: str) -> str:
    """Convert `symbol` from `notation` to decomposed IPA, keeping its ties and boundaries."""
    symbol = _STRESS_APOSTROPHE.sub(".", symbol.lstrip("'"))
    if notation == "arpabet" and symbol not in ("", "."):
        name = re.sub("[012]$", "", symbol.upper())
        if name not in _ARPABET:
            raise InputError("unknown ARPAbet phone")
        symbol = _ARPABET[name]
    if notation == "sampa":
        table, pattern = _load_sampa_symbols()
        symbol = re.sub(r"^=([^\\].*)", r"\1=", symbol)  # SAMPA writes =n where X-SAMPA has n=
        if pattern.sub("", symbol) or symbol.endswith("_"):
            raise InputError("unknown SAMPA phone")
        symbol = "".join(table[part] for part in pattern.findall(symbol))
    ipa = unicodedata.normalize("NFD", symbol).translate(_ALTERNATIVE_SPELLINGS)
    for letters in map(_strip_marks, filter(None, _BOUNDARY.split(ipa))):
        if not letters or not all(map(_find_segments, letters)):
            raise InputError(f"unknown {notation.upper()} phone")
    return ipa


def _is_single_phone(ipa: str) -> bool:
    letters = _split_letters(ipa)
    shape = "".join("V" if is_vowel(letter) else _strip_marks(letter) for letter in letters)
    if "V" in shape:
        glides = "".join(_strip_marks(letter) for letter in letters if _NONSYLLABIC_MARK in letter)
        nucleus = f"[jwɥ{glides}]*V+[jwɥ{glides}]*|V+[ɹɻ]"
        return len(shape) <= 3 and bool(re.fullmatch(nucleus, shape))
    return len(shape) == 1 or _TIE in ipa or bool(_COMPLEX_CONSONANT.fullmatch(shape))


def _normalize_phone(ipa: str) -> str:
    """Compose `ipa`, keeping its tie only if it would not be a single phone without one."""
    untied = ipa.replace(_TIE, "")
    return unicodedata.normalize("NFC", untied if _is_single_phone(untied) else ipa)


@cache
def parse_phone(symbol: str, notation: str = "ipa") -> str:
    """Return the canonical IPA of `symbol`, or ``""`` for a stress or syllable mark."""
    parts = [part for part in _BOUNDARY.split(convert_to_ipa(symbol, notation)) if part]
    if not parts:
        return ""
    if len(parts) > 1 or not _is_single_phone(parts[0]):
        advice = "" if len(parts) > 1 or is_vowel(parts[0]) else ", or a tie between its letters"
        raise InputError(f"this is more than one phone; put spaces between phones{advice}")
    return _normalize_phone(parts[0])


def split_transcription(text: str, notation: str = "ipa") -> Phones:
    """Split `text` without spaces, such as ``ˈkæp.tɪn``, into canonical IPA phones."""
    phones: list[str] = []
    for syllable in _BOUNDARY.split(convert_to_ipa(text, notation)):
        previous = ""
        for letter in _split_letters(syllable):
            if previous and _is_continuation(phones[-1], letter):
                phones[-1] += letter
            elif is_vowel(previous) and is_vowel(letter) and SYLLABIC_MARK not in previous + letter:
                advice = "put a dot or a tie between them, or spaces between all phones"
                vowels = _normalize_phone(phones[-1] + letter)
                raise InputError(f"{vowels} could be one syllable or two; {advice}")
            else:
                phones.append(letter)
            previous = letter
    return tuple(map(_normalize_phone, phones))


def _is_continuation(phone: str, letter: str) -> bool:
    is_glide = _NONSYLLABIC_MARK in letter and is_vowel(phone)
    return is_english_unit(phone, letter) or is_glide or _TIE in _split_letters(phone)[-1]


def is_english_unit(first: str, second: str) -> bool:
    """Return whether `first` and `second` form an English diphthong or affricate, such as aɪ."""
    return "ː" not in first and bool(_ENGLISH_UNITS.fullmatch(_strip_marks(first + second)))


def count_letters(ipa: str) -> int:
    """Return the number of letters in the phone `ipa`, without its marks: 2 for a diphthong."""
    return len(_strip_marks(unicodedata.normalize("NFD", ipa)))


@cache
def is_vowel(ipa: str) -> bool:
    """Return whether the phone `ipa` is a vowel, a diphthong or a syllabic consonant."""
    return any(segment["syl"] == "+" for segment in _find_segments(ipa))


def compute_features(phones: list[str]) -> pd.DataFrame:
    """Return a row of binary features for each of `phones`. Rows are distinct and not all zero.

    A phone has panphon's features of its first letter, and ``to_`` features for those that differ
    in its last. Redundant features are dropped, and ``extra_`` ones separate any equal rows.
    """
    first = pd.DataFrame([_find_segments(phone)[0] for phone in phones], phones) == "+"
    last = pd.DataFrame([_find_segments(phone)[-1] for phone in phones], phones) == "+"
    table = first.join((first != last).add_prefix("to_")).astype(int)
    table = table.loc[:, (table.nunique() > 1) & ~table.T.duplicated()]
    rows = pd.Series([row.tobytes() for row in table.to_numpy()], phones)
    rank = rows.groupby(rows).cumcount() + ~table.any(axis=1)  # all zero is the gap's code
    for bit in range(int(rank.max()).bit_length()):
        table[f"extra_{bit + 1}"] = rank // 2**bit % 2
    return table


def create_ipa_lexicon(words: dict[str, Phones]) -> Lexicon:
    """Return the lexicon of `words`, whose phones are in the canonical IPA of `parse_phone`."""
    phones = sorted({phone for word_phones in words.values() for phone in word_phones})
    rows = compute_features(phones).to_numpy().tolist()
    features = dict(zip(phones, map(tuple, rows), strict=True))
    return Lexicon(words, features, tuple(filter(is_vowel, phones)))
