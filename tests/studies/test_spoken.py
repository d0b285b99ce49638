from itertools import product

import numpy as np
import pytest

from tests.notebook_references import load_chapter_code
from wordcues.settings.scaling import SpokenTraining
from wordcues.stimuli.lexicon import create_davis_lexicon
from wordcues.stimuli.sequences import SequenceSource
from wordcues.studies import spoken

CONFIG = SpokenTraining(sequences=3000, spread=0, sequence_words=[1], cue=0.25)


def create_source(config):
    return SequenceSource(create_davis_lexicon(config.vocabulary), config)


def test_word_durations_match_table_6_1_and_embedded_words_share_tokens():
    (steps,) = spoken.generate_blocks(create_source(CONFIG), seed=0, index=0)
    starts = np.flatnonzero(steps.symbols == 0)
    tokens_by_unit = {}
    for unit, symbols in zip(
        steps.words[starts, 0], np.split(steps.symbols, starts[1:]), strict=True
    ):
        tokens_by_unit.setdefault(unit, []).append(symbols[1:])  # without the silent frame
    cap_tokens = tokens_by_unit[0]
    captain_tokens = tokens_by_unit[1]
    assert np.mean(list(map(len, cap_tokens))) * 20 == pytest.approx((200 + 250) / 2, abs=12)
    assert np.mean(list(map(len, captain_tokens))) * 20 == pytest.approx(160 + 200, abs=20)
    assert {token[0] for token in cap_tokens} & {token[0] for token in captain_tokens}
    assert all((np.diff(token) == 1).all() for token in cap_tokens)


def test_chapter_test_lengths_are_disjoint_from_training_lengths(monkeypatch):
    synthesize_context = load_chapter_code("duration_from_sound").synthesize_context
    chapter_globals = synthesize_context.__globals__
    monkeypatch.setitem(chapter_globals, "syllables_by_word", {"short": ["a"], "long": ["a", "b"]})
    monkeypatch.setitem(chapter_globals, "synthesize_token", lambda _, length_ms: length_ms)
    test_lengths_ms = set()
    for word, slowness, cue in product(["short", "long"], [0, 0.5, 1], np.linspace(0, 0.5, 51)):
        test_lengths_ms.update(synthesize_context(word, slowness, CONFIG.replace_fields(cue=cue)))
    assert len(test_lengths_ms) > 20
    assert test_lengths_ms.isdisjoint(spoken.TRAINING_MS.tolist())


def test_activations_are_independent_of_other_sequences_in_batch():
    compute_activations = load_chapter_code("duration_from_sound").compute_lexical_activations
    source = create_source(CONFIG.replace_fields(sequences=50))
    network = spoken.train_spoken_gru(source, seed=0, index=0)[50]
    first, second = np.split(np.random.default_rng(0).normal(size=(17, 13)), [7])
    batch_outputs = compute_activations(network, [first, second])
    assert [outputs.shape for outputs in batch_outputs] == [(7, 20), (10, 20)]
    (expected,) = compute_activations(network, [second])
    np.testing.assert_allclose(batch_outputs[1], expected, atol=1e-6)
