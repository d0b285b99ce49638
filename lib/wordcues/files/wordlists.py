"""Read a user's artificial language."""

from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from wordcues.files import columns
from wordcues.files.columns import STREAM_TYPES
from wordcues.files.tables import Problems, Table, read_table
from wordcues.synthesis.phones import Item
from wordcues.synthesis.speaker import SAMPA_CAPITAL, parse_item
from wordcues.synthesis.voice import TRACT

MAX_WORDS = 5_000
MAX_ITEMS = 10_000


def read_language(
    path: str | Path, *, syllable_ms: int, shortest_ms: int, voice: str = TRACT
) -> pd.DataFrame:
    """Read and validate the table of an artificial language.

    Args:
        path: A text or .xlsx table with the columns ``item`` and ``type``, and optionally
            ``frequency`` and ``version``.
        syllable_ms: The duration of one syllable, in ms.
        shortest_ms: The duration that every item must exceed, in ms.
        voice: The name of the voice that must be able to synthesize every item.

    Returns:
        ``item`` (a tuple of syllables), ``type`` and ``frequency`` (NaN for an item outside the
        stream), indexed by row. There is a column ``version`` if the table names any.

    Raises:
        InputError: If the table is invalid. The message lists every problem with its row.
    """
    table = read_table(path, ["item", "type"], ["frequency", "version"])
    rows = table.rows
    with table.problems as problems:
        rows["type"] = columns.parse_types(rows["type"], problems)
        _check_stream_types(rows["type"], problems)
        if rows["type"].isin(STREAM_TYPES).sum() > MAX_WORDS or len(rows) > MAX_ITEMS:
            problems.add_error(f"the limits are {MAX_WORDS:,} words and {MAX_ITEMS:,} rows")
            problems.raise_errors()
        rows["version"] = columns.parse_versions(rows, problems)
        for name, version_rows in columns.split_versions(rows).items():
            if not version_rows["type"].isin(STREAM_TYPES).any():
                prefix = f"version {name!r}: " if name else ""
                problems.add_error(f"{prefix}no row has the type 'word', so there is no stream")
        if voice == TRACT:
            _check_capitals(rows["item"], problems)
        frequencies = _parse_word_frequencies(table)
        items = []
        rows_by_item: dict[tuple[Item, str], dict[str, int]] = {}
        for row, text, item_type, _, version in rows.itertuples():
            item, faults = parse_item(text, voice)
            items.append(item)
            for symbol, message in faults:
                problems.add_error(message, row, symbol)
            if item and len(item) * syllable_ms <= shortest_ms:
                problems.add_error(f"too short for lags up to {shortest_ms} ms", row, text)
            key = item, "word" if item_type in STREAM_TYPES else item_type
            row_by_version = rows_by_item.setdefault(key, {})
            for earlier_version, earlier_row in row_by_version.items():
                if item and (version == "" or earlier_version in ("", version)):
                    problems.add_error(f"a duplicate of row {earlier_row}", row, text)
                    break
            row_by_version.setdefault(version, row)
    language = rows.assign(item=pd.Series(items, rows.index), frequency=frequencies)
    return language if language["version"].any() else language.drop(columns="version")


def _check_stream_types(types: pd.Series, problems: Problems) -> None:
    """Reject `types` that resemble one of `STREAM_TYPES`: the stream would omit their words."""
    for row, name in types[~types.isin(STREAM_TYPES)].drop_duplicates().items():
        for match in get_close_matches(name.casefold(), STREAM_TYPES, n=1, cutoff=0.75):
            problems.add_error(columns.SPELLING_ERROR.format(match), row, name)


def _check_capitals(items: pd.Series, problems: Problems) -> None:
    """Reject SAMPA capitals, unless an item is upper case or all `items` are capitalized alike."""
    is_capitalized = any(items.map(style).equals(items) for style in (str.capitalize, str.title))
    for row, text in items.items():
        match = SAMPA_CAPITAL.search(text)
        if match and not is_capitalized and not text.isupper():
            message = f"{match[0]} could be {match[0].lower()} or a SAMPA phone; use small letters"
            problems.add_error(f"{message}, and ʃ for SAMPA's S", row, text)
    capitals = sorted({letter for text in items for letter in text if letter.isupper()})
    problems.add_note("capitals that are read as small letters, and not as SAMPA", capitals)


def _parse_word_frequencies(table: Table) -> pd.Series:
    """Return the frequency of each word of the stream in `table`, and NaN for the other items."""
    cells = table.rows["frequency"]
    is_word = table.rows["type"].isin(STREAM_TYPES)
    frequencies = columns.parse_frequencies(cells[is_word], table).reindex(cells.index)
    table.problems.add_cell_errors(columns.FREQUENCY_ERROR, cells[frequencies == 0])
    is_unset = cells.str.casefold().isin(columns.MISSING_VALUES) | cells.str.fullmatch("0*[.,]?0*")
    message = "only words have a frequency; leave this cell empty"
    table.problems.add_cell_errors(message, cells[~is_word & ~is_unset])
    return frequencies
