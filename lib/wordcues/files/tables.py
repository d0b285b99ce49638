"""Read a user's table from text or a workbook, and report all of its problems at once."""

import datetime
import io
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, Self
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
import webencodings

from wordcues.errors import InputError, InputWarning

MAX_BYTES = 10_000_000
_SAVE_ADVICE = 'save it as "CSV UTF-8" or as .xlsx'
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z][A-Z/0_]+[!?])|Err:\d+")
_ABBREVIATIONS = {  # patterns for the probable misnamings of each optional column
    "frequency": "freq",
    "version": "version|^vers?$",
    "following": "follow",
    "familiarization": "familiari[sz]|^fam$",
    "lab": "^lab(oratory|s|[ _].*)$",
    "n": "^(n[ _].*|participants|subjects)$",
    "sd": "^(std|stdev|sd[ _].*)$",
    "repeats_allowed": "repeat",
    "pause_ms": "pause",
    "syllable_ms": "syllable",
    "words_per_utterance": "utterance|sentence",
}
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\ufeff\u200b\u00ad"))  # common in pasted text


@dataclass
class Problems:
    """Collects the errors and notes about the file at `path`.

    The end of its ``with`` block raises all `errors` as one `InputError`. If there are none, it
    issues each of `notes` as an `InputWarning`.
    """

    path: str | Path
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_error(self, message: str, row: int | None = None, symbol: str | None = None) -> None:
        """Record `message` for `row` and `symbol`, as ``words.csv, row 7, 'q': unknown phone``."""
        location = f"{self.path}, row {row}" if row else str(self.path)
        if symbol is not None:
            location += f", {symbol!r}"
        self.errors.append(f"{location}: {message}")

    def add_cell_errors(self, message: str, cells: pd.Series) -> None:
        """Record `message` for each of `cells`, which are indexed by row."""
        for row, cell in cells.items():
            self.add_error(message, row, cell)

    def add_note(self, message: str, cases: Iterable[object]) -> None:
        """Record `message` with the first 30 distinct `cases`, if there are any."""
        if names := list(dict.fromkeys(map(str, cases))):
            suffix = f" and {len(names) - 30:,} more" if len(names) > 30 else ""
            self.notes.append(
                f"{Path(self.path).name}: {message}: {', '.join(names[:30])}{suffix}."
            )

    @contextmanager
    def catch_errors(self, row: int | None = None, symbol: str | None = None) -> Iterator[None]:
        """Record an `InputError` from the ``with`` block for `row` and `symbol`, and continue."""
        try:
            yield
        except InputError as error:
            self.add_error(str(error), row, symbol)

    def raise_errors(self) -> None:
        """Raise an `InputError` with one line per recorded error, if there are any."""
        if self.errors:
            raise InputError("\n".join(dict.fromkeys(self.errors)))

    def __enter__(self) -> Self:
        """Return the collector."""
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        """Raise the errors or issue the notes, unless the block raised `error`."""
        if error is None:
            self.raise_errors()
            for note in self.notes:
                warnings.warn(note, InputWarning, stacklevel=3)


class Table(NamedTuple):
    """A user's table.

    Attributes:
        rows: Trimmed NFC text, indexed by ``row`` as a spreadsheet numbers it. An empty cell is
            ``""``, and so is every cell of an absent optional column.
        path: The file, as messages name it.
        separator: The column separator of a text file; empty for a workbook.
        problems: The collector for `path`, whose notes name the unused parts of the file.
    """

    rows: pd.DataFrame
    path: str | Path
    separator: str
    problems: Problems


class _Grid(NamedTuple):
    """One sheet of a workbook, or a text split at one separator."""

    cells: pd.DataFrame
    separator: str = ""
    cell_errors: dict[tuple[int, int], str] = {}  # by row (from 1) and column (from 0)
    sheet_name: str = ""
    is_visible: bool = True


