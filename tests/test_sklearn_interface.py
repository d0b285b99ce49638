"""scikit-learn's estimator interface on all models, and persistence of the acoustic ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import wordcues
from wordcues import GRU, PARSER, SRN, TRACX, UDLA, AcousticTP, Codebook, InputError
from wordcues.learners.udla import SummedUDLA

SOUND = wordcues.synthesize("pu-li-ki be-ra-ga ta-fo-du " * 5)
PROBE_SOUND = wordcues.synthesize("pu-ra-ki")
CODES = np.random.default_rng(0).integers(0, 12, 600)
RUNS = [["pu", "li", "ki"], ["be", "ra", "ga"], ["pu", "li", "ga"]] * 20
WORDS = {"cap": "k æ p", "captain": "k æ p t ɪ n", "tap": "t æ p", "lid": "l ɪ d"}


def score_codes(model):
    return [model.score(probe) for probe in np.split(CODES, 10)]


def score_syllables(model):
    return [model.score(item) for item in ("pu-li", "pu-li-ki", "be-ra-ga", "be-ra-ki")]


def encode_probe(codebook):
    return codebook.transform(PROBE_SOUND)


def compute_word_activations(model):
    return model.activations("lid cap").to_numpy()


class Case(NamedTuple):
    """A model with non-default `params`, and a valid and an invalid argument for `set_params`."""

    model_class: type
    params: dict
    training_data: object
    compute_result: Callable
    valid_change: dict
    invalid_change: dict

    def fit_model(self, **changes):
        return self.model_class(**self.params | changes).fit(self.training_data)


CASES = {
    "UDLA": Case(
        UDLA,
        {"lags": [1, 3], "threshold": 0.3},
        CODES,
        score_codes,
        {"threshold": 0.1},
        {"window_ms": 30},  # in range, but not longer than the longest lag
    ),
    "AcousticTP": Case(
        AcousticTP, {"lags": [1, 3]}, CODES, score_codes, {"smoothing": 2.0}, {"smoothing": 0}
    ),
    "PARSER": Case(
        PARSER, {"gain": 0.7}, RUNS, score_syllables, {"forgetting": 0.01}, {"gain": -1}
    ),
    "TRACX": Case(TRACX, {"passes": 2}, RUNS, score_syllables, {"rate": 0.01}, {"passes": 0}),
    "Codebook": Case(
        Codebook,
        {"size": 8, "seed": 3, "padding_ms": 40},
        SOUND,
        encode_probe,
        {"size": 4},
        {"size": 4, "seed": -1},
    ),
    "SRN-lexicon": Case(
        SRN,
        {"simulation": "Simulation 3", "sequences": 100, "hidden": 8, "seed": 3},
        WORDS,
        compute_word_activations,
        {"simulation": "Simulation 4"},
        {"hidden": 9, "simulation": "Simulation 9"},
    ),
    "SRN-with-sequences": Case(
        SRN,
        {"sequences": 300, "hidden": 8},
        RUNS,
        score_syllables,
        {"sequences": None},
        {"sequences": 0},
    ),
    "SRN-without-sequences": Case(
        SRN,
        {"hidden": 8, "seed": 3},
        RUNS,
        score_syllables,
        {"sequences": 300},
        {"seed": 4, "hidden": 0},
    ),
    "GRU-lexicon": Case(
        GRU,
        {"sequences": 100, "hidden": 8, "seed": 3},
        WORDS,
        compute_word_activations,
        {"seed": 4},
        {"seed": 4, "batch": 0},
    ),
    "GRU-without-sequences": Case(
        GRU, {"hidden": 8}, RUNS, score_syllables, {"hidden": 12}, {"learning_rate": 2}
    ),
}
parametrize_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@parametrize_case
def test_clone_is_unfitted_with_equal_parameters_and_refits_identically(case):
    model = case.fit_model()
    expected = case.compute_result(model)
    cloned = clone(model)
    assert type(cloned) is case.model_class
    assert cloned.get_params() == model.get_params()
    with pytest.raises(InputError, match="call fit"):
        case.compute_result(cloned)
    np.testing.assert_array_equal(case.compute_result(model), expected)
    np.testing.assert_array_equal(case.compute_result(cloned.fit(case.training_data)), expected)


@parametrize_case
def test_set_params_discards_the_fit_and_changes_the_result(case):
    model = case.fit_model()
    original_params = model.get_params()
    original_result = case.compute_result(model)
    assert model.set_params(**case.valid_change) is model
    assert model.get_params() == original_params | case.valid_change
    with pytest.raises(InputError, match="call fit"):
        case.compute_result(model)
    result = case.compute_result(model.fit(case.training_data))
    assert not np.array_equal(result, original_result)
    np.testing.assert_array_equal(result, case.compute_result(case.fit_model(**case.valid_change)))


@parametrize_case
@pytest.mark.parametrize("error_type", ["invalid_value", "unknown_name"])
def test_failed_set_params_leaves_the_model_unchanged(case, error_type):
    model = case.fit_model()
    expected_params = model.get_params()
    expected_result = case.compute_result(model)
    change = case.invalid_change if error_type == "invalid_value" else {"nonexistent": 1}
    invalid_name = list(change)[-1]  # any earlier entry is valid, and must not be applied either
    with pytest.raises(InputError, match=invalid_name):
        model.set_params(**change)
    assert model.get_params() == expected_params
    np.testing.assert_array_equal(case.compute_result(model), expected_result)


@pytest.mark.parametrize("frames", ["free", "locked"])
def test_codebook_fit_transform_equals_fit_then_transform(frames):
    reference = Codebook(size=16, seed=3, frames=frames).fit(SOUND)
    codebook = Codebook(size=16, seed=3, frames=frames)
    np.testing.assert_array_equal(codebook.fit_transform(SOUND), reference.transform(SOUND))
    np.testing.assert_array_equal(codebook.centres, reference.centres)


def test_pipeline_of_codebook_and_udla_equals_separate_fits():
    pipeline = make_pipeline(Codebook(), UDLA()).fit(SOUND)
    codebook = Codebook().fit(SOUND)
    model = UDLA().fit(codebook.transform(SOUND))
    probe_codes = codebook.transform(PROBE_SOUND)
    np.testing.assert_array_equal(pipeline["codebook"].transform(PROBE_SOUND), probe_codes)
    assert pipeline["udla"].n_patterns == model.n_patterns > 1
    assert pipeline["udla"].score(probe_codes) == model.score(probe_codes)


def test_loaded_codebook_gives_identical_codes(tmp_path):
    codebook = Codebook(size=16, seed=3, noise_floor=1e-3, padding_ms=40).fit(SOUND)
    codebook.save(tmp_path / "codebook.npz")
    loaded = wordcues.load(tmp_path / "codebook.npz")
    assert type(loaded) is Codebook
    assert loaded.get_params() == codebook.get_params()
    for sound in (SOUND, PROBE_SOUND):
        np.testing.assert_array_equal(loaded.transform(sound), codebook.transform(sound))


@pytest.mark.parametrize("model_class", [UDLA, SummedUDLA])
def test_loaded_udla_gives_identical_scores_and_traces(model_class, tmp_path):
    model = model_class(lags=[1, 3], window_ms=150, step_ms=30, threshold=0.3, penalize_unseen=True)
    model.fit(CODES).save(tmp_path / "udla.npz")
    loaded = wordcues.load(tmp_path / "udla.npz")
    assert type(loaded) is model_class
    assert loaded.get_params() == model.get_params()
    assert score_codes(loaded) == score_codes(model)
    probe = [0, 1, 2, 99, 3, 4, 5]  # code 99 is not in CODES
    np.testing.assert_array_equal(loaded.activations(probe), model.activations(probe))
    assert loaded.n_patterns == model.n_patterns > 1
    for pattern in range(model.n_patterns):
        np.testing.assert_array_equal(loaded.trace_pattern(pattern), model.trace_pattern(pattern))


@pytest.mark.parametrize("model_class", [Codebook, UDLA, SummedUDLA])
def test_save_before_fit_raises_input_error_and_writes_no_file(model_class, tmp_path):
    with pytest.raises(InputError, match="not fitted; call fit first"):
        model_class().save(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_trace_pattern_matches_a_hand_computed_example():
    # The three windows go to patterns 0, 1 and 0. Code n stands for the central 10 ms of its frame
    # of 25 ms, which starts at 10 n + 7.5 ms of the padded sound.
    model = UDLA(lags=[1], window_ms=40, step_ms=40, threshold=0.4)
    model.fit([0, 1, 0, 1, 2, 3, 2, 3, 0, 1, 0, 2])
    assert model.trace_pattern(0, padding_ms=0).tolist() == [[7.5, 47.5], [87.5, 127.5]]
    assert model.trace_pattern(1, padding_ms=0).tolist() == [[47.5, 87.5]]
    # The default padding subtracts 25 ms, and a start within the padding is clipped to 0.
    assert model.trace_pattern(0).tolist() == [[0, 22.5], [62.5, 102.5]]


@pytest.mark.parametrize(
    ("step_ms", "expected"),
    [
        (40, [[[7.5, 87.5]], [[87.5, 167.5]]]),
        (20, [[[7.5, 87.5]], [[67.5, 167.5]]]),  # the window 0123 at 60 ms creates pattern 1
    ],
    ids=["adjacent", "overlapping"],
)
def test_trace_pattern_merges_consecutive_windows(step_ms, expected):
    model = UDLA(lags=[1], window_ms=40, step_ms=step_ms, threshold=0.4)
    model.fit([0, 1] * 4 + [2, 3] * 4)
    traces = [model.trace_pattern(pattern, padding_ms=0) for pattern in range(model.n_patterns)]
    assert [trace.tolist() for trace in traces] == expected


@pytest.mark.parametrize("padding_ms", [0, 25])
def test_trace_pattern_recovers_the_intervals_of_two_alternating_tones(padding_ms):
    edges_ms = np.array([0, 600, 1000, 1800, 2300, 2800, 3500])
    intervals_ms = np.column_stack([edges_ms[:-1], edges_ms[1:]])
    frequencies_hz = np.repeat([500, 2000] * 3, 16 * np.diff(edges_ms))
    sound = 0.5 * np.sin(2 * np.pi * np.cumsum(frequencies_hz) / 16_000)
    codebook = Codebook(size=2, frames="locked", noise_floor=0.01, padding_ms=padding_ms)
    # A window within one tone scores 0.9 on that tone's pattern, and one across an edge <= 0.8.
    model = UDLA(lags=[1], window_ms=100, step_ms=10, threshold=0.85)
    model.fit(codebook.fit_transform(sound))
    for expected in (intervals_ms[0::2], intervals_ms[1::2]):
        window_index = int(expected[0].mean()) // model.step_ms
        pattern = model.learned.winners[window_index]
        trace = model.trace_pattern(pattern, padding_ms=padding_ms)
        # A frame within half its length (12.5 ms) of an edge contains both tones.
        np.testing.assert_allclose(trace[:, 1], expected[:, 1], rtol=0, atol=12.5)
        # A pattern that learned the transition out of the padding also matches one frame earlier.
        np.testing.assert_allclose(trace[1:, 0], expected[1:, 0], rtol=0, atol=12.5 + 10)
        # The window that creates a tone's pattern is the first to contain that tone's transition.
        assert expected[0, 0] - model.window_ms <= trace[0, 0] <= expected[0, 0] + 12.5


@pytest.mark.parametrize("pattern", [-1, 2, 0.5, "0"])
def test_trace_pattern_rejects_an_invalid_index(pattern):
    model = UDLA(lags=[1], window_ms=40, step_ms=40, threshold=0.4).fit([0, 1, 0, 1, 2, 3, 2, 3])
    with pytest.raises(InputError, match="pattern must be 0 to 1"):
        model.trace_pattern(pattern)
