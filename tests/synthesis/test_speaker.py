import numpy as np
import parselmouth
import pytest

from wordcues import InputError, synthesize
from wordcues.settings.gaps import CONFIGURATIONS
from wordcues.stimuli.experiments import PENA_LANGUAGE
from wordcues.synthesis.phones import CONSONANTS, PHONES, SAMPLE_RATE, VOWEL_FORMANTS
from wordcues.synthesis.speaker import generate_speech, synthesize_utterance
from wordcues.synthesis.voice import Voice

parametrize_voice = pytest.mark.parametrize("voice", CONFIGURATIONS.values(), ids=CONFIGURATIONS)


def synthesize_words(*words, voice, gap_ms=0):
    return synthesize_utterance(*words, voice=voice, gap_ms=gap_ms, rng=np.random.default_rng(0))


def synthesize_vcv(consonant, voice):
    """Return the samples of `consonant` between two /a/ vowels."""
    return synthesize_words(("a", consonant + "a"), voice=voice)


def measure_formants_hz(sound, time_ms):
    """Return Praat's estimates of F1 and F2 of `sound` at `time_ms`."""
    praat_sound = parselmouth.Sound(sound.astype(float), SAMPLE_RATE)
    track = praat_sound.to_formant_burg(maximum_formant=5000)
    return np.array([track.get_value_at_time(formant, time_ms / 1000) for formant in (1, 2)])


def measure_level_db(sound, start_ms, end_ms):
    segment = sound[round(16 * start_ms) : round(16 * end_ms)]
    return 10 * np.log10(np.mean(segment**2) + 1e-20)


def measure_centroid_hz(sound, start_ms, end_ms):
    segment = sound[round(16 * start_ms) : round(16 * end_ms)]
    power = np.abs(np.fft.rfft(segment * np.hanning(len(segment)))) ** 2
    return np.average(np.fft.rfftfreq(len(segment), 1 / SAMPLE_RATE), weights=power)


@parametrize_voice
@pytest.mark.parametrize("vowel", VOWEL_FORMANTS)
def test_formants_measured_by_praat_match_the_targets(voice, vowel):
    sound = synthesize_words((vowel, vowel, vowel), voice=voice)
    formants_hz = measure_formants_hz(sound, 1.5 * voice.syllable_ms)
    np.testing.assert_allclose(formants_hz, VOWEL_FORMANTS[vowel][:2], rtol=0.15)


@parametrize_voice
@pytest.mark.parametrize("pitch_hz", [120, 210])
def test_pitch_measured_by_praat_matches_pitch_hz(voice, pitch_hz):
    sound = synthesize_words(("be", "ra", "ga"), voice=voice.replace_fields(pitch_hz=pitch_hz))
    pitch = parselmouth.Sound(sound.astype(float), SAMPLE_RATE).to_pitch()
    frequencies_hz = pitch.selected_array["frequency"]
    assert np.median(frequencies_hz[frequencies_hz > 0]) == pytest.approx(pitch_hz, abs=1)


@parametrize_voice
@pytest.mark.parametrize("plosive", "ptk")
def test_plosive_has_a_closure_followed_by_a_burst(voice, plosive):
    sound = synthesize_vcv(plosive, voice)
    release_ms = voice.syllable_ms * (1 + voice.consonant_share) - voice.vot_ms
    closure_db = measure_level_db(sound, release_ms - 7, release_ms - 1)
    assert closure_db < measure_level_db(sound, 40, 80) - 30
    assert measure_level_db(sound, release_ms, release_ms + 8) > closure_db + 10


@parametrize_voice
def test_plosive_f2_and_burst_depend_on_place_of_articulation(voice):
    onset_ms = voice.syllable_ms * (1 + voice.consonant_share)
    f2_hz = {
        plosive: measure_formants_hz(synthesize_vcv(plosive, voice), onset_ms + 12)[1]
        for plosive in "bdg"
    }
    assert f2_hz["b"] + 150 < min(f2_hz["d"], f2_hz["g"])
    release_ms = onset_ms - voice.vot_ms
    burst_hz = {
        plosive: measure_centroid_hz(synthesize_vcv(plosive, voice), release_ms, release_ms + 8)
        for plosive in "ptk"
    }
    assert burst_hz["p"] < burst_hz["k"] < burst_hz["t"]


def test_sibilant_centroid_depends_on_place_of_articulation():
    alveolar_hz = measure_centroid_hz(synthesize_vcv("s", Voice()), 260, 330)
    postalveolar_hz = measure_centroid_hz(synthesize_vcv("ʃ", Voice()), 260, 330)
    assert 2500 < postalveolar_hz < alveolar_hz - 500


@pytest.mark.parametrize(("nasal", "plosive"), [("m", "b"), ("n", "d")])
def test_nasal_has_a_low_frequency_murmur_during_the_closure(nasal, plosive):
    nasal_sound = synthesize_vcv(nasal, Voice())
    plosive_sound = synthesize_vcv(plosive, Voice())
    assert measure_level_db(nasal_sound, 260, 330) > measure_level_db(plosive_sound, 260, 330) + 10
    assert measure_centroid_hz(nasal_sound, 260, 330) < 500


