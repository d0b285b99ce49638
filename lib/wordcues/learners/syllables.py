"""The base class of the learners of syllables, and the streams and items that they accept."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from wordcues.core.config import chosen, convert_to_list
from wordcues.errors import InputError
from wordcues.learners.model import Model
from wordcues.synthesis.phones import AUDIBLE_MS, Item

MAX_DISTINCT_SYMBOLS = 5000  # a network has a unit for each
SILENCE_INDEX = -1
_SEPARATOR = re.compile(r"[\s-]+")
Symbols = str | Iterable[str | int]
Stream = Symbols | Iterable[Iterable[str | int]]


class SyllableModel(Model):
    """Base of the built-in learners that hear syllables."""

    hears: ClassVar[str] = "syllables"
    audible_ms: int = chosen(
        AUDIBLE_MS,
        "The shortest silence that a learner of syllables hears as a break: twice the gap that "
        "Peña's listeners did not notice.",
        ge=1,
    )


class ParsedStream(list[Item]):
    """Validated runs, with what is derived from them. Learners can share one, unchanged."""

    def __init__(self, runs: Iterable[Item]) -> None:
        super().__init__(runs)
        self._occurrences: dict[Item, tuple[np.ndarray, ...]] = {}
        self._edge_counts: dict[tuple, list[float]] = {}

    def __reduce__(self) -> tuple:
        """Copy and compare only the runs."""
        return ParsedStream, (list(self),)

    @cached_property
    def encoding(self) -> tuple[dict[str, int], np.ndarray]:
        """`index_symbols`, and each step's index, with `SILENCE_INDEX` after every run."""
        indices = index_symbols(self)
        symbols = [index for run in self for index in [*map(indices.get, run), SILENCE_INDEX]]
        return indices, np.array(symbols)

    @cached_property
    def _positions(self) -> tuple[dict[str, list[int]], np.ndarray, np.ndarray]:
        """The positions of each symbol, all symbols, and the position at which each run starts."""
        symbols = [symbol for run in self for symbol in run]
        positions: dict[str, list[int]] = {}
        for position, symbol in enumerate(symbols):
            positions.setdefault(symbol, []).append(position)
        return positions, np.array(symbols, object), np.cumsum([0, *map(len, self)])

    def count_item(self, item: Item) -> int:
        """Return the occurrences of `item` within runs, overlapping ones included."""
        return round(sum(self.count_by_edges(item)))

    def count_by_edges(
        self, item: Item, half_life: int | None = None, span: int = 0
    ) -> list[float]:
        """Return the occurrences of `item` that have a pause at 0, 1 and 2 of their edges.

        The stream's own ends are no pauses, because experiments fade them. An occurrence counts
        half for every `half_life` syllables that follow it. In a run of up to `span` syllables, it
        counts only if it is the whole run.
        """
        key = item, half_life, span
        if key not in self._edge_counts:
            if item not in self._occurrences:
                self._occurrences[item] = self._find_item(item)
            ages, edges, run_lengths = self._occurrences[item]
            is_counted = (run_lengths > span) | (run_lengths == len(item))
            weights = np.exp2(ages / -(half_life or np.inf)) * is_counted
            self._edge_counts[key] = np.bincount(edges, weights, 3).tolist()
        return self._edge_counts[key]

    def _find_item(self, item: Item) -> tuple[np.ndarray, ...]:
        """Return each occurrence's following syllables, edges at a pause, and run length."""
        positions, symbols, bounds = self._positions
        starts = np.array(positions.get(item[0], []), int)
        starts = starts[starts + len(item) <= bounds[bounds.searchsorted(starts, "right")]]
        for offset, symbol in enumerate(item[1:], 1):
            starts = starts[symbols[starts + offset] == symbol]
        runs, ends = bounds.searchsorted(starts, "right") - 1, starts + len(item)
        follows_pause = (starts == bounds[runs]) & (starts > 0)
        precedes_pause = (ends == bounds[runs + 1]) & (ends < len(symbols))
        edges = follows_pause.astype(int) + precedes_pause
        return len(symbols) - ends, edges, bounds[runs + 1] - bounds[runs]


def parse_item(item: Symbols) -> Item:
    """Return the symbols of `item`: ``"pu-li-ki"``, ``"pu li ki"`` or a sequence of symbols."""
    symbols = _split_text(item, "item") if isinstance(item, str) else convert_to_list(item)
    if not symbols:
        raise InputError(f"item must be a string or a non-empty list of symbols, got {item!r:.60}")
    return _convert_symbols(symbols, "item")


def parse_stream(stream: Stream) -> ParsedStream:
    """Return the runs of `stream`. A string or a flat sequence of symbols is one run."""
    if isinstance(stream, ParsedStream):
        return stream
    elements = _split_text(stream, "stream") if isinstance(stream, str) else convert_to_list(stream)
    if elements is None:
        expected = "a string, a list of symbols or a list of such lists"
        raise InputError(f"stream must be {expected}, got a {type(stream).__name__}")
    if elements and convert_to_list(elements[0]) is not None:
        runs = [_convert_symbols(convert_to_list(run), "each run") for run in elements]
    else:
        runs = [_parse_flat_stream(elements)]
    if not any(runs):
        raise InputError("stream holds no syllables")
    return ParsedStream(filter(None, runs))


def index_symbols(runs: Sequence[Item]) -> dict[str, int]:
    """Return the index of each distinct symbol of `runs`, in the order of first occurrence."""
    symbols = dict.fromkeys(symbol for run in runs for symbol in run)
    if len(symbols) > MAX_DISTINCT_SYMBOLS:
        limit = f"this learner's limit is {MAX_DISTINCT_SYMBOLS:,}"
        raise InputError(f"stream has {len(symbols):,} distinct symbols, and {limit}")
    return {symbol: index for index, symbol in enumerate(symbols)}


def _split_text(text: str, parameter: str) -> list[str]:
    """Split `text` at spaces and hyphens. A path or an unsplit word must not pass as one symbol."""
    symbols = [symbol for symbol in _SEPARATOR.split(text) if symbol]
    if len(symbols) < 2 or re.search("[./]", text):
        raise InputError(
            f"{parameter} = {text!r:.60}: a string must hold two or more symbols, separated by "
            'spaces or hyphens as in "pu-li-ki", and no dot or slash. It is never read as a path. '
            "Give any other symbols as a list"
        )
    return symbols


def _parse_flat_stream(symbols: list[Any]) -> Item:
    """Return one run, without the blank strings at its ends, such as a file's last newline."""
    indices = [index for index, symbol in enumerate(symbols) if str(symbol).strip()]
    run = _convert_symbols(symbols[indices[0] : indices[-1] + 1] if indices else [], "stream")
    if symbol := next(filter(_SEPARATOR.search, dict.fromkeys(run)), None):
        raise InputError(
            f"stream holds {symbol!r}, which could be a symbol, a word or a run; give "
            '["pu", "li", "be", "ra"] for one run, or [["pu", "li"], ["be", "ra"]] for two'
        )
    return run


def _convert_symbols(symbols: list[Any] | None, parameter: str) -> Item:
    if symbols is None:
        raise InputError("stream mixes lists with single symbols; make each run a list")
    for type_ in set(map(type, symbols)):
        if not issubclass(type_, str | Integral):
            raise InputError(f"{parameter} must hold strings or integers, got a {type_.__name__}")
    strings = tuple(map(str, symbols))
    if not all(map(str.strip, strings)):
        advice = "remove it, or start a new run for a silence"
        raise InputError(f"{parameter} holds a blank symbol; {advice}")
    return strings
