import numpy as np
import pytest

from wordcues.core.rng import create_rng
from wordcues.learners import srn
from wordcues.settings.duration import CALIBRATION, Duration, Training
from wordcues.stimuli.lexicon import create_davis_lexicon
from wordcues.stimuli.sequences import GAP_SYMBOL, Sequences, SequenceSource
from wordcues.studies import duration

LEXICON = create_davis_lexicon()


def train_ensemble(source, seed=0):
    (ensemble,) = duration.train_ensembles(duration.train_srn, [source], seed=seed, workers=1)
    return ensemble


@pytest.mark.parametrize(
    ("simulation", "input_count", "output_count"),
    [("Simulation 1", 6, 20), ("Simulation 3", 9, 29), ("Simulation 4", 9, 47)],
)
def test_layer_sizes_match_thesis(simulation, input_count, output_count):
    task = duration.create_task(SequenceSource(LEXICON, Training(), simulation))
    network = srn.create_network(task, Training(), np.random.default_rng(0))
    assert network.hidden_weights.shape == (50 + input_count + 1, 50)
    assert network.output_weights.shape == (50 + 1, output_count)


def test_training_between_checkpoints_equals_single_pass():
    config = Training(sequences=200)
    source = SequenceSource(LEXICON, config, "Simulation 4")
    checkpoints = [0, 1, 2, 5, *range(10, 201, 10)]
    rng = create_rng(3, "sequences", 1)
    batches = [source.draw_sequences(count, rng) for count in np.diff(checkpoints)]
    units = np.vstack([batch.units for batch in batches])
    codes = np.vstack([batch.codes for batch in batches])
    symbols, words = source.encode_sequences(Sequences(units, codes))
    assert (symbols == GAP_SYMBOL).sum() == 200

    steps = srn.Steps(np.pad(symbols, 1), np.pad(words, [(1, 1), (0, 0)]))
    task = duration.create_task(source)
    initial_network = srn.create_network(task, config, create_rng(3, "weights", 1))
    expected = srn.train_network(initial_network, [steps], learning_rate=0.02)
    actual = duration.train_srn(source, seed=3, index=1)[200]
    np.testing.assert_allclose(actual.hidden_weights, expected.hidden_weights, atol=1e-4)


def test_network_cache_key_covers_config_seed_and_lexicon(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCUES_CACHE", str(tmp_path))

    def count_entries_after_training(config, lexicon=LEXICON, seed=0):
        train_ensemble(SequenceSource(lexicon, config, "Simulation 4"), seed)
        return sum(path.is_file() for path in tmp_path.rglob("*"))

    config = Training(networks=2, sequences=20)
    assert count_entries_after_training(config) == 2
    larger_config = Training().replace_fields(networks=3, sequences=20)
    assert count_entries_after_training(larger_config, create_davis_lexicon()) == 3
    assert count_entries_after_training(config, seed=1) == 5
    assert count_entries_after_training(config.replace_fields(reset=True)) == 7
    assert count_entries_after_training(config, create_davis_lexicon(feature_table=1)) == 9


def test_ensemble_history_ends_with_individually_trained_networks(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCUES_CACHE", str(tmp_path))
    source = SequenceSource(LEXICON, Training(networks=2, sequences=100), "Simulation 2")
    ensemble = train_ensemble(source)
    assert (min(ensemble.history), max(ensemble.history)) == (0, 100)
    expected = duration.train_srn(source, index=1)[100]
    assert np.array_equal(ensemble.networks[1].output_weights, expected.output_weights)
    assert not np.array_equal(ensemble.networks[0].output_weights, expected.output_weights)


def test_cooling_decays_learning_rate_linearly_to_zero(monkeypatch):
    def record_learning_rates(config):
        learning_rates = []

        def skip_training(network, blocks, learning_rate):
            learning_rates.append(learning_rate)
            return network

        monkeypatch.setattr(srn, "train_network", skip_training)
        duration.train_srn(SequenceSource(LEXICON, config))
        return learning_rates

    # There are 15 spans up to sequence 500, and 10 after it. Each has the rate of its midpoint.
    decayed_rates = np.interp(np.arange(525, 1000, 50), [500, 750, 1000], [0.02, 0.01, 0])
    expected = [0.02] * 15 + decayed_rates.tolist()
    assert record_learning_rates(Training(sequences=1000, cooling=0.5)) == pytest.approx(expected)
    assert record_learning_rates(Training(sequences=1000)) == [0.02] * 25


def test_calibration_changes_only_chosen_fields():
    origins = {Duration.model_fields[name].json_schema_extra["origin"] for name in CALIBRATION}
    assert origins == {"chosen"}
