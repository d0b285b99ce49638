"""Retention & Recognition (Alhama & Zuidema 2017): segments are retained, and then recognized.

The rules are those of Alhama's own program, in which a segment may span a pause.
"""

from typing import ClassVar, Self

import numpy as np
from numba import njit

from wordcues.core.config import chosen, stated
from wordcues.core.rng import parse_rng
from wordcues.learners import syllables

_BASE = syllables.MAX_DISTINCT_SYMBOLS + 2  # a segment's key has one digit for each syllable


class RetentionRecognition(syllables.SyllableModel):
    """Every string of up to `longest` syllables is a segment, whose count may rise by 1.

    It is recognized with probability ``(1 - B**count) * D**types``, where ``types`` is the number
    of segments in memory. Otherwise it is retained with probability ``A**length * C``, or
    ``A**length`` if it follows a pause. The defaults are those of the program's example.
    """

    parameter_grid: ClassVar[dict[str, list]] = {
        "retention": [0.1, 0.5, 0.9],
        "miss": [0.3, 0.9],
        "no_pause": [0.1, 0.3, 1],
        "interference": [0.85, 0.99],
    }
    retention: float = chosen(0.5, "A: the probability of retaining one syllable.", ge=0, le=1)
    miss: float = chosen(0.6, "B: the probability that one count fails to match.", ge=0, le=1)
    no_pause: float = chosen(0.3, "C: scales retention where no pause precedes.", ge=0, le=1)
    interference: float = chosen(0.85, "D: scales recognition for each stored type.", ge=0, le=1)
    longest: int = stated(4, "The most syllables in a segment.", ge=1, le=5)

    def fit(self, stream: syllables.Stream, rng: np.random.Generator | int = 0) -> Self:
        """Count the segments of `stream` that are recognized or retained, as `rng` decides."""
        indices, symbols = syllables.parse_stream(stream).encoding
        is_silence = symbols == syllables.SILENCE_INDEX
        scales = np.where(np.roll(is_silence, 1), 1, self.no_pause)[~is_silence]
        draws = parse_rng(rng).random((len(scales), self.longest, 2))
        keys, counts = _count_segments(
            symbols[~is_silence], scales, draws, self.retention, self.miss, self.interference
        )
        self._learned = indices, dict(zip(keys, counts, strict=True))
        return self

    def score(self, item: syllables.Symbols) -> float:
        """Return ``log(1 + count)``, on which a logistic choice is close to the authors' ratio."""
        indices, counts = self.learned
        key = 0
        for name in syllables.parse_item(item):
            key = key * _BASE + indices.get(name, len(indices)) + 1
        return float(np.log1p(counts.get(key, 0)))


@njit(cache=True)
def _count_segments(
    symbols: np.ndarray,
    scales: np.ndarray,
    draws: np.ndarray,
    retention: float,
    miss: float,
    interference: float,
) -> tuple[list[int], list[int]]:
    """Return each stored segment's key and count. `draws` is (steps, longest, 2) uniform."""
    counts: dict[int, int] = {}
    capacity = 1.0  # interference ** len(counts)
    for start in range(len(symbols)):
        key, retention_probability = 0, scales[start]
        for offset in range(min(draws.shape[1], len(symbols) - start)):
            key = key * _BASE + symbols[start + offset] + 1
            retention_probability *= retention
            is_retained = draws[start, offset, 1] < retention_probability
            if key in counts:
                if is_retained or draws[start, offset, 0] < (1 - miss ** counts[key]) * capacity:
                    counts[key] += 1
            elif is_retained:
                counts[key] = 1
                capacity *= interference
    return list(counts.keys()), list(counts.values())
