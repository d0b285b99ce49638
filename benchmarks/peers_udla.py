"""Time UDLA's learning from the gapped stream's codes, against NumPy."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from timing import Timing, measure_min_seconds

from wordcues.features.mfcc import STEP_MS
from wordcues.learners.udla import EXTENDED_LAGS, EXTENDED_WINDOW_MS, UDLA
from wordcues.settings.gaps import GapConfig
from wordcues.studies import gaps

_COLUMN_BLOCK = 32  # the number of patterns by which the tables grow


class DensePatterns(NamedTuple):
    """The pattern of each window (windows,), and the counts (lags * codes**2, patterns)."""

    winners: np.ndarray
    counts: np.ndarray


def learn_with_numpy(codes: np.ndarray, config: GapConfig) -> DensePatterns:
    """Run UDLA with `config` on `codes` (frames,), vectorized over each window."""
    code_count = config.codebook_size
    lags = np.array(config.lags)
    window_frames = config.window_ms // STEP_MS
    step_frames = config.step_ms // STEP_MS
    frame_indices = np.arange(len(codes))[:, None]
    origins = np.arange(len(lags)) * code_count + codes[frame_indices - lags]
    transitions = (origins * code_count + codes[:, None]).ravel()
    origins = origins.ravel()
    # The transitions that start inside a window, relative to its first one.
    window_offsets = np.flatnonzero(frame_indices[:window_frames] >= lags)
    counts = np.zeros((len(lags) * code_count**2, _COLUMN_BLOCK))
    totals = np.zeros((len(lags) * code_count, _COLUMN_BLOCK))
    threshold = config.threshold * len(lags) * window_frames + 1e-9
    winners = []
    pattern_count = 0
    for start in range(0, len(codes) - window_frames + 1, step_frames):
        indices = window_offsets + start * len(lags)
        window_transitions = transitions[indices]
        window_origins = origins[indices]
        denominators = np.maximum(totals.take(window_origins, axis=0), 1)
        activations = (counts.take(window_transitions, axis=0) / denominators).sum(axis=0)
        winner = int(activations.round(9).argmax())
        if activations[winner] <= threshold:
            winner = pattern_count
            pattern_count += 1
            if pattern_count > counts.shape[1]:
                counts = np.pad(counts, [(0, 0), (0, _COLUMN_BLOCK)])
                totals = np.pad(totals, [(0, 0), (0, _COLUMN_BLOCK)])
        np.add.at(counts[:, winner], window_transitions, 1.0)
        np.add.at(totals[:, winner], window_origins, 1.0)
        winners.append(winner)
    return DensePatterns(np.array(winners), counts[:, :pattern_count])


def learn_with_wordcues(codes: np.ndarray, config: GapConfig) -> np.ndarray:
    """Run UDLA with `config` on `codes` (frames,), and return each window's pattern."""
    return UDLA.from_config(config).fit(codes).learned.winners


def run_benchmark(scale: float) -> Iterator[Timing]:
    """Time learning from `scale` times ten minutes, with each set of lags."""
    baseline = GapConfig(minutes=10 * scale)
    extended = baseline.replace_fields(lags=EXTENDED_LAGS, window_ms=EXTENDED_WINDOW_MS)
    codes, _ = gaps.create_listener(baseline, "gapped", seed=0).codes
    for case, config in [("baseline lags", baseline), ("extended lags", extended)]:
        run_wordcues = partial(learn_with_wordcues, codes, config)
        run_numpy = partial(learn_with_numpy, codes, config)
        np.testing.assert_array_equal(run_wordcues(), run_numpy().winners)
        wordcues_s = measure_min_seconds(run_wordcues)
        yield Timing("numpy", case, wordcues_s, measure_min_seconds(run_numpy))
