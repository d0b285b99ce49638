"""Write result tables atomically, with text escaped so that a spreadsheet evaluates none of it."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from wordcues.core.storage import write_atomically

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write `table` to `path` as UTF-8 CSV, without its index.

    Text that a spreadsheet would take for a formula, such as ``-ing``, gets a leading apostrophe.
    """
    escaped = table.rename(columns=_escape_formula)
    for name in escaped.select_dtypes(exclude=["number", "bool"]):
        escaped[name] = escaped[name].astype(object).map(_escape_formula)
    _write_csv(escaped, path)


def read_result_table(path: Path, **options: object) -> pd.DataFrame:
    """Read `path` with `options` for `pandas.read_csv`. Only an empty cell is NaN, not ``null``."""
    try:
        return pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False, **options)
    except pd.errors.EmptyDataError:
        return pd.DataFrame()


def join_tables(parts: Iterable[tuple[Mapping[str, str], Path]], path: Path) -> None:
    """Concatenate the tables of `parts` verbatim into `path`, with a leading column per label.

    If a table already has a column of a label's name, that column is kept, and the label's is
    called ``swept_NAME`` if the two differ anywhere. The name of a sound beside a table gets that
    table's directory in front.
    """
    label_tables, tables = [], []
    for part_labels, part_path in parts:
        tables.append(read_result_table(part_path, dtype=str, na_filter=False))
        sounds = (file.relative_to(part_path.parent) for file in part_path.parent.rglob("*.wav"))
        names = {sound.as_posix() for sound in sounds}
        tables[-1] = tables[-1].mask(
            tables[-1].isin(names), f"{part_path.parent.name}/" + tables[-1]
        )
        label_tables.append(pd.DataFrame(dict(part_labels), tables[-1].index).map(_escape_formula))
    labels = pd.concat(label_tables, ignore_index=True)
    joined = pd.concat(tables, ignore_index=True)
    for name in labels.columns.intersection(joined.columns):
        swept = labels.pop(name)
        if not swept.map(_parse_number).equals(joined[name].map(_parse_number)):
            labels[f"swept_{name}"] = swept
    _write_csv(labels.join(joined), path)


def _parse_number(cell: str) -> float | str:
    return float(cell) if _NUMBER.fullmatch(str(cell)) else cell


def _escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    text = table.to_csv(index=False, lineterminator="\n")
    with write_atomically(path) as temporary_path:
        # Without a byte-order mark, Excel decodes the file in the system's code page.
        temporary_path.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))
