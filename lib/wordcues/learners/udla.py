"""The unsupervised distributional learning algorithm: Eqs. 1-6 of Räsänen & Rasilo (2012).

The chapter ``udla`` works through the equations. Few of the possible transitions ever occur, so
each one that does gets a row, and a pattern is a column of counts.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from wordcues.core import simd
from wordcues.core.config import Config, chosen, save_model, stated
from wordcues.core.simd import load_block
from wordcues.errors import InputError
from wordcues.learners.model import Model

EXTENDED_LAGS, EXTENDED_WINDOW_MS = tuple(range(1, 40, 2)), 600  # the paper's second version
MAX_CODE = 4095
MAX_TABLE_CELLS = 150_000_000  # lags * codes**2; the eight baseline lags fit any code
MAX_BYTES = 2**29  # for the patterns' counts
_BLOCK = 32  # patterns that the kernel sums at once; the tables' width is a multiple of it
Lags = Annotated[
    tuple[Annotated[int, Field(ge=1, le=200)], ...], Field(min_length=1, max_length=64)
]


class PatternLimitError(InputError):
    """The patterns of a stream need more than `MAX_BYTES`."""


class LagConfig(Config):
    """The lags of a learner of codes."""

    lags: Lags = stated((1, 2, 3, 4, 5, 6, 7, 8), "The baseline lags, in 10 ms frames.")


class UDLAConfig(LagConfig):
    """The parameters with which UDLA matches windows of codes to its patterns."""

    window_ms: int = stated(200, "UDLA's window, at baseline.", ge=20, le=5000, multiple_of=10)
    step_ms: int = stated(50, "The window's step.", ge=10, le=5000, multiple_of=10)
    threshold: float = stated(0.16, "The familiarity that a window must exceed.", ge=0, le=1)
    reach_back: bool = chosen(False, "The prose keeps both ends of a transition inside the window.")
    window_rule: Literal["backward", "forward"] = chosen(
        "backward",
        "Eqs. 2 and 5 score a frame by the transitions that end there. The authors' 2015 code "
        "takes those that start there, and only at frames from which every lag fits.",
    )
    window_divisor: Literal["length", "transitions"] = chosen(
        "length",
        "Eq. 3 divides by the window's length, although some of its transitions do not fit. The "
        "other choice is the mean over those that do.",
    )
    penalize_unseen: bool = chosen(False, "A transition that no pattern knows counts 0, not -1/N.")

    @model_validator(mode="after")
    def _validate_lags(self) -> Self:
        if len(set(self.lags)) < len(self.lags):
            raise ValueError(f"lags = {list(self.lags)}: a lag is listed twice")
        if 10 * max(self.lags) >= self.window_ms:
            longest = f"the longest of the lags, {10 * max(self.lags)} ms"
            raise ValueError(f"window_ms = {self.window_ms} must exceed {longest}")
        return self


@dataclass(frozen=True)
class Patterns:
    """What UDLA has learned.

    Attributes:
        lags: (K,) in frames.
        rows: (K, codes, codes) the row of the transition [lag, from, to]; 0 if it never occurred.
        origins: (rows,) each row's lag and first code, as ``lag index * codes + from``.
        counts: (rows, patterns) the F of Eq. 1.
        totals: (K * codes, patterns) the denominator of Eq. 1, by origin.
        winners: (windows,) the pattern that each window updated or created.
    """

    lags: np.ndarray
    rows: np.ndarray
    origins: np.ndarray
    counts: np.ndarray
    totals: np.ndarray
    winners: np.ndarray

    def __len__(self) -> int:
        return self.counts.shape[1]


class UDLA(Model, UDLAConfig):
    """The learner of Räsänen and Rasilo, with the paper's values as defaults.

    Args:
        lags: The distances between the two codes of a transition, in 10 ms frames.
        window_ms: The length of the window that is matched to the patterns.
        step_ms: The distance between two windows.
        threshold: The activation, from 0 to 1, that a window must exceed to join a pattern.
        reach_back: Whether a transition may start before its window.
        window_rule: "backward" scores a frame by the transitions that end there. "forward" uses
            those that start there, and skips the last ``max(lags)`` frames of a window or probe.
        window_divisor: A window's summed probabilities are divided by its "length" in frames
            times the number of lags, or by the number of its "transitions".
        penalize_unseen: Whether a transition that no pattern has seen counts -1/N, and not 0.

    >>> model = UDLA(lags=[1], window_ms=40, step_ms=40, threshold=0.4)
    >>> model.fit([0, 1, 0, 1, 2, 3, 2, 3, 0, 1, 0, 2]).n_patterns
    2
    >>> model.score([0, 1, 3, 2])
    0.5
    """

    hears: ClassVar[str] = "codes"

    def fit(self, codes: ArrayLike, rng: np.random.Generator | None = None) -> Self:
        """Learn patterns in one pass, and return the model.

        Args:
            codes: (frames,) one integer from 0 to 4095 for every 10 ms.
            rng: Not used, because learning is deterministic.

        Raises:
            InputError: If `codes` is invalid or shorter than a window, or needs over 512 MB.
        """
        (self._learned,) = learn_patterns(self, codes)
        return self

    @property
    def n_patterns(self) -> int:
        """The number of patterns. They are in ``learned``, as `Patterns`."""
        return len(self.learned)

    def activations(self, codes: ArrayLike) -> np.ndarray:
        """Eq. 5: return the activations (frames, patterns) for a probe's `codes` (frames,).

        Raises:
            InputError: If `codes` is invalid, or the model is not fitted.
        """
        patterns = self.learned
        tables = patterns.rows, patterns.origins, patterns.counts, patterns.totals
        is_forward = self.window_rule == "forward"
        return _compute_activations(
            parse_codes(codes), patterns.lags, tables, is_forward, self.penalize_unseen
        )

    def score(self, codes: ArrayLike) -> float:
        """Eq. 6: return the highest activation of any pattern in any frame of `codes` (frames,)."""
        return float(self.activations(codes).max())

    def trace_pattern(self, pattern: int, *, padding_ms: int = 25) -> np.ndarray:
        """Return the segments of the fitted sound whose windows formed a pattern.

        Args:
            pattern: Its index, which is its column in `activations`.
            padding_ms: That of the `Codebook` which encoded the sound.

        Returns:
            (segments, 2) the start and end of each run of its windows, in ms of the sound.

        Raises:
            InputError: If there is no such pattern.
        """
        if pattern not in range(self.n_patterns):
            raise InputError(f"pattern must be 0 to {self.n_patterns - 1}, got {pattern!r}")
        # The 10 ms that a code stands for are the middle of its frame of 25 ms.
        starts_ms = (
            np.flatnonzero(self.learned.winners == pattern) * self.step_ms + 7.5 - padding_ms
        )
        runs = np.split(starts_ms, np.flatnonzero(np.diff(starts_ms) > self.window_ms) + 1)
        return np.array([(run[0], run[-1] + self.window_ms) for run in runs]).clip(min=0)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to the NPZ file `path`, which `load` reads.

        Raises:
            InputError: If the model is not fitted, or `path` cannot be written.
        """
        kind = "SummedUDLA" if isinstance(self, SummedUDLA) else "UDLA"
        settings = dict(UDLAConfig.from_config(self))
        save_model(path, {"kind": kind, "settings": settings}, *vars(self.learned).values())


