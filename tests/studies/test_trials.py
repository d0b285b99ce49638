import pytest

from tests.notebook_references import load_chapter_code
from wordcues.settings.duration import Training
from wordcues.stimuli.lexicon import Lexicon, create_davis_lexicon
from wordcues.stimuli.sequences import SequenceSource
from wordcues.studies import duration, trials

LEXICON = create_davis_lexicon()
CAP_PAIR = LEXICON.find_pairs()[0]
BAN_PAIR = LEXICON.find_pairs()[1]


def train_ensemble(simulation):
    source = SequenceSource(LEXICON, Training(sequences=300), simulation)
    networks = [duration.train_srn(source, index=index)[300] for index in range(2)]
    return duration.Ensemble(source, {300: networks})


@pytest.mark.parametrize(
    ("stimulus", "context_word", "words", "codes"),
    [
        ("short", "topknot", ("topknot", "cap", "tap"), (1, 2, 2)),
        ("short", "lid", ("lid", "cap", "tap"), (2, 2, 2)),
        ("long", "lid", ("lid", "captain"), (3, 2)),
        ("long", "topknot", ("topknot", "captain"), (2, 2)),
    ],
)
def test_trials_match_figure_6_5(stimulus, context_word, words, codes):
    trial = trials.create_trial(LEXICON, CAP_PAIR, stimulus, after=context_word)
    assert (trial.words, trial.codes, trial.points) == (words, codes, (3, 4, 5, 6))


def test_rate_changes_all_codes_and_code_changes_only_the_target():
    slow_trial = trials.create_trial(LEXICON, CAP_PAIR, "short", after="lid", rate="slow")
    assert slow_trial.codes == (3, 3, 3)
    assert trials.create_trial(LEXICON, CAP_PAIR, "long", after="lid", code=1).codes == (3, 1)


def test_contexts_exclude_pair_words_and_repetitions():
    cap_trials = [trial for trial in trials.create_trials(LEXICON) if trial.short_word == "cap"]
    for stimulus, excluded in [("short", {"cap", "captain", "tap"}), ("long", {"cap", "captain"})]:
        context_words = {trial.words[0] for trial in cap_trials if trial.stimulus == stimulus}
        assert set(LEXICON.words) - context_words == excluded


def test_alignment_points_for_cluster_onset_and_empty_onset():
    words = {word: tuple(word) for word in ["ham", "hamsterin", "hamer", "stop", "ol"]}
    lexicon = Lexicon(words, {}, tuple("aeiou"))
    points = [trial.points for trial in trials.create_trials(lexicon, contexts=[""])]
    assert points == [(3, 5, 6, 7), (3, 5, 6, 9), (3, 3, 4, 5), (3, 3, 4, 5)]


@pytest.mark.parametrize(
    ("simulation", "steps"), [("Simulation 4", [6, 7, 8, 9]), ("repeated vowels", [9, 10, 12, 13])]
)
def test_activations_equal_full_network_outputs_at_alignment_points(simulation, steps):
    ensemble = train_ensemble(simulation)
    trial = trials.create_trial(LEXICON, BAN_PAIR, "long", after="lid")
    symbols, _ = ensemble.source.encode_words(["lid", "bandit"], [3, 2])
    outputs = ensemble.networks[1].compute_activations(symbols).outputs
    table = trials.measure_activations(ensemble, [trial])
    actual = [
        trials.average_activation(table, unit="long", point=point)[1] for point in (1, 2, 3, 4)
    ]
    assert actual == pytest.approx(outputs[steps, LEXICON.unit_by_word["bandit"]], abs=1e-6)
    course = trials.time_course(ensemble, [trial])
    assert trials.average_activation(course, unit="long", segment=3)[1] == pytest.approx(actual[0])


def test_ideal_observer_short_lead_matches_closed_form():
    # After code 1 the rate is fast: code 2 then has probability 1 for cap, and 1/5 for captain.
    trial = trials.create_trial(LEXICON, CAP_PAIR, "short", after="topknot")
    table = trials.measure_activations(train_ensemble("Simulation 4"), [trial], ideal=True)
    expected = (5 / 6 - 1 / 6) * (1 - 1 / 18)
    assert trials.compute_short_lead(table, point=1).item() == pytest.approx(expected)


def test_ideal_observer_has_no_context_effect_without_duration_input():
    table = trials.priming(train_ensemble("Simulation 1"), contexts=3, ideal=True)
    assert trials.context_effect(table).item() == pytest.approx(0)
    assert trials.context_effect(table, point=4).item() > 1


def test_ideal_observer_identifies_topknot_from_first_segment_with_code_1():
    chapter = load_chapter_code("simulation_3")
    table = chapter.measure_first_segment(train_ensemble("Simulation 3"), "topknot", 1)
    expected = {"topknot": 1, "tap": 2 / 19, "tip": 2 / 19}
    assert table.loc[trials.IDEAL_OBSERVER].to_dict() == pytest.approx(expected)


def test_pair_effect_equals_context_effect_of_its_rows():
    table = trials.priming(train_ensemble("Simulation 4"))
    expected = trials.context_effect(table[table["short_word"] == "ban"]).mean()
    assert trials.summarize_pair_effects(table)["ours"][1] == pytest.approx(expected)
