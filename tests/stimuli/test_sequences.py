import numpy as np
import pytest
from scipy.stats import chisquare

from wordcues import SRN, InputError
from wordcues.settings.duration import Training
from wordcues.stimuli.lexicon import Lexicon, create_davis_lexicon
from wordcues.stimuli.sequences import GAP_SYMBOL, SequenceSource

LEXICON = create_davis_lexicon()
WORDS = list(LEXICON.words)
IS_BISYLLABLE = np.array([LEXICON.count_syllables(word) > 1 for word in WORDS])


def draw_sequences(count, **settings):
    source = SequenceSource(LEXICON, Training(**settings))
    return source.draw_sequences(count, np.random.default_rng(0))


def test_sequences_have_two_to_four_distinct_uniformly_drawn_words():
    units, _ = draw_sequences(60_000)
    lengths = (units >= 0).sum(axis=1)
    assert np.bincount(lengths) / 60_000 == pytest.approx([0, 0, 1 / 3, 1 / 3, 1 / 3], abs=0.01)
    four_word_units = units[lengths == 4]
    assert np.diff(np.sort(four_word_units)).all()
    for first, second in [(0, 1), (1, 3), (2, 3)]:
        pair_indices = four_word_units[:, first] * 20 + four_word_units[:, second]
        pair_counts = np.bincount(pair_indices, minlength=400).reshape(20, 20)
        assert chisquare(pair_counts[~np.eye(20, dtype=bool)]).pvalue > 1e-3


def test_repeat_words_draws_with_replacement():
    units, _ = draw_sequences(60_000, repeat_words=True)
    assert (units[:, 0] == units[:, 1]).mean() == pytest.approx(1 / 20, abs=0.005)


def test_speech_rate_is_constant_within_a_sequence():
    units, codes = draw_sequences(20_000, ambiguous_share=0)
    rate_indices = np.ma.masked_where(units < 0, codes - 2 + IS_BISYLLABLE[units])
    assert (rate_indices.min(axis=1) == rate_indices.max(axis=1)).all()
    assert set(rate_indices.compressed()) == {0, 1}
    assert rate_indices.mean() == pytest.approx(0.5, abs=0.02)


def test_one_fifth_of_unambiguous_codes_become_ambiguous():
    units, codes = draw_sequences(60_000)
    for is_bisyllable, expected in [(True, [0, 0.4, 0.6, 0]), (False, [0, 0, 0.6, 0.4])]:
        selected_codes = codes[(units >= 0) & (IS_BISYLLABLE[units] == is_bisyllable)]
        shares = np.bincount(selected_codes, minlength=4) / len(selected_codes)
        assert shares == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "simulation", ["Simulation 1", "Simulation 3", "Simulation 4", "repeated vowels"]
)
@pytest.mark.parametrize("gap_target", ["coming", "none"])
def test_encode_sequences_equals_encode_words_on_each_sequence(simulation, gap_target):
    source = SequenceSource(LEXICON, Training(gap_target=gap_target), simulation)
    sequences = source.draw_sequences(50, np.random.default_rng(1))
    expected_symbols = []
    expected_targets = []
    for units, codes in zip(sequences.units, sequences.codes, strict=True):
        words = [WORDS[unit] for unit in units if unit >= 0]
        symbols, _ = source.encode_words(words, codes[units >= 0])
        expected_symbols.extend(symbols)
        expected_targets.append(list(units) if gap_target == "coming" else [-1] * 4)
        expected_targets.extend(list(units) for _ in symbols[1:])
    steps = source.encode_sequences(sequences)
    assert steps.symbols.tolist() == expected_symbols
    assert steps.words.tolist() == expected_targets


def test_generate_blocks_yields_the_requested_count_in_bounded_blocks():
    blocks = SequenceSource(LEXICON, Training()).generate_blocks(12_345, np.random.default_rng(0))
    sequence_counts = [(block.symbols == GAP_SYMBOL).sum() for block in blocks]
    assert sum(sequence_counts) == 12_345
    assert max(sequence_counts) <= 5000


def test_lexicon_with_fewer_words_than_a_sequence_is_rejected():
    lexicon = Lexicon({"a": ("a",)}, {"a": (1,)}, ("a",))
    message = r"sequence_words = \(2, 3, 4\) needs as many words, got 1"
    with pytest.raises(InputError, match=message):
        SequenceSource(lexicon, Training()).draw_sequences(1, np.random.default_rng(0))
    with pytest.raises(InputError, match=message):
        SRN().fit(lexicon)
