"""From sound to 13 coefficients every 10 ms (see the chapter ``acoustic_events``).

The method is that of the authors' 2015 code: no pre-emphasis, a Hamming window, 26 mel filters of
unit area, log10, an unnormalised cosine transform, and the log10 energy of the frame.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Literal

import numpy as np
import scipy.fft
from numba import njit

from wordcues.core import simd
from wordcues.core.config import Config, chosen, stated
from wordcues.core.simd import VECTOR_WIDTH, load_vector
from wordcues.synthesis.phones import SAMPLE_RATE, SAMPLES_PER_MS

WINDOW_MS, STEP_MS = 25, 10
FILTER_COUNT, CEPSTRUM_COUNT = 26, 12
_WINDOW_SAMPLES, _STEP_SAMPLES = WINDOW_MS * SAMPLES_PER_MS, STEP_MS * SAMPLES_PER_MS
_ENERGY_COLUMNS = 28  # the filters in whole groups of 4; the last two hold the frame's energy
_MAX_JITTER_SAMPLES = 8
_BATCH_SAMPLES = 2**16  # few enough to stay in the processor's cache
_HAMMING_WINDOW = np.hamming(_WINDOW_SAMPLES).astype(np.float32)
_DCT_MATRIX = scipy.fft.dct(np.eye(FILTER_COUNT, dtype=np.float32))[:, 1 : CEPSTRUM_COUNT + 1] / 2


class FeatureConfig(Config):
    """The parameters of the MFCC analysis and of the codebook."""

    frames: Literal["free", "locked"] = chosen(
        "free",
        "No ear has a clock that keeps step with the speaker. So each 10 ms step is up to 0.5 ms "
        "longer or shorter, and a probe starts anywhere in a frame.",
    )
    noise_floor: float = chosen(
        1e-5, "SD of the noise under all sound, as in the authors' 2015 code.", ge=1e-7, le=0.1
    )
    padding_ms: int = chosen(25, "One window of silence round a probe, likewise.", ge=0, le=500)
    codebook_size: int = stated(64, "The number of acoustic events.", ge=2, le=512)
    codebook_frames: int = stated(10_000, "Random frames that k-means sees.", ge=512, le=10**6)


def compute_mfccs(
    pieces: Iterable[np.ndarray],
    config: FeatureConfig,
    rng: np.random.Generator,
    *,
    padding_ms: int | None = None,
) -> np.ndarray:
    """Return shape (frames, 13): c1 to c12, then the energy of the sound scaled to a peak of 1.

    Unless ``config.frames`` is "locked", the frames' offset from the 10 ms grid is a random walk
    within ±5 ms, with a random start and steps of at most 0.5 ms.

    Args:
        pieces: Consecutive pieces of one 16 kHz sound whose peak is of the order of 1.
        config: The frame timing, the noise floor and the padding.
        rng: The generator of the noise floor and of the frames' offsets.
        padding_ms: The silence added at both ends, if not ``config.padding_ms``.
    """
    padding_ms = config.padding_ms if padding_ms is None else padding_ms
    padding = np.zeros(padding_ms * SAMPLES_PER_MS, np.float32)
    offset = max_jitter = lead_samples = 0
    if config.frames == "free":
        offset = int(rng.integers(_STEP_SAMPLES))
        max_jitter = _MAX_JITTER_SAMPLES
        lead_samples = _STEP_SAMPLES // 2  # lets the first frame start early
    remainder = np.zeros(lead_samples, np.float32)
    noisy_count = 0  # the samples of `remainder` that already have noise
    peak = config.noise_floor
    batch_energies = [np.empty((0, _ENERGY_COLUMNS), np.float32)]
    for batch in _generate_batches(chain([padding], pieces, [padding])):
        sound = np.concatenate([remainder, *batch], dtype=np.float32)
        new_samples = sound[noisy_count:]
        peak = max(peak, np.abs(new_samples).max(initial=0))
        bits = rng.bit_generator.random_raw(len(new_samples) // 4 + 1).view(np.int16)
        _add_noise(new_samples, bits, np.float32(config.noise_floor * 3**0.5 / 2**15))
        jitters = rng.integers(-max_jitter, max_jitter + 1, len(sound) // _STEP_SAMPLES + 1)
        frames, frame_energies, offset = _extract_frames(sound, _HAMMING_WINDOW, offset, jitters)
        if len(frames):
            spectra = scipy.fft.rfft(frames, overwrite_x=True).view(np.float32)
            energies = np.empty((len(frames), _ENERGY_COLUMNS), np.float32)
            _apply_filters(spectra, *_group_filters(), energies)
            energies[:, FILTER_COUNT:] = frame_energies[:, None]
            batch_energies.append(energies)
        remainder = sound[len(frames) * _STEP_SAMPLES :]
        noisy_count = len(remainder)
    logs = np.log(np.concatenate(batch_energies)) * np.float32(1 / np.log(10))  # log10 is slower
    mfccs = np.column_stack([logs[:, :FILTER_COUNT] @ _DCT_MATRIX, logs[:, -1]])
    mfccs[:, -1] -= 2 * np.log10(peak)  # the scale of a sound affects only its energy
    return mfccs


def count_frames(minutes: float) -> int:
    """Return the number of frames in `minutes` of sound."""
    return round(minutes * 60_000 / STEP_MS)


def compute_frame_times_ms(indices: np.ndarray, *, padding_ms: int = WINDOW_MS) -> np.ndarray:
    """Return the centres of the frames at `indices`, from the end of the initial `padding_ms`."""
    return indices * STEP_MS + WINDOW_MS / 2 - padding_ms


def create_mel_filters() -> np.ndarray:
    """Return triangular filters of unit area, equally spaced on HTK's mel scale: (26, bins)."""
    edges_hz = np.geomspace(700, 700 + SAMPLE_RATE / 2, FILTER_COUNT + 2) - 700
    bins_hz = scipy.fft.rfftfreq(_WINDOW_SAMPLES, 1 / SAMPLE_RATE)
    triangles = [np.interp(bins_hz, edges_hz[i : i + 3], [0, 1, 0]) for i in range(FILTER_COUNT)]
    filters = np.array(triangles, np.float32)
    return filters / filters.sum(axis=1, keepdims=True)


