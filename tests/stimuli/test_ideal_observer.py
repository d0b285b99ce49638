from collections import defaultdict
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest

from wordcues.settings.duration import Training
from wordcues.stimuli.lexicon import Lexicon, create_davis_lexicon
from wordcues.stimuli.sequences import GAP_SYMBOL, SequenceSource

# "ka" + "ti" has the same phones as "kati", so some sequences are ambiguous up to their end.
SMALL_LEXICON = Lexicon(
    words={word: tuple(word) for word in ["ka", "kati", "ti", "tak", "tika"]},
    features={"k": (1, 0), "t": (0, 1), "a": (1, 1), "i": (2, 0)},
    vowels=("a", "i"),
)


def enumerate_prefix_masses(source):
    """Sum over all sequences of `source`, whose lexicon is `SMALL_LEXICON`.

    Returns:
        For each prefix of symbols, P(prefix) and then P(prefix, word) for each word, all up to a
        common factor.
    """
    config = source.config
    share = config.ambiguous_share
    vocabulary = list(SMALL_LEXICON.words)
    masses = defaultdict(lambda: np.zeros(1 + len(vocabulary)))
    for length, rate_index in product(config.sequence_words, (0, 1)):
        if config.repeat_words:
            sequences = list(product(vocabulary, repeat=length))
        else:
            sequences = list(permutations(vocabulary, length))
        for words, is_ambiguous in product(sequences, product((False, True), repeat=length)):
            probability = np.where(is_ambiguous, share, 1 - share).prod() / len(sequences)
            if probability == 0:
                continue
            base_codes = [(1 if len(word) == 4 else 2) + rate_index for word in words]
            codes = np.where(is_ambiguous, 2, base_codes).tolist()
            symbols, _ = source.encode_words(words, codes)
            mass = probability * np.array([1, *(word in words for word in vocabulary)])
            for end in range(1, len(symbols) + 1):
                masses[tuple(symbols[:end].tolist())] += mass
    return masses


@pytest.mark.parametrize(
    ("simulation", "lengths", "ambiguous_share", "repeat_words"),
    [
        ("Simulation 1", (2, 3, 4), 0.2, False),
        ("Simulation 4", (2, 3, 4), 0.2, False),
        ("Simulation 3", (1, 3), 0.0, False),
        ("repeated vowels", (2, 3), 0.5, False),
        ("Simulation 4", (2, 3), 0.2, True),
    ],
)
def test_probabilities_match_exhaustive_enumeration(
    simulation, lengths, ambiguous_share, repeat_words
):
    config = Training(
        sequence_words=lengths, ambiguous_share=ambiguous_share, repeat_words=repeat_words
    )
    source = SequenceSource(SMALL_LEXICON, config, simulation)
    masses = enumerate_prefix_masses(source)
    prefixes = list(masses)
    for index in np.random.default_rng(0).permutation(len(prefixes))[:150]:
        prefix = prefixes[index]
        step_masses = np.array([masses[prefix[: step + 1]] for step in range(len(prefix))])
        expected = step_masses[:, 1:] / step_masses[:, :1]
        probabilities = source.observer.compute_probabilities(np.array(prefix))
        np.testing.assert_allclose(probabilities, expected, atol=1e-12)


def test_probabilities_for_cap_match_a_hand_computed_example():
    source = SequenceSource(create_davis_lexicon(), Training(), "Simulation 1")
    symbols, _ = source.encode_words(["cap"], [2])
    probabilities = source.observer.compute_probabilities(symbols)
    assert probabilities[0] == pytest.approx(3 / 20)
    cap, captain, ban = probabilities[-1, :3]
    assert cap == pytest.approx(0.5 + 0.5 * 2 / 19)
    assert captain == pytest.approx(0.5 + 0.5 * 2 / 19)
    assert ban == pytest.approx(2 / 19)


def test_probabilities_are_nan_from_the_first_impossible_symbol():
    source = SequenceSource(create_davis_lexicon(), Training(), "Simulation 3")
    symbols, _ = source.encode_words(["lid", "topknot"], [3, 1])  # a slow word, then a fast one
    probabilities = source.observer.compute_probabilities(symbols)
    assert np.isfinite(probabilities[:4]).all()
    assert np.isnan(probabilities[4:]).all()


def test_probabilities_with_word_frequencies_match_a_monte_carlo_estimate():
    lexicon = replace(SMALL_LEXICON, frequencies=(8, 1, 3, 2, 6))
    source = SequenceSource(lexicon, Training(), "Simulation 4")
    sequences = source.draw_sequences(200_000, np.random.default_rng(0))
    tokens = sequences.units[sequences.units >= 0]
    expected_shares = np.array(lexicon.frequencies) / 20
    assert np.bincount(tokens) / len(tokens) == pytest.approx(expected_shares, abs=0.005)

    symbols = source.encode_sequences(sequences).symbols
    starts = np.flatnonzero(symbols == GAP_SYMBOL)[:-1]
    prefix = source.encode_words(["ka", "ti"], [2, 2])[0][:4]
    has_prefix = (symbols[starts[:, None] + np.arange(4)] == prefix).all(axis=1)
    matching_units = sequences.units[:-1][has_prefix]
    expected = [(matching_units == unit).any(axis=1).mean() for unit in range(5)]
    assert source.observer.compute_probabilities(prefix)[-1] == pytest.approx(expected, abs=0.01)
