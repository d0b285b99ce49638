"""The columns that several tables share: ``type``, ``version`` and ``frequency``."""

import re

import pandas as pd

from wordcues.files.tables import Problems, Table

STREAM_ONLY = "stream-only"  # the type of a word that is in the stream and is not tested
STREAM_TYPES = ("word", STREAM_ONLY)
POOLED = "pooled"  # the version name of the results over all versions
MAX_TYPES = 20
MISSING_VALUES = ("", "na", "n/a", "nan", "null", "none", "-", ".")
FREQUENCY_ERROR = "a word's frequency must be a number above 0"
SPELLING_ERROR = "if this is {!r}, spell it so; if not, make it less like that"
_NUMBER = re.compile(r"(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)


def parse_types(cells: pd.Series, problems: Problems) -> pd.Series:
    """Return the probe types in `cells`, each in the letter case of its first occurrence."""
    keys = cells.str.casefold()
    keys = keys.mask(keys.str.fullmatch("stream[ _-]?only"), STREAM_ONLY)
    types = _unify_spellings(cells.mask(keys.isin(STREAM_TYPES), keys), problems)
    for row in types.index[types == ""]:
        problems.add_error("the type is missing", row)
    count = types[~types.isin(["", STREAM_ONLY])].nunique()
    if not 2 <= count <= MAX_TYPES:
        problems.add_error(f"a forced choice needs 2 to {MAX_TYPES} types, and there are {count}")
    return types


def parse_versions(rows: pd.DataFrame, problems: Problems) -> pd.Series:
    """Return the column ``version`` of `rows`. Each version needs every type, to be pooled."""
    versions = _unify_spellings(rows["version"], problems)
    names = versions[versions != ""]
    for row, name in names.drop_duplicates().items():
        if name.casefold() == POOLED:
            message = "this name is reserved for the results over all versions; choose another"
            problems.add_error(message, row, name)
        elif name.casefold() in MISSING_VALUES:
            message = "this could be a version's name or no value; rename it, or leave it empty"
            problems.add_error(message, row, name)
    if len(names) > 1 and names.is_unique and versions.iloc[0] and versions.iloc[1] == "":
        problems.add_error(
            "each version is named in one row only, as merged cells are saved in text. An empty "
            "cell means all versions: name the version in each of its rows"
        )
    probe_types = set(rows["type"]) - {STREAM_ONLY, ""}
    for name, version_rows in split_versions(rows.assign(version=versions)).items():
        if missing_types := probe_types - set(version_rows["type"]):
            problems.add_error(
                f"version {name!r} has no item of the type {min(missing_types)!r}; if the column "
                "version does not name counterbalanced languages, rename it"
            )
    return versions


def split_versions(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Group `rows` by version, or all under ``""``. A row without a version is in every group."""
    names = rows.get("version", pd.Series("", rows.index))
    versions = {name: rows[names.isin([name, ""])] for name in names[names != ""].unique()}
    return versions or {"": rows}


def _unify_spellings(names: pd.Series, problems: Problems) -> pd.Series:
    """Give each of `names` the letter case of its first occurrence, and reject near-duplicates."""
    names = names.groupby(names.str.casefold()).transform("first")
    first_spellings: dict[str, str] = {}
    for row, name in names.drop_duplicates().items():
        key = re.sub(r"(?<=\w)[\s_-]+(?=\w)|(?<=\w{4})s$", "", name.casefold())
        if first_spellings.setdefault(key, name) != name:
            problems.add_error(SPELLING_ERROR.format(first_spellings[key]), row, name)
    return names


def parse_frequencies(cells: pd.Series, table: Table) -> pd.Series:
    """Return the frequencies in `cells` of `table`, which may be 0. A missing one is 1."""
    problems = table.problems
    is_missing = cells.str.casefold().isin(MISSING_VALUES)
    is_number = cells.map(_NUMBER.fullmatch).notna()
    problems.add_cell_errors(FREQUENCY_ERROR, cells[~is_missing & ~is_number])
    _check_thousands_marks(cells, table)
    values = cells[is_number].map(lambda cell: float(cell.replace(",", "."))).astype(float)
    if 0 < values.max() < 1:
        message = "a missing frequency counts as 1, which exceeds all others; give this one"
        problems.add_cell_errors(message, cells[is_missing])
    elif not is_missing.all():
        problems.add_note("an empty frequency counts as 1, in rows", cells.index[is_missing])
    return values.reindex(cells.index, fill_value=1.0)


def _check_thousands_marks(cells: pd.Series, table: Table) -> None:
    """Reject a comma or a point in `cells` that could mark thousands, and so change the shares."""
    advice = "could mark thousands or decimals; leave it out, or add a 0"
    has_comma = cells.str.fullmatch(r"[1-9]\d{0,2},\d{3}")
    table.problems.add_cell_errors(f"this comma {advice}", cells[has_comma])
    has_point = cells.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}")
    if has_point.all() or cells[~has_point].str.contains(r"\d\.|\.\d").any():
        return
    if table.separator in ("", ","):  # programs write decimals so, but without a trailing 0
        has_point &= cells.str.endswith("0")
    table.problems.add_cell_errors(f"this point {advice}", cells[has_point])
