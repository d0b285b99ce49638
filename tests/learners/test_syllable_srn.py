"""Laakso and Calvo's network."""

import numpy as np
import pytest

from tests.notebook_references import load_chapter_code
from wordcues.learners import syllable_srn
from wordcues.learners.syllable_srn import SILENCE, SyllableSRN
from wordcues.stimuli.experiments import PENA_LANGUAGE

CHAPTER = load_chapter_code("syllable_network")


@pytest.mark.parametrize("seed", range(4))
def test_one_pass_matches_the_reference_implementation(seed):
    rng = np.random.default_rng(seed)
    network = syllable_srn.create_network(6, hidden=3 + 8 * seed, rng=rng)
    symbols = rng.integers(6, size=50)
    expected = CHAPTER.train_plain_epoch(network, symbols, rate=0.2)
    syllable_srn.train_one_pass(network, symbols, rate=0.2)
    for actual_matrix, expected_matrix in zip(network, expected, strict=True):
        np.testing.assert_allclose(actual_matrix, expected_matrix, atol=1e-10)


def test_update_is_the_finite_difference_gradient_of_the_log_probability():
    def create_network():
        return syllable_srn.create_network(3, hidden=4, rng=np.random.default_rng(0))

    trained, initial = create_network(), create_network()
    syllable_srn.train_one_pass(trained, np.array([1]), rate=1.0)  # its target is itself
    baseline = np.log(initial.compute_activations([1]).outputs[0, 1])
    for layer, matrix in enumerate(initial):
        for index in np.ndindex(matrix.shape):
            perturbed = create_network()
            perturbed[layer][index] += 1e-7
            slope = (np.log(perturbed.compute_activations([1]).outputs[0, 1]) - baseline) / 1e-7
            assert trained[layer][index] - matrix[index] == pytest.approx(slope, abs=1e-5)


def test_scores_approach_the_cosines_of_the_true_probabilities():
    rng = np.random.default_rng(0)
    words = [PENA_LANGUAGE.list_words()[index] for index in rng.integers(9, size=900)]
    model = SyllableSRN(passes=60).fit(words)
    assert model.score("pu-li-ki") > 0.98  # the last syllable is certain
    middle_scores = [model.score(("pu", middle)) for middle in PENA_LANGUAGE.middle]
    assert np.mean(middle_scores) == pytest.approx(3**-0.5, abs=0.03)  # one of three


@pytest.mark.parametrize(
    ("item", "expected"),
    [("ki be li", "ki # be li"), ("li ki be", "li ki # be"), ("pu be ki", "# pu be ki")],
)
def test_third_test_puts_one_gap_before_the_syllable_that_starts_a_word(item, expected):
    sequence = CHAPTER.insert_gap(tuple(item.split()), "gap before the word")
    assert " ".join("#" if name == SILENCE else name for name in sequence) == expected


def test_published_probes_have_the_class_words_that_laakso_and_calvo_list():
    expected = (
        "beduki bekidu bepudu bepuki betadu betaki pubedu pubega puduga pugadu putadu putaga "
        "tabega tabeki tagaki takiga tapuga tapuki"
    )
    class_words = PENA_LANGUAGE.create_published_probes()["class"]
    assert sorted(map("".join, class_words)) == expected.split()
