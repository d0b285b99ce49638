import numpy as np
import pytest
from scipy.signal import find_peaks

from tests.notebook_references import load_chapter_code
from wordcues.synthesis.articulation import plan_key_frames
from wordcues.synthesis.phones import AREAS_CM2, PHONES, SAMPLE_RATE, SECTION_CM
from wordcues.synthesis.tract import Tissue, compute_glottal_pulse, render_segments
from wordcues.synthesis.voice import Voice

CHAPTER = load_chapter_code("synthesizer")
RIGID_TISSUE = Tissue(friction=0.003, glottis_cm2=0, wall_cm2=0)
SOUND_SPEED_CM_PER_S = 35_000


def measure_resonances_hz(areas_cm2):
    response = CHAPTER.compute_impulse_response(areas_cm2, RIGID_TISSUE)
    spectrum = np.abs(np.fft.rfft(response, SAMPLE_RATE))  # one bin per Hz
    peaks_hz, _ = find_peaks(np.log(spectrum), prominence=0.5)
    return peaks_hz


def render_sound(key_frames, durations_ms, pitch_hz, tissue):
    pulse = compute_glottal_pulse(pitch_hz, 0.6, 4000.0)
    rng = np.random.default_rng(0)
    segments = render_segments(
        key_frames, durations_ms, pulse=pulse, pitch_hz=pitch_hz, rng=rng, tissue=tissue
    )
    return np.concatenate(list(segments))


@pytest.mark.parametrize("section_count", [16, 19, 23])
def test_uniform_tube_resonates_at_the_quarter_wave_frequencies(section_count):
    area_cm2 = 0.2
    end_correction_cm = 8 / (3 * np.pi) * np.sqrt(area_cm2 / np.pi)
    length_cm = section_count * SECTION_CM + end_correction_cm
    expected_hz = np.array([1, 3, 5, 7]) * SOUND_SPEED_CM_PER_S / (4 * length_cm)
    resonances_hz = measure_resonances_hz(np.full(section_count, area_cm2))
    np.testing.assert_allclose(resonances_hz[:4], expected_hz, rtol=0.005)


def test_two_tubes_resonate_where_their_impedances_cancel():
    back_cm2, front_cm2 = 0.1, 0.8
    frequencies_hz = np.arange(100, 3000)
    wavenumbers = 2 * np.pi * frequencies_hz / SOUND_SPEED_CM_PER_S
    back_phase = wavenumbers * 8 * SECTION_CM
    front_phase = wavenumbers * (8 * SECTION_CM + 0.43)  # with the end correction
    back_term = back_cm2 * np.sin(back_phase) * np.sin(front_phase)
    front_term = front_cm2 * np.cos(back_phase) * np.cos(front_phase)
    expected_hz = frequencies_hz[np.flatnonzero(np.diff(np.sign(back_term - front_term)))]
    resonances_hz = measure_resonances_hz(np.repeat([back_cm2, front_cm2], 8))
    np.testing.assert_allclose(resonances_hz[: len(expected_hz)], expected_hz, rtol=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_impulse_response_of_a_random_shape_decays(seed):
    areas_cm2 = np.exp(np.random.default_rng(seed).uniform(-5, 3, 16))
    response = CHAPTER.compute_impulse_response(areas_cm2, Tissue())
    assert np.abs(response[-200:]).max() < 1e-3 * np.abs(response).max()


def test_closed_lips_attenuate_the_output_by_20_db():
    open_areas_cm2 = np.array(AREAS_CM2["a"])
    closed_areas_cm2 = np.append(open_areas_cm2[:-1], 0)
    open_response = CHAPTER.compute_impulse_response(open_areas_cm2, Tissue())
    closed_response = CHAPTER.compute_impulse_response(closed_areas_cm2, Tissue())
    assert np.sum(closed_response**2) < 0.01 * np.sum(open_response**2)


def test_output_is_independent_of_the_segment_durations():
    key_frames = plan_key_frames(["man", "sti", "ra"], Voice())
    unsegmented = render_sound(key_frames, [696], 120.0, Tissue())
    segmented = render_sound(key_frames, [100, 1, 333, 262], 120.0, Tissue())
    np.testing.assert_allclose(unsegmented, segmented, atol=5e-6)


@pytest.mark.parametrize("seed", range(4))
def test_simd_rendering_matches_the_reference_implementation(seed):
    rng = np.random.default_rng(seed)
    tissue = Tissue(friction=0.005 if seed % 2 else 0.014)
    syllables = ["".join(rng.choice(PHONES, 2)) + vowel for vowel in "aiuai"]
    key_frames = plan_key_frames([*syllables, "mo"], Voice())
    sound = render_sound(key_frames, [29] * 48, 125.0, tissue)
    # Reconstruct the excitation. At 125 Hz, the pulse advances by 32 of its 4096 points per sample.
    bits = np.random.default_rng(0).bit_generator.random_raw(29 * 48 * 8).view(np.uint32)
    noise = (bits >> 8) / 2**23 - 1
    pulse = compute_glottal_pulse(125.0, 0.6, 4000.0)
    pulse_train = pulse[np.arange(len(bits)) * 32 % 4096]
    expected = list(CHAPTER.render_plain_tract(key_frames, pulse_train, noise, tissue))
    # The library uses single precision. The default noise floor of the MFCC analysis is 1e-5.
    np.testing.assert_allclose(sound, expected, atol=5e-6)
