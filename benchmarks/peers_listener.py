"""Time one whole listener of the gap experiment, against a pipeline of well-known libraries.

Both synthesize two streams and the probes, analyse them, fit a codebook to each stream, run UDLA,
score every probe and make the forced choices. The pipeline is MBROLA, librosa, scikit-learn and
NumPy. It omits the noise floor and the free frames. Both synthesize the probes only once.
"""

import itertools
import os
import subprocess
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from unittest.mock import patch

import librosa
import numpy as np
from peers_udla import learn_with_numpy
from sklearn.cluster import KMeans
from timing import Timing, measure_min_seconds

from wordcues.experiment.choice import simulate_choices
from wordcues.experiment.loop import evaluate_learner
from wordcues.learners.udla import UDLA
from wordcues.settings.gaps import GapConfig
from wordcues.studies import gaps
from wordcues.synthesis import mbrola
from wordcues.synthesis.phones import SAMPLE_RATE, Item

MBROLA_CONFIG = GapConfig(voice="mbrola:it4")  # a voice at 16 kHz, so nothing is resampled
_PROBE_PAUSE_MS = 104
_FRAMES_PER_PROBE = 80  # 696 ms of speech and the pause
_SCORED_FRAME_COUNT = 75  # of each probe
_LEADING_FRAME_COUNT = 2  # the silence before the first probe
_LISTENER_NUMBERS = itertools.count()


def _synthesize_mfccs(words: list[tuple[Item, int]]) -> np.ndarray:
    """Return the MFCCs (frames, 13) of `words`, which are (word, ms of pause after it)."""
    command = ["mbrola", str(mbrola.locate_voice(MBROLA_CONFIG.voice)), "-", "-"]
    pho = mbrola.format_pho(words, MBROLA_CONFIG).encode()
    pcm = subprocess.run(command, input=pho, capture_output=True).stdout
    sound = np.frombuffer(pcm, np.int16) / np.float32(2**15)
    mfccs = librosa.feature.mfcc(
        y=sound,
        sr=SAMPLE_RATE,
        n_mfcc=13,
        n_fft=400,
        hop_length=160,
        n_mels=26,
        window="hamming",
        htk=True,
    )
    return np.ascontiguousarray(mfccs.T)


def _score_probes(counts: np.ndarray, probe_codes: np.ndarray, config: GapConfig) -> np.ndarray:
    """Eqs. 4 to 6: return the score of each row of `probe_codes` (probes, frames)."""
    code_count = config.codebook_size
    lags = np.array(config.lags)
    tables = counts.reshape(len(lags), code_count, code_count, -1)
    probabilities = tables / np.maximum(tables.sum(axis=2, keepdims=True), 1)
    origin_frames = np.arange(probe_codes.shape[1])[:, None] - lags
    # (probes, frames, lags, patterns)
    probe_probabilities = probabilities[
        np.arange(len(lags)), probe_codes[:, origin_frames], probe_codes[:, :, None]
    ]
    totals = probe_probabilities.sum(axis=-1, keepdims=True)
    pattern_count = probe_probabilities.shape[-1]
    normalized = probe_probabilities / np.maximum(totals, 1e-300) - (totals > 0) / pattern_count
    starts_inside_probe = (origin_frames >= 0)[..., None]
    return (normalized * starts_inside_probe).mean(axis=2).max(axis=(1, 2))


def run_pipeline_listener(config: GapConfig) -> None:
    """Run one listener with `config` on both streams, with the peer pipeline."""
    rng = np.random.default_rng(0)
    probe_frames = None
    for stream in gaps.STREAMS:
        script = gaps.create_listener(config, stream, seed=0).script
        types, items = script.items()
        if probe_frames is None:
            frames = _synthesize_mfccs([(item, _PROBE_PAUSE_MS) for item in items])
            end = _LEADING_FRAME_COUNT + _FRAMES_PER_PROBE * len(items)
            probe_frames = frames[_LEADING_FRAME_COUNT:end]
        frames = _synthesize_mfccs([(word, script.gap_ms) for word in script.utterances[0]])
        codebook = KMeans(config.codebook_size, init="random", n_init=1, random_state=0)
        codebook.fit(frames[rng.permutation(len(frames))[: config.codebook_frames]])
        counts = learn_with_numpy(codebook.predict(frames), config).counts
        probe_codes = codebook.predict(probe_frames).reshape(-1, _FRAMES_PER_PROBE)
        scores = _score_probes(counts, probe_codes[:, :_SCORED_FRAME_COUNT], config)
        simulate_choices(scores, types, trials=config.quartets, rng=rng)


def run_wordcues_listener(config: GapConfig) -> None:
    """Run an uncached listener with `config` on both streams, which writes its codes to disk."""
    number = next(_LISTENER_NUMBERS)
    for stream in gaps.STREAMS:
        listener = gaps.create_listener(config, stream, seed=0, number=number)
        evaluate_learner(listener, UDLA.from_config(config), trials=config.quartets)


def run_benchmark(scale: float) -> Iterator[Timing]:
    """Time a listener on `scale` times three minutes of each stream."""
    config = GapConfig(minutes=3 * scale)
    with TemporaryDirectory() as directory, patch.dict(os.environ, WORDCUES_CACHE=directory):
        run_wordcues_listener(config)  # warm-up
        run_pipeline_listener(config)
        wordcues_s = measure_min_seconds(lambda: run_wordcues_listener(config))
        pipeline_s = measure_min_seconds(lambda: run_pipeline_listener(config))
    yield Timing("pipeline", "both streams", wordcues_s, pipeline_s)
