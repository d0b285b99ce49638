"""Read a table of people's results, with the design of each condition."""

import re
from itertools import cycle, product
from pathlib import Path

import pandas as pd

from wordcues.core.storage import DATA_DIRECTORY
from wordcues.errors import InputError
from wordcues.files.columns import MISSING_VALUES
from wordcues.files.tables import Problems, read_table
from wordcues.stimuli.design import ExperimentDesign, split_item

HUMAN_DATA_PATH = DATA_DIRECTORY / "human_data.csv"
MAX_CONDITIONS = 1000
_REQUIRED_COLUMNS = ("study", "words", "tokens", "targets", "foils", "percent_correct")
#: The inclusive range of each numeric column.
_RANGES = {
    "percent_correct": (0, 100),
    "sd": (0, 71),
    "n": (1, 10**6),
    "trial_count": (1, 10**6),
    "words_per_utterance": (1, 10**6),
    "pause_ms": (0, 10**6),
    "syllable_ms": (1, 10**6),
}
_OPTIONAL_COLUMNS = (
    *list(_RANGES)[1:],
    *("condition", "lab", "excluded", "repeats_allowed", "pairing"),
    *("modality", "grade", "provenance", "citation", "source", "licence", "notes"),
)


def read_human_data(path: str | Path | None = None) -> pd.DataFrame:
    """Return the rows of the table at `path` (default: ours), each with its ``design``.

    Raises:
        InputError: If the table is invalid. The message lists every problem with its row.
    """
    table = read_table(path or HUMAN_DATA_PATH, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS)
    rows = table.rows.copy()
    with table.problems as problems:
        if len(rows) > MAX_CONDITIONS:
            problems.add_error(f"the limit is {MAX_CONDITIONS:,} rows, and there are {len(rows):,}")
        for name in _REQUIRED_COLUMNS:
            problems.add_cell_errors(f"{name} is missing", rows[name][rows[name] == ""])
        for name in _RANGES:
            rows[name] = _parse_numbers(rows[name], problems)
        is_proportion = rows["percent_correct"].between(0, 1, inclusive="right")
        message = "percent_correct must be in percent, and this looks like a proportion"
        problems.add_cell_errors(message, table.rows["percent_correct"][is_proportion])
        is_included = rows["excluded"].str.casefold().isin(["no", "false", "0", *MISSING_VALUES])
        rows["excluded"] = rows["excluded"].mask(is_included, "")
        rows[["study", "lab"]] = _resolve_labs(rows, problems)
        problems.raise_errors()
        designs = []
        for number, row in rows.iterrows():
            with problems.catch_errors(number):
                designs.append(_create_design(row))
    return rows.assign(design=pd.Series(designs, rows.index, object))


def _parse_numbers(cells: pd.Series, problems: Problems) -> pd.Series:
    """Return the column `cells` as floats, which are NaN where an optional value is missing."""
    name = str(cells.name)
    low, high = _RANGES[name]
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    is_missing = cells.str.casefold().isin([""] if name in _REQUIRED_COLUMNS else MISSING_VALUES)
    is_valid = numbers.between(low, high)
    if high > 100:  # 1,500 and 1.500 could be thousands
        is_valid &= ~cells.str.fullmatch(r"[1-9][.,]\d{3}")
    message = f"{name} must be a number from {low} to {high}, with no mark for thousands"
    problems.add_cell_errors(message, cells[~is_valid & ~is_missing])
    return numbers


def _resolve_labs(rows: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    """Return ``study`` and ``lab`` of `rows`, ignoring letter case. A lab defaults to its study."""
    names = rows[["study", "lab"]].apply(lambda c: c.groupby(c.str.casefold()).transform("first"))
    for study, cells in names["lab"].groupby(names["study"]):
        labs = sorted(set(cells) - {""}) or [study]
        if len(labs) > 1:
            problems.add_error(f"a study has one lab, got {labs}", cells.index[0], study)
        names.loc[cells.index, "lab"] = labs[0]
    return names


def _create_design(row: pd.Series) -> ExperimentDesign:
    words, counts = row["words"].split(), re.sub(r"[.,]0\b", "", row["tokens"]).split()
    if len(counts) not in (1, len(words)) or not all(map(str.isdecimal, counts)):
        raise InputError(f"tokens must be 1 or {len(words)} whole numbers, got {row['tokens']!r}")
    if len(set(words)) < len(words):
        raise InputError(f"words lists a word twice: {row['words']!r}")
    targets = row["targets"].split()
    if unheard := set(split_item(row["targets"])) - set(split_item(row["words"])):
        raise InputError(f"targets has the syllable {min(unheard)!r}, which is in none of words")
    options = row[["words_per_utterance", "pause_ms", "syllable_ms"]].dropna().to_dict()
    if options.get("words_per_utterance") and "pause_ms" not in options:
        raise InputError("words_per_utterance needs pause_ms, which is empty")
    return ExperimentDesign(
        words=dict(zip(words, cycle(map(int, counts)))),
        trials=_pair_items(targets, row["foils"].split(), row["pairing"].casefold()),
        allow_repeats=row["repeats_allowed"] or False,
        **options,
    )


def _pair_items(targets: list[str], foils: list[str], pairing: str) -> list[tuple[str, str]]:
    if pairing == "listed":
        if len(targets) != len(foils):
            counts = f"{len(targets)} and {len(foils)}"
            raise InputError(f"pairing 'listed' needs as many targets as foils, got {counts}")
        return list(zip(targets, foils, strict=True))
    pairs = list(product(targets, foils))
    if pairing == "all of the same length":
        return [(a, b) for a, b in pairs if len(split_item(a)) == len(split_item(b))]
    if pairing not in ("all", ""):
        choices = "'all', 'all of the same length' or 'listed'"
        raise InputError(f"pairing must be {choices}, got {pairing!r}")
    return pairs