def read_text(path: Path, advice: str = "save it as UTF-8") -> str:
    """Decode `path` as UTF-8, or UTF-16 with a byte-order mark. An error ends with `advice`."""
    with suppress(UnicodeDecodeError):
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
        if "\0" not in text:  # pandas would truncate a cell there
            return io.StringIO(text, newline=None).read()
    raise InputError(f"{path}: this is not UTF-8 text; {advice}")


def read_table(path: str | Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read the `required` and `optional` columns of an .xlsx file or of delimited text at `path`.

    The header is the first row that holds the `required` names, in any letter case. A column whose
    name resembles an `optional` one is rejected, and so is a workbook with several such tables.
    """
    if Path(path).is_file() and Path(path).stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a table may hold at most {MAX_BYTES // 10**6} MB")
    candidates, sheet_names = [], []
    for grid in _read_grids(Path(path)):
        sheet_names.append(grid.sheet_name)
        cells = grid.cells.map(_clean_cell).set_axis(range(1, len(grid.cells) + 1))
        for row, *texts in cells.itertuples():
            if set(required) <= set(map(str.casefold, texts)):
                candidates.append((grid, cells, row))
                break
        if candidates and grid.separator:
            break
    if not candidates:
        raise InputError(f"{path}: no row holds the column names {', '.join(required)}")
    candidates = [candidate for candidate in candidates if candidate[0].is_visible] or candidates
    if len(candidates) > 1:
        names = ", ".join(repr(grid.sheet_name) for grid, _, _ in candidates)
        raise InputError(f"{path}: the sheets {names} all hold such a table; keep or show only one")

    grid, cells, header_row = candidates[0]
    columns = [*required, *optional]
    titles = list(cells.loc[header_row])
    body = cells.loc[header_row + 1 :].set_axis(list(map(str.casefold, titles)), axis="columns")
    problems = Problems(path)
    _check_header(list(body.columns), columns, header_row, problems)
    _check_cells(grid, body, columns, problems)
    problems.raise_errors()
    rows = body.loc[:, body.columns.isin(columns)].reindex(columns=columns, fill_value="")
    rows = rows[(rows != "").any(axis="columns")].rename_axis("row")
    if rows.empty:
        raise InputError(f"{path}: there are no rows below the header")

    unused_columns = (
        repr(title) if title else f"column {index + 1}"
        for index, title in enumerate(titles)
        if title.casefold() not in columns and (body.iloc[:, index] != "").any()
    )
    problems.add_note("columns that are not used", unused_columns)
    filled_rows = cells.index[(cells != "").any(axis="columns")].drop(header_row)
    problems.add_note("rows that are not used", filled_rows.difference(rows.index))
    unused_sheets = (repr(name) for name in sheet_names if name != grid.sheet_name)
    problems.add_note(f"the sheet {grid.sheet_name!r} is read, and not", unused_sheets)
    return Table(rows, path, grid.separator, problems)


def _clean_cell(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.translate(_INVISIBLE_CHARACTERS)).strip()


def _check_header(names: list[str], columns: list[str], row: int, problems: Problems) -> None:
    """Reject header `names` that repeat one of `columns`, or resemble one that is absent."""
    unused_names = [name for name in names if name not in columns]
    for name in columns:
        if names.count(name) > 1:
            problems.add_error("this column appears twice", row, name)
        similar_names = get_close_matches(name, unused_names, cutoff=0.8)
        similar_names += filter(re.compile(_ABBREVIATIONS.get(name, name)).search, unused_names)
        if name not in names and similar_names:
            advice = f"if this is {name!r}, name it so; if not, give it a name that is less like it"
            problems.add_error(advice, row, similar_names[0])


def _check_cells(grid: _Grid, body: pd.DataFrame, columns: list[str], problems: Problems) -> None:
    """Reject cells of `body` that were split wrongly, or have no usable value in `columns`."""
    is_used = body.columns.isin(columns)
    last_column = max(column for column, name in enumerate(body.columns) if name)
    raw_cells = grid.cells.to_numpy()
    for row, *cells in body.itertuples():
        for column, cell in enumerate(cells):
            # Between two stray quotation marks, whole rows become one cell of an unused column.
            text = raw_cells[row - 1, column]
            separator_count = text.count(grid.separator) if grid.separator else 0
            has_unclosed_quote = 0 < separator_count == last_column * text.count("\n")
            if cell and column > last_column:
                message = "this cell has no column name"
            elif has_unclosed_quote or (is_used[column] and "\n" in cell):
                message = 'this cell runs over several lines; is a " left open?'
            elif is_used[column] and _SPREADSHEET_ERROR.fullmatch(cell):
                message = "a spreadsheet's error stands in place of the value"
            elif is_used[column] and (row, column) in grid.cell_errors:
                message = grid.cell_errors[row, column]
            else:
                continue
            problems.add_error(message, row, cell.partition("\n")[0])


def _read_grids(path: Path) -> Iterator[_Grid]:
    try:
        yield from _read_sheets(path) if path.suffix.lower() == ".xlsx" else _split_text(path)
    except (BadZipFile, KeyError, ParseError):
        raise InputError(f"{path}: this is not an Excel workbook; {_SAVE_ADVICE}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _split_text(path: Path) -> Iterator[_Grid]:
    """Yield the text at `path` split by comma, by semicolon and by tab."""
    text = read_text(path, _SAVE_ADVICE)
    has_unclosed_quote = False
    for separator in ",;\t":
        width = 1 + max(line.count(separator) for line in text.split("\n"))
        try:
            # A first row of the full width lets the rows below it differ in length.
            cells = pd.read_csv(
                io.StringIO(separator.join("x" * width) + "\n" + text),
                sep=separator,
                header=None,
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
            yield _Grid(cells.iloc[1:].fillna(""), separator)
        except pd.errors.ParserError:
            has_unclosed_quote = True
    if has_unclosed_quote:
        raise InputError(f'{path}: a cell opens with " and is not closed; {_SAVE_ADVICE}')


def _read_sheets(path: Path) -> Iterator[_Grid]:
    """Yield each non-empty sheet of the workbook at `path`."""
    import openpyxl  # slow to import

    with warnings.catch_warnings(action="ignore"):  # about styles and drop-down lists
        content = path.read_bytes()
        value_book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        formula_book = openpyxl.load_workbook(io.BytesIO(content))  # also has the merged ranges
        for sheet in value_book.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size, which would truncate it
        rows_by_sheet = {sheet.title: list(sheet.rows) for sheet in value_book.worksheets}
    for name, rows in rows_by_sheet.items():
        if all(cell.value is None for row_cells in rows for cell in row_cells):
            continue
        sheet = formula_book[name]
        texts, errors = [], {}
        for row, row_cells in enumerate(rows, 1):
            texts.append(["" if cell.value is None else str(cell.value) for cell in row_cells])
            for column, cell in enumerate(row_cells):
                is_empty = cell.value is None and cell.data_type != "str"
                if isinstance(cell.value, datetime.date | datetime.time | datetime.timedelta):
                    errors[row, column] = "the spreadsheet made a date of this; format it as text"
                elif is_empty and sheet.cell(row, column + 1).data_type == "f":
                    texts[-1][column] = str(sheet.cell(row, column + 1).value)
                    errors[row, column] = "a formula with no stored value; save it in a spreadsheet"
        cells = pd.DataFrame(list(zip_longest(*texts, fillvalue=""))).T
        for merged in sheet.merged_cells.ranges:  # its value belongs to each of its rows
            row, column = merged.min_row - 1, merged.min_col - 1
            if row < cells.shape[0] and column < cells.shape[1]:
                cells.iloc[row : merged.max_row, column] = cells.iloc[row, column]
        is_visible = sheet.sheet_state == "visible"
        yield _Grid(cells, cell_errors=errors, sheet_name=name, is_visible=is_visible)
