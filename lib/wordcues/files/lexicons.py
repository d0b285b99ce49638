"""Read a user's lexicon. The manual's page ``lexicon_format`` describes the format."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from wordcues.core.storage import DATA_DIRECTORY
from wordcues.errors import InputError, format_unknown_name
from wordcues.files.columns import parse_frequencies
from wordcues.files.tables import Problems, Table, read_table
from wordcues.stimuli import phonetics
from wordcues.stimuli.lexicon import Lexicon, Phones
from wordcues.stimuli.phonetics import convert_to_ipa, is_vowel, parse_phone, split_transcription

EXAMPLE_LEXICON_PATH = DATA_DIRECTORY / "examples" / "dutch_lexicon.csv"
NOTATIONS = ("arpabet", "ipa", "sampa")
MIN_WORDS, MAX_WORDS = 4, 5000
MAX_SYLLABLES, MAX_PHONES = 4, 30  # per word
_BRACKETED = r"^/(.*)/$|^\[(.*)\]$"
_SPACE_BEFORE_TONE = re.compile(r"\s+(?=[˥˦˧˨˩])")  # a tone belongs to the phone before it
_BOUNDARY = re.compile("[.ˈˌ'\"%]")  # a syllable dot or a stress mark


def read_lexicon(path: str | Path, notation: str = "ipa") -> Lexicon:
    """Read and validate the table of a lexicon.

    Args:
        path: A text or .xlsx table with the columns ``word`` and ``phones``, and optionally
            ``frequency`` and ``following``.
        notation: The notation of ``phones``: ``"ipa"``, ``"arpabet"`` or ``"sampa"``.

    Returns:
        The lexicon, with its phones in IPA.

    Raises:
        InputError: If the table is invalid or has no embedded pair. The message lists every
            problem with its row.
    """
    table = read_table(path, ["word", "phones"], ["frequency", "following"])
    lexicon = _parse_lexicon(table, notation)
    pairs = list(lexicon.find_embedded_pairs())
    with Problems(path) as problems:
        if not pairs:
            problems.add_error(
                "no embedded pair; the phones of some one-syllable word must begin "
                "a word of more syllables, as cap begins captain"
            )
        for short_word, long_word in pairs:
            after_short, after_long = map(lexicon.following.get, (short_word, long_word))
            if after_short and after_long and after_short != after_long:
                problems.add_error(
                    f"following is {after_short!r} for {short_word!r} and {after_long!r} for "
                    f"{long_word!r}, but a pair has one following word; empty one of the cells"
                )
        paired_words = {word for pair in pairs for word in pair}
        unpaired_words = (word for word in lexicon.following if word not in paired_words)
        problems.add_note("following is not used for words outside a pair", unpaired_words)
    return lexicon


def create_lexicon(words: Mapping[str, str | Sequence[str]], notation: str = "ipa") -> Lexicon:
    """Return the lexicon of `words`, which maps each word to its phones in `notation`."""
    texts = [p if isinstance(p, str) else " ".join(map(str, np.ravel(p))) for p in words.values()]
    cells = {"word": list(map(str, words)), "phones": texts, "frequency": "", "following": ""}
    rows = pd.DataFrame(cells, range(1, len(words) + 1), dtype=str)
    problems = Problems("the lexicon")
    return _parse_lexicon(Table(rows, problems.path, separator="", problems=problems), notation)


def tabulate_lexicon(lexicon: Lexicon) -> pd.DataFrame:
    """Return ``word``, ``phones`` and ``syllables`` for each word of `lexicon`."""
    rows = [
        (word, " ".join(phones), lexicon.count_syllables(word))
        for word, phones in lexicon.words.items()
    ]
    return pd.DataFrame(rows, columns=["word", "phones", "syllables"])


def parse_transcription(text: str, lexicon: Lexicon, notation: str = "ipa") -> Phones:
    """Return the phones of `text`, which is in IPA or `notation`, if `lexicon` has them all."""
    inventory = lexicon.features.keys()
    if notation != "ipa" and not set(text.split()) <= inventory:
        with suppress(InputError):  # then it is read as IPA, and rejected below if it is not IPA
            text = " ".join(convert_to_ipa(symbol, notation) for symbol in text.split())
    phones = _SPACE_BEFORE_TONE.sub("", text).strip("/[] ").split()
    with suppress(InputError):  # the symbol is reported below
        if len(phones) == 1 and phones[0] not in inventory:
            phones = list(split_transcription(phones[0]))
        phones = list(filter(None, (p if p in inventory else parse_phone(p) for p in phones)))
    unknown_phones = [phone for phone in phones if phone not in inventory]
    if unknown_phones or not phones:
        cause = f"{unknown_phones[0]!r} is none of its phones" if phones else "has no phones"
        choices = " ".join(inventory)
        raise InputError(f"{text!r} is no word of the lexicon, and {cause}; these are {choices}")
    return tuple(phones)


def _parse_lexicon(table: Table, notation: str) -> Lexicon:
    rows = table.rows
    if notation not in NOTATIONS:
        raise InputError(format_unknown_name("notation", notation, NOTATIONS))
    if len(rows) > MAX_WORDS:
        raise InputError(f"{table.path}: {len(rows):,} words, but the limit is {MAX_WORDS:,}")
    texts = rows["phones"].str.replace(_BRACKETED, r"\1\2", regex=True).str.strip()
    is_bracketed = texts != rows["phones"]
    texts = texts.str.replace(_SPACE_BEFORE_TONE, "", regex=True)
    _check_notation(texts, notation, table.path)
    spaced_symbols = {symbol for text in texts if len(text.split()) > 1 for symbol in text.split()}
    words: dict[str, Phones] = {}
    first_rows: dict[str, int] = {}
    split_texts = []
    with table.problems as problems:
        for (row, word), text in zip(rows["word"].items(), texts, strict=True):
            is_unspaced = _is_unspaced_word(text, notation, spaced_symbols, is_bracketed[row])
            words[word], faults = _parse_word(word, text, notation, is_unspaced)
            for symbol, message in faults:
                problems.add_error(message, row, symbol)
            if is_unspaced:
                split_texts.append(" ".join(words[word]))
            if not word:
                problems.add_error("these phones have no word", row, text)
            elif first_rows.setdefault(word, row) != row:
                problems.add_error(f"duplicate of the word in row {first_rows[word]}", row, word)
        if len(rows) < MIN_WORDS:
            problems.add_error(f"a lexicon needs at least {MIN_WORDS} words")
        problems.add_note("transcriptions without spaces are split into phones", split_texts)
        if notation != "arpabet" and not problems.errors:  # ARPAbet has a symbol per diphthong
            _check_adjacent_vowels(texts, words, notation, problems)
        frequencies = _parse_counts(table)
        following = _parse_following(rows, problems)
    lexicon = phonetics.create_ipa_lexicon(words)
    return replace(lexicon, frequencies=frequencies, following=following)


def _check_notation(texts: pd.Series, notation: str, path: str | Path) -> None:
    """Reject `texts` that are clearly not in `notation`, or are SAMPA in the wrong letter case."""
    symbols = set(" ".join(texts).split())
    # A table in ARPAbet can also be valid in another notation, as different phones.
    for candidate in ("arpabet",) if _is_in_notation(symbols, notation) else NOTATIONS:
        if candidate != notation and symbols and _is_in_notation(symbols, candidate):
            raise InputError(
                f"{path}: these phones read as {candidate}; set notation to {candidate}"
            )
    initials = set(texts.str.lstrip("\"%'").str[:1])
    is_uppercase = "".join(symbols).isupper() or initials & set("BFGKLMP")  # rare SAMPA phones
    if notation == "sampa" and is_uppercase and not any(map(str.islower, initials)):
        raise InputError(
            f"{path}: every word begins with a capital, and SAMPA's capitals are other phones "
            "(K is ɬ, T is θ); write the phones in their own letter case"
        )


def _is_in_notation(symbols: set[str], notation: str) -> bool:
    try:
        for symbol in symbols:
            convert_to_ipa(symbol, notation)
    except InputError:
        return False
    return True


def _is_unspaced_word(
    text: str, notation: str, spaced_symbols: set[str], is_bracketed: bool
) -> bool:
    """Return whether `text` is a word without spaces, rather than one phone or a typing error."""
    if notation == "arpabet" or len(text.split()) != 1 or text in spaced_symbols:
        return False
    try:
        ipa = parse_phone(text, notation)
    except InputError:
        return is_bracketed or not spaced_symbols
    return not spaced_symbols or ipa.startswith(tuple("jwɥ")) or ipa.endswith(tuple("ɹɻ"))


def _parse_word(
    word: str, text: str, notation: str, is_unspaced: bool
) -> tuple[Phones, list[tuple[str, str]]]:
    """Return the phones in `text`, and the symbol and the message of each fault of `word`."""
    phones: list[str] = []
    faults = []
    for symbol in text.split():
        try:
            if is_unspaced:
                phones += split_transcription(symbol, notation)
            elif phone := parse_phone(symbol, notation):
                phones.append(phone)
        except InputError as error:
            faults.append((symbol, str(error)))
    vowel_count = sum(map(is_vowel, phones))
    if not faults and not vowel_count:
        faults.append((word, "no vowel or syllabic consonant" if phones else "no phones"))
    if vowel_count > MAX_SYLLABLES:
        advice = "write a diphthong without a space"
        faults.append((word, f"{vowel_count} vowels, but the limit is {MAX_SYLLABLES}; {advice}"))
    if len(phones) > MAX_PHONES:
        faults.append((word, f"{len(phones)} phones, but the limit is {MAX_PHONES}"))
    return tuple(phones), faults


def _check_adjacent_vowels(
    texts: pd.Series, words: dict[str, Phones], notation: str, problems: Problems
) -> None:
    """Reject two vowels in `texts` that have only a space between them and could be a diphthong.

    They are two syllables if `words` has unspaced diphthongs and they form no English diphthong.
    """
    vowels = {phone for phones in words.values() for phone in phones if is_vowel(phone)}
    has_diphthongs = any(phonetics.count_letters(vowel) > 1 for vowel in vowels)
    for row, text in texts.items():
        for left, right in pairwise(text.split()):
            if _BOUNDARY.match(right) or _BOUNDARY.match(left[-1]):
                continue
            first, second = parse_phone(left, notation), parse_phone(right, notation)
            if not {first, second} <= vowels or phonetics.SYLLABIC_MARK in first + second:
                continue
            if not has_diphthongs or phonetics.is_english_unit(first, second):
                advice = f"write {left}{right} for one, or {left} . {right} for two"
                message = f"these vowels could be one syllable or two; {advice}"
                problems.add_error(message, row, f"{left} {right}")


def _parse_counts(table: Table) -> tuple[float, ...]:
    """Return the frequency of each word of `table`, or ``()`` if that column has no numbers."""
    cells = table.rows["frequency"]
    if not cells.str.match(r"[.,]?\d").any():
        table.problems.add_note("frequencies that are no counts are not used", filter(None, cells))
        return ()
    values = parse_frequencies(cells, table)
    is_zero = values == 0
    message = "a frequency of 0 counts as the lowest above 0, in rows"
    table.problems.add_note(message, cells.index[is_zero])
    return tuple(values.mask(is_zero, min(values[~is_zero], default=1.0)).tolist())


def _parse_following(rows: pd.DataFrame, problems: Problems) -> dict[str, str]:
    filled = rows[rows["following"] != ""]
    is_invalid = ~filled["following"].isin(rows["word"]) | (filled["following"] == filled["word"])
    advice = "add that word, or rename the column if it means something else"
    message = f"following must be another word of the table; {advice}"
    problems.add_cell_errors(message, filled["following"][is_invalid])
    return dict(zip(filled["word"], filled["following"], strict=True))
