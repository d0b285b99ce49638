from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import wordcues
from wordcues.files.human_data import HUMAN_DATA_PATH, read_human_data
from wordcues.learners.retention import RetentionRecognition
from wordcues.settings import RunConfig
from wordcues.settings.gaps import GapConfig
from wordcues.studies import benchmark, validation

HEADER = "study,lab,words,tokens,targets,foils,percent_correct"


class Constant:
    hears = "syllables"

    def fit(self, stream, rng):
        pass

    def score(self, item):
        return 0


class PairCounter:
    hears = "syllables"

    def __init__(self, scale=1):
        self.scale = scale
        self.factor = scale  # derived, so that setting the attribute alone would not change it

    def fit(self, stream, rng):
        self.counts = Counter(pair for run in stream for pair in pairwise(run))

    def score(self, item):
        return self.factor * self.counts[item]


class UnsignedCounter(PairCounter):
    parameter_grid = {"scale": [-1, 1]}


def write_table(path, outcomes, labs="abcdef"):
    """Write a study for each of `outcomes`, with 8, 16, ... tokens of its target and no foil."""
    rows = [
        f"s{index},{labs[index]},a-b c-d e-f,{8 * (index + 1)},a-b,b-a,{percent}"
        for index, percent in enumerate(outcomes)
    ]
    path.write_text("\n".join([HEADER, *rows]))
    return path


def run_benchmark(learners, path=None):
    table = wordcues.benchmark_learners(learners, human_data=path, listeners=1, workers=1)
    return table.set_index("learner")


def cross_validate(learners, path):
    conditions = benchmark.read_conditions(path)
    config, run = GapConfig(listeners=2), RunConfig(workers=1)
    candidates = benchmark.simulate_candidates(learners, conditions, config, run)
    return validation.cross_validate(candidates, conditions)


def test_benchmark_set_has_the_size_baseline_and_sampling_error_of_the_pilot():
    conditions = benchmark.read_conditions()
    assert (len(conditions), conditions["study"].nunique(), conditions["lab"].nunique()) == (
        47,
        11,
        9,
    )
    baseline = run_benchmark(Constant()).loc["baseline"]
    assert baseline[["rmse", "sampling_error"]].round(1).tolist() == [10.1, 3.6]


def test_baseline_and_constant_learner_match_a_hand_computed_case(tmp_path):
    table = run_benchmark(Constant(), write_table(tmp_path / "t.csv", [50, 60, 70, 80], "aabc"))
    assert table.loc["Constant", "rmse"] == pytest.approx(np.sqrt(1400 / 4))
    assert table.loc["baseline", "rmse"] == pytest.approx(np.sqrt(np.mean([20**2, (20 / 3) ** 2])))
    lab_errors = np.array([50 - 75, 60 - 75, 70 - 190 / 3, 80 - 60])
    assert table.loc["baseline", "lab_rmse"] == pytest.approx(np.sqrt(np.mean(lab_errors**2)))
    assert np.isnan(table.loc["Constant", "r"])


def test_planted_response_rule_and_parameter_are_recovered_at_any_scale(tmp_path):
    outcomes = 100 * (0.1 + 0.8 / (1 + np.exp(-8 * np.arange(1, 7) / 28)))
    learners = {"unit": PairCounter(), "tiny": PairCounter(1e-9), "reversed": PairCounter(-1)}
    learners |= {"object": UnsignedCounter(-1), "class": UnsignedCounter}
    errors = run_benchmark(learners, write_table(tmp_path / "t.csv", outcomes))["rmse"]
    assert errors["tiny"] == pytest.approx(errors["unit"])
    assert errors[["unit", "object", "class"]].max() < 2
    assert errors["reversed"] > 20


def test_grid_of_a_file_is_fitted_unless_its_value_is_given(tmp_path):
    path = write_table(tmp_path / "t.csv", [60, 70, 80])
    learners = [f"{__file__}:UnsignedCounter", f"{__file__}:UnsignedCounter(scale=-1)"]
    fitted, fixed, _ = run_benchmark(learners, path)["rmse"]
    assert fitted < 10 < 20 < fixed


@pytest.mark.parametrize(("unit", "studies"), [("study", ["s0"]), ("lab", ["s0", "s1"])])
def test_held_out_outcomes_change_neither_their_prediction_nor_its_interval(
    tmp_path, unit, studies
):
    tables = []
    for change in (0, 30):
        outcomes = np.array([55, 60, 72, 70, 85]) + change * (np.arange(5) < len(studies))
        table = cross_validate("ngram", write_table(tmp_path / "t.csv", outcomes, "aabcd"))
        tables.append(
            table[table["held_out"] == unit].set_index("study")[["predicted", "low", "high"]]
        )
    pd.testing.assert_frame_equal(tables[0].loc[studies], tables[1].loc[studies])
    assert not np.allclose(tables[0].loc["s4"], tables[1].loc["s4"])


def test_built_in_learner_gives_the_results_of_the_general_loop(tmp_path):
    class Subclass(RetentionRecognition):
        pass

    path = write_table(tmp_path / "t.csv", [60, 70, 80])
    table = cross_validate({"fast": "retention", "general": Subclass()}, path)
    predicted = table.groupby("learner")["predicted"].agg(list)
    assert predicted["fast"] == pytest.approx(predicted["general"])


def test_learner_of_sound_hears_syllables_of_any_spelling(tmp_path):
    table = run_benchmark("acoustic_tp", write_table(tmp_path / "t.csv", [90, 90, 90]))
    assert table.loc["acoustic_tp", "rmse"] < 20


def test_spreadsheet_copy_of_the_human_data_gives_the_same_designs(tmp_path):
    pd.read_csv(HUMAN_DATA_PATH).to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    pd.testing.assert_frame_equal(read_human_data(tmp_path / "t.csv"), read_human_data())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",70", ",0.7", "row 3, '0.7': .*looks like a proportion"),
        (",70", ",170", "row 3, '170': percent_correct must be a number from 0 to 100"),
        (",70", ",", "row 3, '': percent_correct is missing"),
        (",16,", ",16 16,", "row 3: tokens must be 1 or 3 whole numbers"),
        (",16,", ",90 1 1,", "row 3: a-b has 90 of the 92 tokens"),
        (",16,a-b", ",16,ab", "row 3: targets has the syllable 'ab', which is in none of words"),
        ("s1,b", "S0,b", "a study has one lab"),
        ("s1,b", "s1,A", "at least 3 labs, got 2"),
        ("lab,", "laboratory,", "if this is 'lab', name it so"),
    ],
)
def test_invalid_human_data_is_refused_with_its_cause(tmp_path, old, new, message):
    path = write_table(tmp_path / "t.csv", [60, 70, 80])
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(wordcues.InputError, match=message):
        run_benchmark("parser", path)


def test_whole_numbers_may_have_a_point_but_no_mark_for_thousands(tmp_path):
    path = tmp_path / "t.csv"
    text = f"{HEADER},words_per_utterance,pause_ms\ns,,a-b c-d,9.0,a-b,b-c,60,2.0,"
    path.write_text(text + "1500")
    (design,) = read_human_data(path)["design"]
    assert (design.words["a-b"], design.words_per_utterance, design.pause_ms) == (9, 2, 1500)
    path.write_text(text + '"1,500"')
    with pytest.raises(wordcues.InputError, match="no mark for thousands"):
        read_human_data(path)


def test_grid_of_an_unknown_attribute_is_refused():
    learner = PairCounter()
    learner.parameter_grid = {"scael": [1, 2]}
    with pytest.raises(wordcues.InputError, match="must map the learner's attributes to lists"):
        run_benchmark(learner)
