from itertools import islice, pairwise

import numpy as np
import pytest

from wordcues.learners.transitions import SyllableTP
from wordcues.settings.gaps import GapConfig
from wordcues.stimuli.experiments import PENA_LANGUAGE, create_frank_script, create_saffran_script

PENA_EPOCHS = list(islice(PENA_LANGUAGE.generate_epochs(np.random.default_rng(0)), 300))
PENA_TOKENS = [word for epoch in PENA_EPOCHS for word in epoch]
PENA_SYLLABLES = [syllable for word in PENA_TOKENS for syllable in word]
PENA_TRIGRAMS = set(zip(PENA_SYLLABLES, PENA_SYLLABLES[1:], PENA_SYLLABLES[2:], strict=False))


def test_pena_epoch_has_each_word_once_and_adjacent_words_share_no_syllable():
    assert all(sorted(epoch) == sorted(PENA_LANGUAGE.list_words()) for epoch in PENA_EPOCHS)
    assert all(set(previous).isdisjoint(current) for previous, current in pairwise(PENA_TOKENS))


def test_pena_part_words_are_all_trigrams_that_span_a_word_boundary():
    assert set(PENA_LANGUAGE.create_probes()["part-word"]) == PENA_TRIGRAMS - set(PENA_TOKENS)
    assert ("li", "ki", "be") in PENA_LANGUAGE.create_probes(part_words="XCA")["part-word"]
    assert len(PENA_LANGUAGE.create_probes(part_words="CAX")["part-word"]) == 18


@pytest.mark.parametrize(
    ("options", "probe_type", "expected_count", "example"),
    [
        ({}, "rule", 12, ("pu", "be", "ki")),
        ({}, "class", 18, ("pu", "li", "ga")),
        ({"class_words": "AX'C"}, "class", 12, ("pu", "du", "ga")),
    ],
)
def test_pena_rule_and_class_words_do_not_occur_in_the_stream(
    options, probe_type, expected_count, example
):
    items = PENA_LANGUAGE.create_probes(**options)[probe_type]
    assert len(set(items) - PENA_TRIGRAMS) == expected_count
    assert example in items


@pytest.mark.parametrize("language", ["A", "B"])
@pytest.mark.parametrize(("experiment", "foil_score"), [(1, 0), (2, 2 / 3)])
def test_saffran_foils_are_non_words_in_experiment_1_and_part_words_in_2(
    experiment, language, foil_score
):
    rng = np.random.default_rng(0)
    script = create_saffran_script(GapConfig(), rng, experiment=experiment, language=language)
    model = SyllableTP().fit(script.runs())
    _, items = script.items()
    scores = [model.score(item) for item in items]
    assert min(scores[:2]) >= 0.75  # dapiku shares a syllable with buropi
    assert scores[2:] == pytest.approx([foil_score, foil_score], abs=0.08)


def test_frank_words_share_no_syllable_and_have_foils_of_each_length():
    rng = np.random.default_rng(0)
    script = create_frank_script(GapConfig(), rng, length=4, tokens=600, types=9)
    assert len({syllable for word in script.probes["word"] for syllable in word}) == 27
    assert set(map(len, script.probes["foil"])) == {2, 3, 4}
    assert list(map(len, script.utterances)) == [4] * 150
