from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from wordcues import ExperimentDesign, InputError
from wordcues.stimuli.ordering import order_tokens

WORDS = {"pa-bi-ku": 45, "ti-bu-do": 45, "go-la-tu": 45, "da-ro-pi": 45}
TRIALS = [("pa-bi-ku", "tu-da-ro"), ("ti-bu-do", "pi-go-la")]


def count_transitions(order, size):
    counts = np.zeros((size, size), int)
    np.add.at(counts, (order[:-1], order[1:]), 1)
    return counts


@pytest.mark.parametrize("seed", range(5))
def test_four_words_of_45_tokens_have_15_of_each_transition_but_one(seed):
    order = order_tokens([45] * 4, allow_repeats=False, rng=np.random.default_rng(seed))
    assert Counter(count_transitions(order, 4).flat) == {0: 4, 15: 11, 14: 1}


@pytest.mark.parametrize("allow_repeats", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_counts_are_exact_and_transitions_match_proportional_fitting(seed, allow_repeats):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, rng.choice([3, 30, 300]), rng.integers(3, 10))
    counts = np.minimum(counts, counts.sum() - counts.max())
    order = order_tokens(counts, allow_repeats=allow_repeats, rng=rng)
    assert np.bincount(order).tolist() == counts.tolist()
    margins = np.append(counts, 1)  # the last is the sequence's start and end
    expected = 1 - np.eye(len(margins)) * (not allow_repeats)
    for _ in range(3000):
        expected = (expected * margins / expected.sum(axis=0)).T
    transitions = count_transitions(order, len(counts))
    assert np.abs(transitions - expected[:-1, :-1]).max() < 1.2
    assert allow_repeats or transitions.trace() == 0


@pytest.mark.parametrize("counts", [[1], [3, 3], [4, 3], [51, 25, 25], [1] * 50])
def test_extreme_counts_have_no_repeats(counts):
    order = order_tokens(counts, allow_repeats=False, rng=np.random.default_rng(0))
    assert np.bincount(order).tolist() == counts
    assert all(first != second for first, second in pairwise(order))


def test_order_is_not_predictable_from_two_words_back():
    rng = np.random.default_rng(0)
    orders = np.array([order_tokens([45] * 4, allow_repeats=False, rng=rng) for _ in range(200)])
    assert len(np.unique(orders, axis=0)) == 200
    returns = orders[:, 2:] == orders[:, :-2]
    assert returns[:, :90].mean() == pytest.approx(1 / 3, abs=0.02)
    assert returns[:, 90:].mean() == pytest.approx(1 / 3, abs=0.02)


def test_script_has_a_pause_after_each_utterance():
    design = ExperimentDesign(words=WORDS, trials=TRIALS, words_per_utterance=4, pause_ms=500)
    assert list(map(len, design.create_script(np.random.default_rng(0)).runs())) == [12] * 45


def test_spaces_separate_syllables_as_hyphens_do():
    design = ExperimentDesign(words={"pa bi": np.int64(2), "ti-do": 2}, trials=[["pa bi", "bi ti"]])
    assert (design.words, design.trials) == ({"pa-bi": 2, "ti-do": 2}, [("pa-bi", "bi-ti")])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"words": {}}, "1 to 5,000 words, got 0"),
        ({"words": ["pa-bi-ku"]}, "give a dict"),
        ({"words": WORDS | {"pa-bi-ku": 0}}, r"words\['pa-bi-ku'\] must be >= 1 token, got 0"),
        ({"words": WORDS | {"pa-bi-ku": 0.5}}, "valid integer"),
        ({"words": WORDS | {"pa-bi-ku": 137}}, "must follow itself; set allow_repeats"),
        ({"words": WORDS | {"pa bi ku": 1}}, "two words have the same syllables"),
        ({"words": dict.fromkeys(WORDS, 10**9)}, "1 to 100,000 tokens"),
        ({"trials": []}, "trials, got 0"),
        ({"trials": [("pa-bi-ku", "pa bi ku")]}, "both its target and its foil"),
        ({"trials": [("pa-bi-ku", " ")]}, "at least one syllable"),
        ({"trials": ("pa-bi-ku", "tu-da-ro")}, "trials = 'pa-bi-ku'"),
        ({"pause_ms": 500}, "needs words_per_utterance"),
        ({"syllable_ms": 0}, "syllable_ms = 0"),
        ({"repeats": True}, "did you mean 'allow_repeats'"),
    ],
)
def test_invalid_design_is_refused_with_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        ExperimentDesign(**{"words": WORDS, "trials": TRIALS} | changes)
