import librosa
import numpy as np

from tests.notebook_references import load_chapter_code
from wordcues.features.mfcc import FeatureConfig, compute_mfccs, create_mel_filters


def compute_frames(pieces, *, padding_ms=0, frames="locked", seed=0):
    config = FeatureConfig(noise_floor=1e-7, padding_ms=padding_ms, frames=frames)
    return compute_mfccs(pieces, config, np.random.default_rng(seed))


def measure_frame_offsets(seed, duration_s):
    """Return the offset in samples of each free frame from the locked frame of the same index.

    The sound's log10 energy rises by 8 in each period, so a frame's energy encodes its start.
    """
    period = 2**14
    sample_indices = np.arange(duration_s * 16_000)
    sound = (1e-4 ** (1 - sample_indices % period / period)).astype(np.float32)
    locked_energies = compute_frames([sound], frames="locked", seed=seed)[:, -1]
    free_energies = compute_frames([sound], frames="free", seed=seed)[:, -1]
    frame_count = min(len(locked_energies), len(free_energies)) - 1
    offsets = (free_energies[:frame_count] - locked_energies[:frame_count]) / (8 / period)
    phases = np.arange(frame_count) * 160 % period
    return offsets[(phases > 4000) & (phases < period - 600)]


def test_mfccs_match_the_reference_implementation():
    sound = 0.1 * np.convolve(np.random.default_rng(1).normal(size=1200), [1, 0.9, 0.3], "same")
    normalized = sound / np.abs(sound).max()
    chapter = load_chapter_code("acoustic_events")
    expected = [
        chapter.compute_plain_mfcc(normalized[start : start + 400]) for start in range(0, 801, 160)
    ]
    np.testing.assert_allclose(compute_frames([sound]), expected, atol=2e-4)


def test_split_input_gives_the_same_mfccs_and_is_not_modified():
    sound = np.random.default_rng(1).uniform(-1, 1, 200_000).astype(np.float32)
    original = sound.copy()
    mfccs = compute_frames(np.split(sound, [3, 500, 70_001, 70_002]), padding_ms=25)
    expected = compute_frames([sound], padding_ms=25)
    np.testing.assert_allclose(mfccs[3:-3], expected[3:-3], atol=1e-3)
    assert len(mfccs) == (200_000 + 800 - 400) // 160 + 1
    np.testing.assert_array_equal(sound, original)


def test_mel_filters_match_librosa():
    expected = librosa.filters.mel(sr=16_000, n_fft=400, n_mels=26, htk=True, norm=1)
    np.testing.assert_allclose(create_mel_filters(), expected, atol=1e-6)


def test_free_frame_offsets_are_a_random_walk_that_covers_half_a_step_each_way():
    offsets = measure_frame_offsets(seed=0, duration_s=180)
    assert offsets.min() > -81
    assert offsets.max() < 80
    counts, _ = np.histogram(offsets, bins=4, range=(-80, 80))
    assert counts.min() > len(offsets) / 8
    assert np.quantile(np.abs(np.diff(offsets)), 0.95) < 8.5
    initial_offsets = [measure_frame_offsets(seed, duration_s=1)[0] for seed in range(80)]
    initial_counts, _ = np.histogram(initial_offsets, bins=4, range=(-80, 80))
    assert initial_counts.min() > 8
