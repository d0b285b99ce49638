import numpy as np
import pytest

from tests.notebook_references import load_chapter_code
from wordcues import TRACX, compare
from wordcues.learners.tracx import train_weights

RATE, CRITERION, OFFSET = 0.04, 0.4, 0.1
NO_REHEARSALS = np.zeros(2, bool)


@pytest.mark.parametrize(
    ("frequent_words", "test_words", "part_words", "published_errors"),
    [
        ("ax dy gz", "bx cx ey fy hz iz", "xa xd yd yg za zg", [0.49, 1.09]),
        ("xa yd zg", "xb xc ye yf zh zi", "ax ay dy dz gx gz", [0.71, 1.39]),
    ],
    ids=["forward", "backward"],
)
def test_mean_errors_match_published_values_on_perruchet_and_desaultys_languages(
    frequent_words, test_words, part_words, published_errors
):
    tokens = 70 * test_words.split() + 210 * frequent_words.split()
    errors = np.empty((100, 2))
    for seed in range(100):
        stream = list("".join(np.random.default_rng(seed).permutation(tokens)))
        model = TRACX().fit(stream, seed)
        for column, items in enumerate([test_words, part_words]):
            errors[seed, column] = -np.mean([model.score(list(item)) for item in items.split()])
    standard_errors = errors.std(axis=0) * np.sqrt(1 / 25 + 1 / 100)  # the authors report 25 runs
    assert (np.abs(errors.mean(axis=0) - published_errors) < 3 * standard_errors).all()
    assert np.mean(errors[:, 0] < errors[:, 1]) > 0.75


def test_one_update_matches_a_hand_computed_example():
    # With zero weights the output is 0, so each unit has an error of 1 and a derivative of 1 + 0.1.
    encoder = np.zeros((2, 5), np.float32)
    decoder = np.zeros((4, 3), np.float32)
    symbols = np.array([0, 1])
    error = train_weights(encoder, decoder, symbols, NO_REHEARSALS, RATE, CRITERION, OFFSET)
    assert error == pytest.approx(1 - np.tanh(0.044))  # measured after the update
    assert decoder[:, -1] == pytest.approx(0.044 * np.array([1, -1, -1, 1]))
    assert not encoder.any()
    assert not decoder[:, :-1].any()


def test_training_with_recognized_chunks_matches_the_reference_implementation():
    rng = np.random.default_rng(0)
    symbols = np.tile([0, 1, 2, 3], 60)
    encoder = rng.uniform(-0.5, 0.5, (4, 9)).astype(np.float32)
    decoder = rng.uniform(-0.5, 0.5, (8, 5)).astype(np.float32)
    rehearsals = rng.random(240) < 0.25
    bipolar_inputs = 2 * np.eye(4)[symbols] - 1
    chapter = load_chapter_code("other_languages")
    expected_encoder = chapter.train_plain_tracx(encoder, decoder, bipolar_inputs, rehearsals)[0]
    train_weights(encoder, decoder, symbols, rehearsals, RATE, CRITERION, OFFSET)
    np.testing.assert_allclose(encoder, expected_encoder, atol=1e-4)
    pair_errors = [
        train_weights(encoder, decoder, pair, NO_REHEARSALS, 0.0, CRITERION, 0.0)
        for pair in np.array([[0, 1], [1, 2], [2, 3], [3, 0]])
    ]
    assert min(pair_errors) < CRITERION


def test_predictions_agree_with_both_saffran_experiments():
    comparison = compare("tracx", findings="saffran", listeners=30, workers=1)
    assert comparison["agrees"].tolist() == ["yes", "yes"]
