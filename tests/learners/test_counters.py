"""The n-gram counter, and Retention & Recognition."""

import math

import numpy as np
import pytest

from tests.notebook_references import load_chapter_code
from wordcues.learners.ngram import NGramCounter
from wordcues.learners.retention import RetentionRecognition
from wordcues.studies.benchmark import read_conditions
from wordcues.studies.prediction import score_items

RUNS = [list("ab"), list("cabd"), list("abcdc"), list("da"), list("b")]


@pytest.mark.parametrize(
    ("parameters", "count"),
    [
        ({"pause_weight": 1}, 3),  # the last a and b are in different runs
        ({"pause_weight": 3}, 3 + 1 + 3),
        ({"pause_weight": 3, "span": 4}, 3 + 3),
        ({"pause_weight": 1, "half_life": 3}, 2**-4 + 2**-3 + 2**-2),
    ],
)
def test_ngram_count_matches_a_hand_computed_case(parameters, count):
    model = NGramCounter(prior=2, **parameters).fit(RUNS)
    assert model.score("a-b") == pytest.approx(math.log(1 + count / 2))
    assert model.score("a-z") == model.score("z-a") == 0


def test_ngram_takes_the_ends_of_the_stream_for_no_pauses():
    model = NGramCounter(prior=1, pause_weight=3).fit([list("ab"), list("cd"), list("ef")])
    counts = [math.expm1(model.score(item)) for item in ("a-b", "c-d", "e-f")]
    assert counts == pytest.approx([3, 9, 3])


def test_ngram_subtracts_the_familiarity_of_the_syllables():
    model = NGramCounter(prior=1, pause_weight=1, syllable_weight=1).fit(RUNS)
    assert model.score("c-a") == pytest.approx(math.log(2) - (math.log(4) + math.log(5)) / 2)


def test_scoring_does_not_change_a_counter():
    model = NGramCounter().fit(RUNS)
    model.score("a-b")
    assert model == NGramCounter().fit(RUNS) != NGramCounter().fit(RUNS[1:])


def test_retention_counts_every_segment_if_retention_is_certain():
    model = RetentionRecognition(retention=1, no_pause=1).fit(RUNS)
    counts = [math.expm1(model.score(item)) for item in ("a-b", "c-a-b-d", "a-z", "a-b-c-a-b")]
    assert counts == pytest.approx([4, 1, 0, 0])  # a segment may span a pause


def test_retention_without_recognition_has_a_binomial_count():
    model = RetentionRecognition(interference=0).fit([list("abc")] * 10_000)
    assert math.expm1(model.score("a-b")) == pytest.approx(10_000 * 0.5**2, rel=0.06)
    assert math.expm1(model.score("b-c")) == pytest.approx(10_000 * 0.5**2 * 0.3, rel=0.12)


@pytest.mark.parametrize("seed", range(3))
def test_retention_matches_the_chapter_loop(seed):
    run = tuple(np.random.default_rng(seed).choice(list("abc"), 300).tolist())
    draws = np.random.default_rng(seed).random((300, 4, 2))
    expected = load_chapter_code("other_languages").run_plain_retention(run, draws, d=0.99)
    model = RetentionRecognition(interference=0.99).fit([run], rng=seed)
    assert len(model.learned[1]) == len(expected)
    assert all(model.score(item) == np.log1p(count) for item, count in expected.items())


@pytest.mark.parametrize(
    ("experiment", "retention", "published"),
    [("exp1", 0.5, 0.98), ("exp2", 0.5, 0.94), ("exp3", 0.1, 0.98)],
)
def test_retention_approaches_the_published_fits_to_frank_et_al(experiment, retention, published):
    """As in Alhama & Zuidema (2017), the choice is a ratio of counts, and the model is fitted."""
    conditions = read_conditions().query("study == 'frank2010'")
    conditions = conditions[conditions["condition"].str.startswith(experiment)]
    model = RetentionRecognition(retention=retention, miss=0.9, no_pause=0.03)
    shares = []
    for design in conditions["design"]:
        counts = np.expm1(score_items([model], design, seed=0, listener_count=20)) + 1e-9
        targets, foils = (
            counts[..., [design.items.index(item) for item in items]]
            for items in zip(*design.trials, strict=True)
        )
        shares.append(np.mean(targets / (targets + foils)))
    assert np.corrcoef(conditions["percent_correct"], shares)[0, 1] > published - 0.1
