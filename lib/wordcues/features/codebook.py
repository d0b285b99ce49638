"""Vector quantization of MFCC frames into acoustic events (see the chapter ``acoustic_events``)."""

import zlib
from os import PathLike
from typing import Any, Self

import numpy as np

from wordcues.core import simd
from wordcues.core.config import Estimator, SeedConfig, save_model
from wordcues.core.rng import create_rng
from wordcues.core.simd import VECTOR_WIDTH, broadcast_scalar, load_vector, store_vector
from wordcues.errors import InputError
from wordcues.features.mfcc import FeatureConfig, compute_mfccs
from wordcues.features.sound import Sound, read_sound
from wordcues.synthesis.phones import SAMPLE_RATE

_BLOCK = 64  # frames that are compared with a centre at once
_MAX_ITERATIONS, _TOLERANCE = 300, 1e-4  # as in scikit-learn, which the tests compare this with


class Codebook(Estimator):
    """Encodes sound as one of `size` codes every 10 ms, as in Räsänen and Rasilo.

    A sound is a file's path, or an array (samples,) at 16 kHz; `read_sound` converts other rates.

    Args:
        size: The number of codes, from 2 to 512.
        seed: For the noise floor, the frames' jitter and the initial centres.
        **settings: ``noise_floor``, ``padding_ms``, ``frames`` or ``codebook_frames``.

    >>> from wordcues import synthesize
    >>> np.unique(Codebook(size=8).fit_transform(synthesize("pu-li-ki be-ra-ga " * 10)))
    array([0, 1, 2, 3, 4, 5, 6, 7], dtype=int32)
    """

    def __init__(self, size: int = 64, *, seed: int = 0, **settings: Any) -> None:
        if "codebook_size" in settings:
            raise InputError(f"Codebook calls this size: give size={settings['codebook_size']}")
        config = FeatureConfig(codebook_size=size, **settings)
        self.seed = SeedConfig(seed=seed).seed
        self.config = config
        self.centres: np.ndarray | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name. `deep` has no effect."""
        settings = dict(self.config)
        return {"size": settings.pop("codebook_size"), "seed": self.seed, **settings}

    def frames(self, sound: Sound) -> np.ndarray:
        """Return the MFCCs (frames, 13) of `sound`. The same sound and seed give the same ones."""
        samples = read_sound(sound)
        rng = create_rng(self.seed, "ear", zlib.crc32(samples[:SAMPLE_RATE].tobytes()))
        return compute_mfccs([samples], self.config, rng)

    def fit(self, sound: Sound, y: None = None) -> Self:
        """Set ``centres`` (size, 13) by k-means on `sound`, and return the codebook.

        `y` is not used; scikit-learn passes it.

        Raises:
            InputError: If `sound` cannot be read, or has fewer frames than `size`.
        """
        rng = create_rng(self.seed, "codebook")
        self.centres = fit_centres(self.frames(sound), self.config, rng)
        return self

    def transform(self, sound: Sound) -> np.ndarray:
        """Return the codes (frames,) of `sound`. Raises `InputError` before `fit`."""
        centres = self._get_centres()
        return quantize_frames(self.frames(sound), centres)

    def fit_transform(self, sound: Sound, y: None = None) -> np.ndarray:
        """Return ``fit(sound).transform(sound)``, with one analysis of `sound`. `y` is not used."""
        frames = self.frames(sound)
        self.centres = fit_centres(frames, self.config, create_rng(self.seed, "codebook"))
        return quantize_frames(frames, self.centres)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted codebook to the NPZ file `path`, which `load` reads.

        Raises:
            InputError: If the codebook is not fitted, or `path` cannot be written.
        """
        settings = Codebook.get_params(self)
        save_model(path, {"kind": "Codebook", "settings": settings}, self._get_centres())

    def _get_centres(self) -> np.ndarray:
        if self.centres is None:
            raise InputError("this Codebook is not fitted; call fit first")
        return self.centres


