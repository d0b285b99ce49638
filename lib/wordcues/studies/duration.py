"""Train the networks of Davis's simulations. Their tests are in `trials`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Generic, TypeVar

import numpy as np

from wordcues.core.parallel import map_parallel, track_progress
from wordcues.core.rng import create_rng
from wordcues.learners import srn
from wordcues.settings.duration import SMALL_SAMPLE, Duration, Training
from wordcues.stimuli.lexicon import Lexicon, create_davis_lexicon
from wordcues.stimuli.sequences import GAP_SYMBOL, SIMULATIONS, SequenceSource

NetworkT = TypeVar("NetworkT")  # the `Network` of `srn` or of `gru`


@dataclass(frozen=True)
class Ensemble(Generic[NetworkT]):
    """Networks that learned from one `source`, by the number of sequences at each checkpoint."""

    source: SequenceSource
    history: dict[int, list[NetworkT]]

    @property
    def networks(self) -> list[NetworkT]:
        """The fully trained networks."""
        return self.history[max(self.history)]

    @property
    def lexicon(self) -> Lexicon:
        """The words that they learned."""
        return self.source.lexicon


def train_ensembles(
    train_network: Callable[[SequenceSource, int, int], dict[int, NetworkT]],
    sources: Sequence[SequenceSource],
    *,
    seed: int,
    workers: int | None = None,
) -> list[Ensemble[NetworkT]]:
    """Train ``config.networks`` networks on each of `sources` in parallel, through the cache.

    `train_network` takes a source, `seed` and an index, and returns that network by checkpoint. An
    index has the same random streams for every source, so comparisons are paired.
    """
    jobs = [
        (replace(source, config=source.config.replace_fields(networks=1)), seed, index)
        for source in sources
        for index in range(source.config.networks)
    ]
    results = iter(
        map_parallel(train_network, jobs, workers=workers, cache=True, description="Networks")
    )
    ensembles = []
    for source in sources:
        histories = list(islice(results, source.config.networks))
        history = {count: [networks[count] for networks in histories] for count in histories[0]}
        ensembles.append(Ensemble(source, history))
    return ensembles


def create_task(source: SequenceSource[Training]) -> srn.Task:
    """Return the task of the simulation of `source`."""
    word_count, offsets = len(source.lexicon.words), SIMULATIONS[source.simulation].offsets
    reset_symbol = GAP_SYMBOL if source.config.reset else -1
    return srn.Task(source.inputs, source.error_weights, word_count, offsets, reset_symbol)


def train_srn(source: SequenceSource, seed: int = 0, index: int = 0) -> dict[int, srn.Network]:
    """Return network `index` at the end of training; in Simulations 1 and 2, at all checkpoints."""
    config = source.config
    network = srn.create_network(create_task(source), config, create_rng(seed, "weights", index))
    rng = create_rng(seed, "sequences", index)
    no_words = np.full((1, max(config.sequence_words)), -1, np.int32)
    silence = [srn.Steps(np.array([GAP_SYMBOL], np.int32), no_words)]  # before and after training
    # Every twentieth of training, and five points within the first twentieth.
    shares = np.r_[np.linspace(0, 1, 21), 0.05 / 2.0 ** np.arange(1, 6)]
    spans = list(pairwise(sorted({round(share * config.sequences) for share in shares})))
    keeps_history = SIMULATIONS[source.simulation].cue == "none"
    history = {}
    for start, end in track_progress(spans, len(spans), "SRN"):
        if keeps_history:
            history[start] = network
        opening = silence if start == 0 else []
        closing = silence if end == config.sequences else []
        blocks = chain(opening, source.generate_blocks(end - start, rng), closing)
        remaining_share = 1 - (start + end) / 2 / config.sequences
        decay = remaining_share / config.cooling if remaining_share < config.cooling else 1
        network = srn.train_network(network, blocks, config.learning_rate * decay)
    return history | {config.sequences: network}


@dataclass(frozen=True)
class Study:
    """Davis's simulations on a reconstruction of his lexicon, under one configuration.

    Attributes:
        config: The parameters of the lexicon and of training.
        seed: For all random streams.
        workers: The number of processes; None is one for each core.
    """

    config: Duration
    seed: int = 0
    workers: int | None = None

    @property
    def lexicon(self) -> Lexicon:
        """The 20 words."""
        config = self.config
        return create_davis_lexicon(
            config.vocabulary, bisyllables=config.bisyllables, feature_table=config.feature_table
        )

    def but(self, **changes: object) -> "Study":
        """Return the study with `changes` to the fields of its `config`."""
        return replace(self, config=self.config.replace_fields(**changes))

    def fewer(self) -> "Study":
        """Return the study with at most 20 networks, as all but Simulations 3 and 4 have."""
        return self.but(networks=min(self.config.networks, SMALL_SAMPLE))

    def train(self, simulation: str) -> Ensemble[srn.Network]:
        """Return the trained networks of `simulation`, such as ``"Simulation 4"``."""
        source = SequenceSource(self.lexicon, self.config, simulation)
        return train_ensembles(train_srn, [source], seed=self.seed, workers=self.workers)[0]
