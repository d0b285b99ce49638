"""Train gated networks on a lexicon of any size. Their tests are in `trials`."""

import math
from collections.abc import Iterable

import numpy as np

from wordcues.core.parallel import track_progress
from wordcues.core.rng import create_rng
from wordcues.learners import gru, srn
from wordcues.settings.scaling import GatedTraining
from wordcues.stimuli.lexicon import Lexicon
from wordcues.stimuli.sequences import BLOCK_SEQUENCES, DURATION_UNITS, SIMULATIONS, SequenceSource
from wordcues.studies.duration import Ensemble, train_ensembles


def create_task(source: SequenceSource) -> srn.Task:
    """Return the task of naming the words of `source`, with its configuration's extra outputs."""
    config = source.config
    weights = config.foresight * source.error_weights
    offsets = SIMULATIONS["Simulation 4"].offsets
    if config.extra_outputs == "prediction":
        weights[:, : -DURATION_UNITS.shape[1]] = 0
        offsets = (1,)
    word_count = len(source.lexicon.words)
    return srn.Task(source.inputs, weights, word_count, offsets if config.foresight else ())


def fit_task(
    task: srn.Task, blocks: Iterable[srn.Steps], config: GatedTraining, rng: np.random.Generator
) -> dict[int, gru.Network]:
    """Train a network with weights from `rng` on `blocks`, and return it by sequence count."""
    count = config.count_sequences(task.word_count)
    blocks = track_progress(blocks, math.ceil(count / BLOCK_SEQUENCES), "GRU")
    network = gru.create_network(task, config.hidden, rng)
    return {count: gru.train_network(network, blocks, count, config.batch, config.learning_rate)}


def train_gru(source: SequenceSource, seed: int = 0, index: int = 0) -> dict[int, gru.Network]:
    """Train network `index` on `source`, for `train_ensembles`."""
    count = source.config.count_sequences(len(source.lexicon.words))
    blocks = source.generate_blocks(count, create_rng(seed, "sequences", index))
    return fit_task(create_task(source), blocks, source.config, create_rng(seed, "weights", index))


def train(
    lexicon: Lexicon, config: GatedTraining, *, seed: int, workers: int | None = None
) -> Ensemble:
    """Train ``config.networks`` GRUs in parallel, or read them from the cache.

    Args:
        lexicon: The words, as from `read_lexicon`.
        config: The parameters of the networks and of training.
        seed: For all random streams.
        workers: The number of processes; None is one for each core.

    Returns:
        The networks, for the functions of `trials`.
    """
    config = config.replace_fields(sequences=config.count_sequences(len(lexicon.words)))
    source = SequenceSource(lexicon, config)
    return train_ensembles(train_gru, [source], seed=seed, workers=workers)[0]
