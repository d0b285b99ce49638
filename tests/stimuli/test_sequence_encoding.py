"""The input symbols and patterns by which `SequenceSource` encodes words."""

import pytest

from wordcues.settings.duration import Training
from wordcues.stimuli.lexicon import create_davis_lexicon
from wordcues.stimuli.sequences import CODE_COUNT, SequenceSource, get_duration_code

LEXICON = create_davis_lexicon()


def create_source(simulation):
    return SequenceSource(LEXICON, Training(), simulation)


def test_duration_codes_match_table_6_1():
    assert get_duration_code(LEXICON, "captain", "fast") == 1
    assert get_duration_code(LEXICON, "cap", "fast") == 2
    assert get_duration_code(LEXICON, "captain", "slow") == 2
    assert get_duration_code(LEXICON, "cap", "slow") == 3


@pytest.mark.parametrize(
    ("simulation", "code", "expected_durations"),
    [
        ("Simulation 1", 1, [[], [], [], []]),
        ("Simulation 3", 1, [[0, 0, 0], [1, 1, 1], [1, 1, 1], [1, 1, 1]]),
        ("Simulation 3", 2, [[0, 0, 0], [0, 1, 1], [0, 1, 1], [0, 1, 1]]),
        ("Simulation 4", 3, [[0, 0, 0], [0, 0, 0], [0, 0, 1], [0, 0, 0]]),
        ("graded unit", 2, [[0], [2 / 3], [2 / 3], [2 / 3]]),
    ],
)
def test_inputs_are_a_zero_gap_then_features_and_duration(simulation, code, expected_durations):
    source = create_source(simulation)
    symbols, _ = source.encode_words(["lid"], [code])
    inputs = source.inputs[symbols]
    phone_features = [list(LEXICON.features[phone]) for phone in "lɪd"]
    assert inputs[:, :6].tolist() == [[0] * 6, *phone_features]
    assert inputs[:, 6:].tolist() == expected_durations


def test_simulation_4_weights_the_duration_error_only_on_vowels():
    source = create_source("Simulation 4")
    symbols, _ = source.encode_words(["lid"], [2])
    error_weights = source.error_weights[symbols]
    assert error_weights[:, :6].all()
    assert error_weights[:, 6:].sum(axis=1).tolist() == [0, 0, 3, 0]
    assert create_source("Simulation 3").error_weights.all()


def test_repeated_vowels_encode_duration_without_additional_units():
    source = create_source("repeated vowels")
    symbols, end_steps = source.encode_words(["lid", "captain"], [3, 2])
    assert "".join(source.phones[symbol // CODE_COUNT] for symbol in symbols) == "#lɪɪɪdkææptɪɪn"
    assert end_steps.tolist() == [0, 1, 4, 5, 6, 8, 9, 10, 12, 13]
    assert source.inputs.shape[1] == 6
