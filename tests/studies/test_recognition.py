"""Measures of word recognition, in the library and in the chapters."""

from dataclasses import replace

import numpy as np
import pytest

from tests.notebook_references import load_chapter_code
from wordcues.learners import srn
from wordcues.settings.duration import Training
from wordcues.stimuli.lexicon import create_davis_lexicon
from wordcues.stimuli.sequences import SequenceSource
from wordcues.studies import duration, trials

SOURCE = SequenceSource(create_davis_lexicon(), Training(), "Simulation 4")
INITIAL_NETWORK = srn.create_network(
    duration.create_task(SOURCE), SOURCE.config, np.random.default_rng(0)
)


def create_ensemble(network):
    return duration.Ensemble(SOURCE, {0: [network]})


def test_constant_output_of_one_half_has_cross_entropy_of_twenty_bits():
    network = replace(INITIAL_NETWORK, output_weights=np.zeros_like(INITIAL_NETWORK.output_weights))
    chapter = load_chapter_code("embedded_words")
    curve, ideal_error = chapter.compute_learning_curve(create_ensemble(network), seed=0, count=50)
    assert curve["error"].item() == pytest.approx(20 * np.log(2), abs=1e-4)
    assert 3 < ideal_error < 6


def test_recognition_is_at_chance_before_training_and_above_it_after():
    def measure_percent(network):
        return trials.measure_recognition(create_ensemble(network), seed=0)["percent"].item()

    chance_percent = 100 * (4 + 9 + 16) / (2 + 3 + 4) / 20
    assert measure_percent(INITIAL_NETWORK) == pytest.approx(chance_percent, abs=4)
    history = duration.train_srn(replace(SOURCE, config=Training(sequences=30_000)))
    assert measure_percent(history[30_000]) > 2 * chance_percent


def test_ideal_observer_probabilities_sum_to_expected_word_count():
    chapter = load_chapter_code("embedded_words")
    ensemble = create_ensemble(INITIAL_NETWORK)
    probabilities, activations = chapter.compare_with_observer(ensemble, seed=0, count=40)
    assert activations.shape == (1, len(probabilities))
    totals = probabilities.reshape(-1, 20).sum(axis=1)
    assert totals[0] == pytest.approx(3)
    assert totals.max() == pytest.approx(4)


def test_duration_code_is_decodable_only_at_its_vowel_without_recurrent_weights():
    weights = 4 * INITIAL_NETWORK.hidden_weights
    weights[:50] = 0  # the rows of the context units
    ensemble = create_ensemble(replace(INITIAL_NETWORK, hidden_weights=weights))
    table = load_chapter_code("simulation_4").decode_hidden_layer(ensemble, seed=0, count=400)
    percent = table[table["decoded"] == "code"].set_index("position")["percent"]
    assert percent["last vowel"] == 100
    assert percent.drop("last vowel").max() < 70
