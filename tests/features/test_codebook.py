"""Vector quantization, and the sound formats that `Codebook` and `read_sound` accept."""

import numpy as np
import pytest
import soundfile
import soxr
from sklearn.cluster import KMeans

from wordcues import Codebook, InputError, read_sound, synthesize
from wordcues.features.codebook import fit_centres, quantize_frames, run_k_means
from wordcues.features.mfcc import FeatureConfig

SOUND = synthesize("pu-li-ki be-ra-ga ta-fo-du " * 10)


def test_fit_centres_recovers_two_separated_clusters():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 9000)
    frames = (10 * labels[:, None] + rng.normal(size=(9000, 13))).astype(np.float32)
    centres = fit_centres(frames, FeatureConfig(codebook_size=2, codebook_frames=1000), rng)
    codes = quantize_frames(frames, centres)
    np.testing.assert_allclose(centres[codes, 0], 10 * labels, atol=0.3)


def test_fit_centres_rejects_fewer_frames_than_codes():
    with pytest.raises(InputError, match="10 frames are too few for 64"):
        fit_centres(np.zeros((10, 13)), FeatureConfig(codebook_size=64), np.random.default_rng(0))


def test_k_means_matches_scikit_learn():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(3000, 13))
    cluster_means = 3 * rng.normal(size=(30, 13))
    frames = (noise + cluster_means.repeat(100, axis=0) + 20).astype(np.float32)
    initial_centres = frames[rng.permutation(3000)[:20]]
    reference = KMeans(20, init=initial_centres, n_init=1).fit(frames)
    centres = run_k_means(frames, initial_centres)
    np.testing.assert_allclose(centres, reference.cluster_centers_, atol=0.01)
    np.testing.assert_array_equal(quantize_frames(frames, centres), reference.labels_)


def test_all_formats_of_a_sound_get_the_same_codes(tmp_path):
    codebook = Codebook(size=8, frames="locked", noise_floor=1e-3).fit(SOUND)
    soundfile.write(tmp_path / "sound.wav", SOUND, 16_000)
    sound_by_format = {
        "file": tmp_path / "sound.wav",
        "stereo": np.column_stack([SOUND, SOUND]),
        "int16": (SOUND * 9000).astype(np.int16),
        "list": list(SOUND),
        "48 kHz": read_sound(soxr.resample(SOUND, 16_000, 48_000), rate=48_000),
    }
    expected = codebook.transform(SOUND)
    np.testing.assert_array_equal(codebook.transform(SOUND), expected)
    for format_name, sound in sound_by_format.items():
        assert np.mean(codebook.transform(sound) == expected) > 0.95, format_name


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: Codebook(size=1), "greater than or equal to 2"),
        (lambda: Codebook(codebook_size=8), "give size=8"),
        (lambda: Codebook().transform(SOUND), "call fit first"),
        (lambda: Codebook().fit(SOUND[:1000]), "too few for 64 codes"),
        (lambda: Codebook().fit("pu-li-ki"), "no such file"),
        (lambda: Codebook().fit("missing.wav"), "no such file"),
        (lambda: Codebook().fit((SOUND, 16_000)), "without its rate"),
        (lambda: Codebook().fit([SOUND, SOUND[:9]]), "one array"),
        (lambda: Codebook().fit([SOUND, SOUND]), "numpy.concatenate"),
        (lambda: Codebook().fit(np.zeros(16_000)), "silent"),
        (lambda: read_sound(np.column_stack([SOUND, -0.99 * SOUND])), "channels cancel"),
        (lambda: read_sound("sound.wav", rate=44_100), "a file states its own"),
    ],
)
def test_invalid_call_raises_input_error(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call()
