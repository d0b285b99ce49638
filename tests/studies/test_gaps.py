import numpy as np
import pandas as pd
import pytest

import wordcues
from tests.notebook_references import load_chapter_code
from tools import calibrate
from wordcues.errors import InputError
from wordcues.learners.udla import SummedUDLA
from wordcues.settings.gaps import CONFIGURATIONS, SEARCH_SPACE, GapConfig, decode_point
from wordcues.studies import gaps


def create_stub_learner(learner_class):
    """Return a `learner_class` whose `activations` returns its argument."""

    class StubLearner(learner_class):
        def activations(self, codes):
            return codes

    return StubLearner()


def test_scoring_rules_on_fixed_activations():
    probes = [np.array([[0.6, -0.6], [-0.3, 0.3]]), np.array([[0.1, -0.1], [0.2, -0.2]])]
    chapter = load_chapter_code("gap_effect")
    for learner_class, expected in [
        (wordcues.UDLA, [0.6, 0.2]),
        (SummedUDLA, [0.9, 0.3]),
        (chapter.BestTotal, [0.3, 0.3]),
    ]:
        learner = create_stub_learner(learner_class)
        assert [learner.score(probe) for probe in probes] == pytest.approx(expected)
    assert create_stub_learner(chapter.Count).score_all(probes).tolist() == [2, 0]


def test_calibration_changes_only_permitted_chosen_fields():
    origins = {GapConfig.model_fields[name].json_schema_extra["origin"] for name in SEARCH_SPACE}
    assert origins == {"chosen"}
    defaults = dict(GapConfig())
    changed_fields = {
        name for name, value in CONFIGURATIONS["calibrated"] if value != defaults[name]
    }
    assert changed_fields <= set(SEARCH_SPACE)
    assert {"frames", "seams", "class_words", "penalize_unseen"}.isdisjoint(SEARCH_SPACE)
    assert "CAX" not in SEARCH_SPACE["part_words"]


@pytest.mark.parametrize("coordinate", [0, 0.5, 1])
def test_search_space_corners_and_centre_are_runnable(coordinate):
    outcome = calibrate.simulate_listener(decode_point([coordinate] * len(SEARCH_SPACE)), 0)
    assert all(
        0 <= outcome[name] <= 100 for name in [*calibrate.CELLS.index, *calibrate.TIE_COLUMNS]
    )
    assert all(outcome[name] >= 1 for name in calibrate.PATTERN_COLUMNS)


def create_published_outcomes(**changes):
    """Return two listeners who match Table 1, with 10% of ties and 30 patterns, and `changes`."""
    outcome = dict(calibrate.CELLS["published"])
    outcome |= dict.fromkeys(calibrate.TIE_COLUMNS, 10) | dict.fromkeys(
        calibrate.PATTERN_COLUMNS, 30
    )
    return pd.DataFrame([outcome | changes] * 2)


@pytest.mark.parametrize(
    ("changes", "expected_loss"),
    [
        ({}, 0),
        ({"T01": 72.1}, 100 / 20),  # the weights add up to 8 + 4 * 3
        ({"T02": 64.0}, 3 * 100 / 20),
        ({"ties_T05": 32}, 12**2 / 12),
        ({"patterns_extended_gapped": 13}, 50 * np.log(2) ** 2 / 4),
    ],
)
def test_calibration_loss_matches_hand_computed_values(changes, expected_loss):
    outcomes = create_published_outcomes(**changes)
    assert calibrate.compute_loss(outcomes) == pytest.approx(expected_loss)


def test_finalists_are_ranked_by_ties_then_reversal_then_other_targets():
    best_first = [{}, {"patterns_baseline_gapped": 16}, {"T09": 49}, {"ties_T12": 25}]
    rows = [calibrate.summarize_outcomes(create_published_outcomes(**c)) for c in best_first]
    keys = [calibrate.rank_finalist(row | {"loss": -index}) for index, row in enumerate(rows)]
    assert sorted(set(keys)) == keys


def test_calibrated_configuration_is_the_best_finalist_of_the_log():
    finalists = gaps.read_calibration_log("finalists").to_dict("records")
    best = min(finalists, key=calibrate.rank_finalist)
    expected = {name: best[name] for name in SEARCH_SPACE}
    assert GapConfig(**expected) == CONFIGURATIONS["calibrated"]


def test_estimate_influence_recovers_known_coefficients():
    points = np.random.default_rng(0).random((100, len(SEARCH_SPACE)))
    settings = pd.DataFrame(map(decode_point, points))
    effects = 7 * settings["lead"] - 3 * (settings["gaps"] == "spoken")
    table = load_chapter_code("gap_robustness").estimate_influence(points, effects.to_numpy())
    coefficients = table.set_index("setting")["ours"]
    assert coefficients[["lead", "gaps", "burst"]].tolist() == pytest.approx([7, -3, 0], abs=0.01)


def test_published_percentages_match_table_1_and_inverted_percentages_do_not():
    compare_with_table_1 = load_chapter_code("gap_effect").compare_with_table_1
    published = gaps.read_table_1()
    cells = published[["stream", "exposure_min", "first", "second"]]
    matching = pd.concat(
        cells.assign(listener=listener, percent=published["published"] + noise)
        for listener, noise in enumerate(np.linspace(-4, 4, 30))
    )
    matching["percent_untied"] = matching["percent"]
    inverted_percent = 100 - matching["percent"]
    inverted = matching.assign(percent=inverted_percent, percent_untied=inverted_percent)
    assert compare_with_table_1(matching.assign(percent=50))["error"].max() == pytest.approx(0)
    assert compare_with_table_1(matching)["covered"].all()
    assert compare_with_table_1(inverted).query("covered")["id"].tolist() == ["T12", "T18"]
    assert gaps.detect_reversal(matching, by=["exposure_min"]).all()
    assert not gaps.detect_reversal(inverted, by=["exposure_min"]).any()
    rule_words_only = matching.assign(
        percent=matching["percent"].mask(matching["first"] == "class", 45)
    )
    assert not gaps.detect_reversal(rule_words_only, by=["exposure_min"]).any()


@pytest.mark.parametrize("window_rule", ["backward", "forward"])
def test_peak_decomposition_sums_to_score(window_rule):
    decompose_peak = load_chapter_code("gap_robustness").decompose_peak
    config = GapConfig(minutes=0.3)
    stream, probes = gaps.create_listener(config, "gapped", 0).codes
    model = wordcues.UDLA(window_rule=window_rule).fit(stream)
    rng = np.random.default_rng(0)
    totals = [decompose_peak(model, probe, config, rng)["share"].sum() for probe in probes]
    np.testing.assert_allclose(totals, [model.score(probe) for probe in probes])


def test_mutual_information_by_lag_matches_markov_chain_closed_form():
    # A code repeats with probability 0.8, and is otherwise drawn uniformly from four.
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, 60_000)[np.cumsum(rng.random(60_000) > 0.8)]
    chapter = load_chapter_code("acoustic_events")
    (bits,) = chapter.bootstrap_curves(codes, block_frames=200, resamples=0, rng=rng)
    p_different = (1 - 0.8 ** np.arange(1, 40)) / 4  # of each of the other three codes
    p_same = 1 - 3 * p_different
    expected = 2 + p_same * np.log2(p_same) + 3 * p_different * np.log2(p_different)
    np.testing.assert_allclose(bits, expected, atol=0.02)


def test_lag_longer_than_window_is_rejected():
    with pytest.raises(InputError, match="window_ms = 200 must exceed"):
        GapConfig(lags=[1, 39])