class SummedUDLA(UDLA):
    """UDLA with the first rule that the paper's footnote rejects."""

    def score(self, codes: ArrayLike) -> float:
        """Return the positive activations for `codes`, summed over patterns and frames."""
        return float(self.activations(codes).clip(min=0).sum())


def parse_codes(codes: ArrayLike) -> np.ndarray:
    """Return a one-dimensional sequence of integer `codes` as an array of uint32."""
    with suppress(ValueError):  # rows of unequal length
        array = np.asarray(codes)
        is_numeric = array.ndim == 1 and array.size and array.dtype.kind in "iuf"
        is_integral = is_numeric and (array.dtype.kind != "f" or (array == array.round()).all())
        if is_integral and array.min() >= 0 and array.max() <= MAX_CODE:
            return array.astype(np.uint32)
    raise InputError(
        f"codes must be a non-empty sequence of integers from 0 to {MAX_CODE}, got {codes!r:.60}; "
        "for a sound, get them from Codebook.transform"
    )


def check_table_size(lag_count: int, code_count: int) -> None:
    """Raise `InputError` if a table of (lags, codes, codes) would exceed `MAX_TABLE_CELLS`."""
    if lag_count * code_count**2 > MAX_TABLE_CELLS:
        raise InputError(
            f"{lag_count} lags and {code_count:,} codes need {lag_count * code_count**2:,} table "
            f"cells, and the limit is {MAX_TABLE_CELLS:,}; use fewer lags or smaller codes"
        )