def fit_centres(frames: np.ndarray, config: FeatureConfig, rng: np.random.Generator) -> np.ndarray:
    """Return the k-means centres (codebook_size, features) of a random sample of `frames`."""
    size = config.codebook_size
    if len(frames) < size:
        raise InputError(f"{len(frames)} frames are too few for {size} codes")
    sample = frames[rng.permutation(len(frames))[: config.codebook_frames]]
    return run_k_means(sample, sample[:size])


def run_k_means(frames: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return `centres` after Lloyd's algorithm has converged on `frames` (frames, features)."""
    feature_count = frames.shape[1]
    origin = frames.mean(axis=0)  # single precision is finest near zero
    rows = simd.allocate_aligned(len(frames), feature_count + 1)
    rows[:, :feature_count], rows[:, -1] = frames - origin, 1  # the last column counts the frames
    blocks = _transpose_blocks(frames - origin)
    centres = (centres - origin).astype(np.float32)
    tolerance = _TOLERANCE * frames.var(axis=0).mean()
    for _ in range(_MAX_ITERATIONS):
        sums = simd.allocate_aligned(len(centres), rows.shape[1])
        _sum_by_code(rows, _assign_codes(blocks, centres), sums)
        counts, previous = sums[:, -1:], centres
        centres = np.where(counts > 0, sums[:, :feature_count] / counts.clip(1), previous)
        if np.square(centres - previous).sum() <= tolerance:
            break
    return centres + origin


def quantize_frames(frames: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of `centres` for each of `frames`."""
    origin = centres.mean(axis=0)
    codes = _assign_codes(_transpose_blocks(frames - origin), (centres - origin).astype(np.float32))
    return codes[: len(frames)].astype(np.int32)


def _transpose_blocks(frames: np.ndarray) -> np.ndarray:
    """Return `frames` as (blocks, features, `_BLOCK`), padded with zeros."""
    padded = np.pad(frames, [(0, -len(frames) % _BLOCK), (0, 0)])
    blocks = simd.allocate_aligned(len(padded) // _BLOCK, frames.shape[1], _BLOCK)
    blocks[:] = padded.reshape(len(blocks), _BLOCK, frames.shape[1]).transpose(0, 2, 1)
    return blocks


def _assign_codes(blocks: np.ndarray, centres: np.ndarray) -> np.ndarray:
    codes = simd.allocate_aligned(len(blocks) * _BLOCK)
    _find_nearest(blocks, np.ascontiguousarray(-2 * centres), np.square(centres).sum(axis=1), codes)
    return codes


@simd.compile_kernel
def _find_nearest(blocks: Any, coefficients: Any, squared_norms: Any, codes: Any) -> None:
    """Set `codes` to the centre c with the least c·c - 2 c·x, for each frame x."""
    feature_count = blocks.shape[1]
    for block in range(len(blocks)):
        minimum, code = broadcast_scalar(np.inf, _BLOCK), broadcast_scalar(0, _BLOCK)
        for centre in range(len(coefficients)):
            distance = broadcast_scalar(squared_norms[centre], _BLOCK)
            for feature in range(feature_count):
                values = simd.load_block(blocks, (block * feature_count + feature) * _BLOCK, _BLOCK)
                distance = distance + coefficients[centre, feature] * values
            minimum, code = min(distance, minimum), max(code, (distance < minimum) * centre)
        store_vector(codes, block * _BLOCK, code)


@simd.compile_kernel
def _sum_by_code(rows: np.ndarray, codes: np.ndarray, sums: np.ndarray) -> None:
    width = rows.shape[1]
    for row in range(len(rows)):
        for column in range(0, width, VECTOR_WIDTH):
            start = int(codes[row]) * width + column
            values = load_vector(rows, row * width + column)
            store_vector(sums, start, load_vector(sums, start) + values)