def test_all_phones_have_distinct_waveforms():
    syllables = [phone + "a" if phone in CONSONANTS else phone for phone in PHONES]
    sounds = np.array([synthesize_words(("a", syllable), voice=Voice()) for syllable in syllables])
    distances = np.linalg.norm(sounds[:, None] - sounds, axis=2)
    assert distances[np.triu_indices(len(sounds), k=1)].min() > 0.1


@parametrize_voice
def test_gap_edges_have_no_discontinuity(voice):
    words = PENA_LANGUAGE.list_words()
    pieces = generate_speech([words, words], voice, gap_ms=25, rng=np.random.default_rng(0))
    sound = np.concatenate(list(pieces))
    word_samples = 16 * 3 * voice.syllable_ms
    gap_samples = 16 * 25
    gap_ends = np.arange(1, 18) * (word_samples + gap_samples)
    differences = np.abs(np.diff(sound))
    for edge in [*gap_ends, *(gap_ends - gap_samples)]:
        assert differences[edge - 4 : edge + 4].max() < 0.03 * differences.max()


def test_spliced_gap_changes_a_word_only_within_the_fades():
    voice = Voice()
    words = PENA_LANGUAGE.list_words()
    continuous = synthesize_words(*words, voice=voice).reshape(9, -1)
    gapped = synthesize_words(*words, voice=voice, gap_ms=25).reshape(9, -1)
    gapped_words, gaps = np.hsplit(gapped, [-16 * 25])
    between_fades = slice(16 * voice.fade_ms, -16 * voice.fade_ms)
    np.testing.assert_array_equal(gapped_words[:, between_fades], continuous[:, between_fades])
    assert np.all(np.abs(gapped_words) <= np.abs(continuous))
    assert not gaps.any()


def test_end_of_a_word_is_coarticulated_with_the_next_word():
    before_ku = synthesize_words(("li", "ra"), ("ku",), voice=Voice())
    before_ti = synthesize_words(("li", "ra"), ("ti",), voice=Voice())
    np.testing.assert_array_equal(before_ku[: 16 * 400], before_ti[: 16 * 400])
    assert np.abs(before_ku - before_ti)[16 * 430 : 16 * 464].max() > 0.05


@pytest.mark.parametrize("seed", range(30))
def test_random_syllables_and_voices_have_exact_length_and_bounded_amplitude(seed):
    rng = np.random.default_rng(seed)
    voice = Voice(
        syllable_ms=int(rng.integers(80, 400)),
        transition_ms=rng.uniform(5, 150),
        lead=rng.uniform(),
        edge_ms=rng.uniform(2, 100),
        vot_ms=rng.uniform(8, 80),
        gaps="spoken" if seed % 2 else "spliced",
    )
    word = tuple("".join(rng.choice(PHONES, rng.integers(1, 7))) for _ in range(2))
    pieces = generate_speech([[word, word, word]], voice, gap_ms=25, pause_ms=100, rng=rng)
    sound = np.concatenate(list(pieces))
    assert len(sound) == 16 * (3 * (2 * voice.syllable_ms + 25) + 100)
    assert 0.01 < np.abs(sound).max() < 3


def test_unknown_phone_error_names_the_phone_and_syllable():
    with pytest.raises(InputError, match="'q' in 'qa'"):
        synthesize_words(("pa", "qa"), voice=Voice())


def test_synthesize_output_depends_on_the_seed_but_not_on_the_text_format():
    expected = synthesize("pu-li-ki be.ra.ga", gap_ms=25)
    assert expected.dtype == np.float32
    for words in (
        [("pu", "li", "ki"), "be-ra-ga"],
        np.array(["pu-li-ki", "be-ra-ga"]),
        np.array([["pu", "li", "ki"], ["be", "ra", "ga"]]),
    ):
        np.testing.assert_array_equal(synthesize(words, gap_ms=25), expected)
    assert not np.array_equal(synthesize("pu-li-ki be-ra-ga", gap_ms=25, seed=1), expected)
    assert len(synthesize("pu li ki", syllable_ms=100)) == 4800


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("puliki", {}, "more than one syllable"),
        ("pu-qi", {}, "'q': unknown phone"),
        ("pu-Sa", {}, "could be a SAMPA phone"),
        ("t u p i", {}, "spaces separate words"),
        ("", {}, "text must contain words"),
        (3, {}, "text must contain words"),
        ("pu", {"gap": 25}, "unknown setting 'gap'"),
        ("pu", {"gap_ms": -1}, "gap_ms = -1"),
        ("pu", {"voice": "fr4"}, "mbrola:NAME"),
    ],
)
def test_synthesize_rejects_invalid_arguments(text, settings, message):
    with pytest.raises(InputError, match=message):
        synthesize(text, **settings)


def test_synthesize_rejects_text_beyond_the_duration_limit():
    with pytest.raises(InputError, match="11,600 minutes.* limit is 120"):
        synthesize("pu-li-ki " * 10**6)