def learn_patterns(
    config: UDLAConfig, codes: ArrayLike, frame_counts: Sequence[int] = ()
) -> Iterator[Patterns]:
    """Yield the patterns of ``codes[:count]`` for each ascending count, or of all `codes`."""
    codes = parse_codes(codes)
    lags, code_count = np.array(config.lags, np.int64), int(codes.max()) + 1
    window, step = config.window_ms // 10, config.step_ms // 10
    ends = [min(count, len(codes)) for count in frame_counts or [len(codes)]]
    if ends[0] < window:
        raise InputError(f"codes must fill UDLA's window of {window} frames, got {ends[0]} frames")
    check_table_size(len(lags), code_count)
    rows, origins, row_by_frame = _index_transitions(codes, lags, code_count)
    offsets = _select_transitions(config)
    divisor = len(lags) * window if config.window_divisor == "length" else len(offsets)
    rule = offsets, step * len(lags), config.threshold * divisor
    origin_count = len(lags) * code_count
    tables = [
        np.zeros((size, 0), np.float32) for size in (len(origins), origin_count, origin_count)
    ]
    winners = np.zeros((ends[-1] - window) // step + 1, np.int32)
    window_count = pattern_count = 0
    for end in ends:
        current_winners = winners[: (end - window) // step + 1]
        while window_count < len(current_winners):
            if pattern_count == tables[0].shape[1]:
                tables = _widen_tables(tables)
            state = tuple(tables), simd.allocate_aligned(tables[0].shape[1]), current_winners
            window_count, pattern_count = _match_windows(
                row_by_frame, origins, rule, state, window_count, pattern_count
            )
        counts, totals = (table[:, :pattern_count].copy() for table in tables[:2])
        yield Patterns(lags, rows, origins, counts, totals, current_winners)


def _select_transitions(config: UDLAConfig) -> np.ndarray:
    """Return the transitions that a window matches, as ``end frame * lag count + lag index``."""
    window = config.window_ms // 10
    start_frames = np.arange(window)[:, None] - np.array(config.lags)
    is_matched = (start_frames >= 0) | config.reach_back
    if config.window_rule == "forward":
        is_matched &= start_frames + max(config.lags) < window
    return np.flatnonzero(is_matched).astype(np.uint32)


def _widen_tables(tables: list[np.ndarray]) -> list[np.ndarray]:
    """Return `tables` with twice the columns, or as many as fit in `MAX_BYTES` with a copy."""
    width = tables[0].shape[1]
    max_width = MAX_BYTES // (8 * sum(map(len, tables)))
    if width >= max_width:
        raise PatternLimitError(
            f"UDLA has found {width:,} patterns, as many as fit in {MAX_BYTES >> 20} MB: lower "
            "the threshold, or use fewer codes, fewer lags or a shorter stream"
        )
    new_width = math.ceil(min(max(2 * width, 1), max_width) / _BLOCK) * _BLOCK
    new_tables = [simd.allocate_aligned(len(table), new_width) for table in tables]
    for new_table, table in zip(new_tables, tables, strict=True):
        new_table[:, :width] = table
    return new_tables


@njit(cache=True)
def _index_transitions(codes: np.ndarray, lags: np.ndarray, code_count: int) -> tuple:
    """Return `Patterns.rows`, `Patterns.origins`, and the row for each frame and lag, flattened."""
    rows = np.zeros((len(lags), code_count, code_count), np.int32)
    origins = np.zeros(min(rows.size, len(codes) * len(lags)) + 1, np.uint32)
    row_by_frame = np.zeros((len(codes), len(lags)), np.uint32)
    last_row = 0
    for k, lag in enumerate(lags):
        for t, (first, second) in enumerate(zip(codes, codes[lag:]), lag):  # noqa: B905
            if rows[k, first, second] == 0:
                last_row += 1
                rows[k, first, second] = last_row
                origins[last_row] = k * code_count + first
            row_by_frame[t, k] = rows[k, first, second]
    return rows, origins[: last_row + 1], row_by_frame.ravel()


@simd.compile_kernel
def _match_windows(
    row_by_frame: Any, origins: Any, rule: Any, state: Any, window_index: int, pattern_count: int
) -> tuple[int, int]:
    """Learn from `window_index` on, until the end or a full table; return both counters."""
    offsets, stride, threshold = rule
    (counts, totals, inverse_totals), activations, winners = state
    capacity = len(activations)
    while window_index < len(winners) and pattern_count < capacity:
        window = row_by_frame[window_index * stride :]
        for start in range(0, pattern_count, _BLOCK):
            sums = simd.broadcast_scalar(0, _BLOCK)
            for offset in offsets:  # Eqs. 2 and 3, without their constant factor
                row = window[offset]
                weights = load_block(inverse_totals, origins[row] * capacity + start, _BLOCK)
                sums = sums + load_block(counts, row * capacity + start, _BLOCK) * weights
            simd.store_vector(activations, start, sums)

        maximum = threshold
        for pattern in range(pattern_count):
            maximum = max(maximum, activations[pattern])
        winner, winning_sum = pattern_count, threshold
        for pattern in range(pattern_count):
            if activations[pattern] > 0.999 * maximum:  # single precision cannot rank these
                exact_sum = 0.0
                for offset in offsets:
                    total = np.float64(totals[origins[window[offset]], pattern])
                    exact_sum += counts[window[offset], pattern] / max(total, 1)
                if exact_sum > winning_sum + 1e-9:  # the older pattern wins a tie
                    winner, winning_sum = pattern, exact_sum
        if winner == pattern_count:
            pattern_count += 1

        column = np.uint64(winner)
        for offset in offsets:  # Eq. 1
            row, origin = window[offset], origins[window[offset]]
            if row:  # otherwise the transition would start before the stream
                counts[row, column] += np.float32(1)
                totals[origin, column] += np.float32(1)
                inverse_totals[origin, column] = np.float32(1) / totals[origin, column]
        winners[window_index] = winner
        window_index += 1
    return window_index, pattern_count


@njit(cache=True, error_model="numpy", fastmath={"reassoc"})
def _compute_activations(
    codes: Any, lags: Any, tables: Any, is_forward: bool, penalize_unseen: bool
) -> np.ndarray:
    """Eqs. 4 and 5. A code that the stream never held makes unseen transitions."""
    rows, origins, counts, totals = tables
    pattern_count, code_count = counts.shape[1], rows.shape[1]
    activations = np.zeros((len(codes), pattern_count))
    probabilities = np.empty(pattern_count)
    for t in range(len(codes) - lags.max() if is_forward else len(codes)):
        frame, lag_count = activations[t], 0
        for k, lag in enumerate(lags):
            start = t if is_forward else t - lag
            if start < 0:
                continue
            first, second = codes[start], codes[start + lag]
            row = rows[k, first, second] if max(first, second) < code_count else 0
            total, origin = 0.0, origins[row]
            for pattern in range(pattern_count if row else 0):
                denominator = max(np.float64(totals[origin, pattern]), 1)
                probabilities[pattern] = counts[row, pattern] / denominator
                total += probabilities[pattern]
            for pattern in range(pattern_count if total else 0):
                frame[pattern] += probabilities[pattern] * (1 / total)
            lag_count += total > 0 or penalize_unseen
        for pattern in range(pattern_count):
            frame[pattern] = (frame[pattern] - lag_count / pattern_count) / len(lags)
    return activations
