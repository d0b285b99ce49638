"""The audit, the prediction and the sample size of a design."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wordcues
from tools.predictor import estimate_intraclass_correlation
from wordcues import ExperimentDesign, InputError
from wordcues.files.human_data import read_human_data
from wordcues.stimuli.experiments import NEWPORT_LANGUAGES
from wordcues.studies import power
from wordcues.studies.benchmark import read_conditions
from wordcues.studies.prediction import read_predictor

WORDS = {"pa-bi-ku": 45, "ti-bu-do": 45, "go-la-tu": 45, "da-ro-pi": 45}
TRIALS = [("pa-bi-ku", "tu-da-ro"), ("ti-bu-do", "pi-go-la")]
SAFFRAN = ExperimentDesign(words=WORDS, trials=TRIALS)
SEGMENTED = SAFFRAN.replace_fields(words_per_utterance=1, pause_ms=300)


def predict_percent(**changes):
    return wordcues.predict_accuracy(SAFFRAN.replace_fields(**changes)).percent


def test_audit_of_saffrans_language_matches_a_hand_computation():
    audit = wordcues.audit_design(SAFFRAN).set_index("item")
    assert audit.loc[list(WORDS)].to_numpy().tolist() == [[45, 1, 1, ""]] * 4
    for _, (count, forward, backward, warning) in audit.drop(list(WORDS)).iterrows():
        assert count in (14, 15)
        assert forward == backward == pytest.approx((1 + count / 45) / 2)
        assert warning == ""


def test_audit_tells_forward_from_backward_probability():
    words = {first + "-" + last: 20 for first, last in zip("abcdef", "xxxyyy", strict=True)}
    audit = wordcues.audit_design(ExperimentDesign(words=words, trials=[("a-x", "x-d")]))
    assert audit.loc[0, ["forward_tp", "backward_tp"]].tolist() == pytest.approx([1, 1 / 3])


@pytest.mark.parametrize(
    ("changes", "foil", "warning"),
    [
        ({"words": WORDS | {"pa-bi-ku": 5}}, "tu-da-ro", "too frequent"),
        ({}, "ku-pa-bi", "absent"),
        ({"words_per_utterance": 1, "pause_ms": 300}, "tu-da-ro", "absent"),
        ({}, "tu-da", "unmatched: it differs in length"),
        ({}, "go-la-tu", "unmatched: it is a word"),
        ({}, "tu-da-zo", "unmatched: it has a syllable that is not in the stream"),
    ],
)
def test_audit_names_a_confounded_foil(changes, foil, warning):
    design = SAFFRAN.replace_fields(trials=[("pa-bi-ku", foil)], **changes)
    warnings = wordcues.audit_design(design, seed=3).set_index("item")["warning"]
    assert warning in warnings.pop(foil)
    assert set(warnings) == {""}


def test_prediction_rises_with_exposure_pauses_and_easier_foils():
    percent = predict_percent()
    assert 50 < predict_percent(words=dict.fromkeys(WORDS, 5)) < percent
    assert percent < predict_percent(trials=[("pa-bi-ku", "pa-la-do")])
    assert percent < predict_percent(words_per_utterance=4, pause_ms=300)
    assert wordcues.predict_accuracy(SEGMENTED).percent > 75


def test_indistinguishable_items_are_at_chance_and_have_no_sample_size():
    design = SAFFRAN.replace_fields(trials=[("pa-bi", "bi-ku")])
    assert wordcues.predict_accuracy(design).percent == pytest.approx(50, abs=0.1)
    with pytest.raises(InputError, match="needs over 10,000 participants"):
        wordcues.estimate_sample_size(design)


def test_stored_predictor_is_fitted_to_the_current_human_data():
    conditions, predictor = read_conditions(), read_predictor()
    predictions = pd.DataFrame(map(wordcues.predict_accuracy, conditions["design"]))
    studies = conditions["study"]
    observed = conditions["percent_correct"]
    assert ((predictions["percent"] - observed) ** 2).groupby(studies).mean().mean() < 6.5**2
    baseline = observed.groupby(studies).mean().mean()
    assert predictions["baseline_percent"][0] == pytest.approx(baseline, abs=0.01)
    assert predictor["held_out"]["rmse"] < 0.8 * predictor["held_out"]["baseline_rmse"]
    assert 85 <= predictor["held_out"]["coverage"] <= 95


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"population": "infants"}, "population is infants"),
        ({"words": dict.fromkeys(WORDS, 2000)}, "word tokens is 8,000, and .* 24 to 1,512"),
        ({"syllable_ms": 30}, "syllable_ms is 30"),
        ({"words_per_utterance": 1, "pause_ms": 25}, "pause_ms is 25"),
        ({"trials": [("pabiku", "tudaro")]}, "syllables in a test item is 1"),
        ({"trials": [("pa-la-ku", "tu-da-ro")]}, "the target pa-la-ku never occurs"),
        ({"trials": [("pa-bi-ku", "tu-da")]}, "differ in length"),
        ({"trials": [("tu-da-ro", "pa-bi-ku")]}, "the foil pa-bi-ku is a word"),
        ({"trials": [("pa-bi-ku", "tu-da-zo")]}, "a syllable that is not in the stream"),
    ],
)
def test_design_outside_the_human_data_gets_no_number(changes, message):
    for function in (wordcues.predict_accuracy, wordcues.estimate_sample_size):
        with pytest.raises(InputError, match=f"no prediction: .*{message}"):
            function(SAFFRAN.replace_fields(**changes))


def test_non_adjacent_languages_get_no_number():
    words = dict.fromkeys(map("-".join, NEWPORT_LANGUAGES["syllables"]), 40)
    trials = list(product(["ba-di-te", "gu-ku-do"], ["te-gu-di", "do-pi-ku"]))
    pena_design = read_human_data().query("study == 'pena2002'")["design"].iloc[0]
    for design in (ExperimentDesign(words=words, trials=trials), pena_design):
        with pytest.raises(InputError, match="only non-adjacent syllables"):
            wordcues.predict_accuracy(design)


def simulate_participants(group, count, rng):
    """Return the scores (experiments, count) of a Pólya urn, which needs no beta distribution."""
    initial_size = 1 / read_predictor()["intraclass_correlation"] - 1
    correct_counts = np.zeros((4000, count))
    for trial in range(group.trial_count):
        probability = (group.percent / 100 * initial_size + correct_counts) / (initial_size + trial)
        correct_counts += rng.random(correct_counts.shape) < probability
    return correct_counts / group.trial_count


@pytest.mark.filterwarnings("ignore:Precision loss")
@pytest.mark.parametrize(
    "groups",
    [[(58, 4)], [(62, 32)], [(75, 2)], [(40, 8)], [(70, 16), (60, 16)], [(80, 4), (55, 36)]],
)
@pytest.mark.parametrize("target", [0.8, 0.9])
def test_sample_size_has_its_power_in_scipys_t_test(groups, target):
    groups = [power.Group(*group) for group in groups]
    count = power.count_participants(groups, target)
    rng = np.random.default_rng(0)
    samples = [simulate_participants(group, count, rng) for group in groups]
    if len(groups) == 2:
        p_values = stats.ttest_ind(*samples, axis=1).pvalue
    else:
        p_values = stats.ttest_1samp(*samples, 0.5, axis=1).pvalue
    assert target - 0.025 < np.mean(p_values < 0.05) < target + 0.06
    simulated = power.simulate_power(groups, count, rng)
    assert simulated == pytest.approx(np.mean(p_values < 0.05), abs=0.03)


def test_intraclass_correlation_is_recovered_from_simulated_studies():
    groups = [power.Group(70, 30), power.Group(55, 4)]
    scores = [100 * simulate_participants(g, 10, np.random.default_rng(0)) for g in groups]
    rows = [(s.mean(), s.std(), g.trial_count, str(g)) for s, g in zip(scores, groups, strict=True)]
    conditions = pd.DataFrame(rows, columns=["percent_correct", "sd", "trial_count", "study"])
    expected = read_predictor()["intraclass_correlation"]
    assert estimate_intraclass_correlation(conditions) == pytest.approx(expected, abs=0.01)


def test_more_trials_and_a_larger_effect_need_fewer_participants():
    count = wordcues.estimate_sample_size(SAFFRAN)
    assert wordcues.estimate_sample_size(SAFFRAN.replace_fields(trials=TRIALS * 8)) < count / 2
    assert wordcues.estimate_sample_size(SAFFRAN, power=0.95) > count
    between_count = wordcues.estimate_sample_size(SAFFRAN, SEGMENTED)
    assert wordcues.estimate_sample_size(SEGMENTED) < between_count < count


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([SAFFRAN], {"power": 80}, "power = 80"),
        ([SAFFRAN, 0.8], {}, "design must be a wordcues.ExperimentDesign, got 0.8"),
        ([SAFFRAN, SAFFRAN], {}, "needs over 10,000 participants"),
    ],
)
def test_invalid_arguments_are_refused(arguments, options, message):
    with pytest.raises(InputError, match=message):
        wordcues.estimate_sample_size(*arguments, **options)