@cache
def _group_filters() -> tuple[np.ndarray, np.ndarray]:
    """Return the mel filters as (groups, 4, 2 * bins), and each group's range of nonzero columns.

    Each weight is repeated for its bin's real and imaginary parts. Each range is whole vectors.
    """
    weights = np.pad(create_mel_filters().repeat(2, axis=1), [(0, -FILTER_COUNT % 4), (0, 0)])
    groups = weights.reshape(-1, 4, weights.shape[1])
    ranges = []
    for group in groups:
        columns = np.flatnonzero(group.any(axis=0))
        length = (np.ptp(columns) // VECTOR_WIDTH + 1) * VECTOR_WIDTH
        start = min(columns[0], weights.shape[1] - length)
        ranges.append((start, start + length))
    return groups, np.array(ranges)


def _generate_batches(pieces: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Regroup `pieces` into lists of `_BATCH_SAMPLES` samples, followed by the remainder."""
    batch: list[np.ndarray] = []
    capacity = _BATCH_SAMPLES
    for piece in pieces:
        while len(piece) >= capacity:
            yield [*batch, piece[:capacity]]
            piece = piece[capacity:]
            batch, capacity = [], _BATCH_SAMPLES
        batch.append(piece)
        capacity -= len(piece)
    yield batch


@njit(cache=True)
def _add_noise(sound: np.ndarray, bits: np.ndarray, scale: np.float32) -> None:
    """Add `scale` times the int16 `bits` to `sound`, in place."""
    for index in range(len(sound)):
        sound[index] += np.float32(bits[index]) * scale


@njit(cache=True, fastmath=True)
def _extract_frames(
    sound: np.ndarray, window: np.ndarray, offset: int, jitters: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the frames of `sound` times `window`, their energies, and the next `offset`."""
    frames = np.empty((len(jitters), _WINDOW_SAMPLES), np.float32)
    energies = np.empty(len(jitters), np.float32)
    count = 0
    while count * _STEP_SAMPLES + offset + _WINDOW_SAMPLES <= len(sound):
        samples, frame = sound[count * _STEP_SAMPLES + offset :], frames[count]
        energy = np.float32(0)
        for n in range(_WINDOW_SAMPLES):
            frame[n] = samples[n] * window[n]
            energy += samples[n] * samples[n]
        energies[count] = energy
        offset += jitters[count]
        offset = min(max(offset, -1 - offset), 2 * _STEP_SAMPLES - 1 - offset)  # reflecting bounds
        count += 1
    return frames[:count], energies[:count], offset


@simd.compile_kernel
def _apply_filters(
    spectra: np.ndarray, groups: np.ndarray, ranges: np.ndarray, energies: np.ndarray
) -> None:
    """Set `energies` to ``spectra**2`` times the filters, as `_group_filters` returns them."""
    for frame in range(len(spectra)):
        for index in range(len(groups)):
            filters = groups[index]
            first = second = third = fourth = simd.broadcast_scalar(0, VECTOR_WIDTH)
            for column in range(ranges[index, 0], ranges[index, 1], VECTOR_WIDTH):
                amplitude = load_vector(spectra[frame], column)
                power = amplitude * amplitude
                first = first + power * load_vector(filters[0], column)
                second = second + power * load_vector(filters[1], column)
                third = third + power * load_vector(filters[2], column)
                fourth = fourth + power * load_vector(filters[3], column)
            sums = simd.sum_four_vectors((first, second, third, fourth))
            simd.store_vector(energies[frame], 4 * index, sums)
