"""TRACX (French, Addyman & Mareschal 2011): a pair that is recognized becomes one chunk.

The steps and the defaults are those of the authors' code, InfantLab/TRACX-matlab.
"""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from numba import njit

from wordcues.core.config import chosen, stated
from wordcues.core.rng import parse_rng
from wordcues.learners import syllables
from wordcues.learners.syllables import SILENCE_INDEX


class _Autoencoder(NamedTuple):
    index_by_symbol: dict[str, int]
    encoder: np.ndarray
    decoder: np.ndarray


class TRACX(syllables.SyllableModel):
    """An autoencoder of two inputs. If it reproduces them well, its hidden layer is the next left.

    A syllable is +1 on its own unit and -1 on the rest. All units are tanh.

    Args:
        rate: The learning rate.
        criterion: The largest error at which a pair is recognized.
        rehearsal: The probability of learning when the left input is a chunk.
        offset: Added to the derivative of tanh.
        passes: The number of passes through the stream.
        spread: The largest magnitude of an initial weight.
        audible_ms: The shortest silence that ends a run.
    """

    parameter_grid: ClassVar[dict[str, list]] = {"rate": [0.01, 0.04, 0.16]}
    rate: float = stated(0.04, "The learning rate.", gt=0, le=1)
    criterion: float = stated(0.4, "A pair is recognized if its largest error is below this.", ge=0)
    rehearsal: float = stated(
        0.25, "The probability of learning when the left input is a chunk.", ge=0, le=1
    )
    offset: float = stated(0.1, "Fahlman's addition to the derivative of tanh.", ge=0, le=1)
    passes: int = chosen(1, "People hear the stream once.", ge=1, le=10_000)
    spread: float = stated(0.5, "Initial weights lie within this distance of zero.", gt=0, le=10)

    def fit(self, stream: syllables.Stream, rng: np.random.Generator | int = 0) -> Self:
        """Learn from each run of a stream, and return the model.

        Args:
            stream: A list of symbols, or a list of such runs with silences between them.
            rng: A generator or a seed, for the initial weights and the rehearsals.

        Raises:
            InputError: If `stream` or `rng` is invalid.
        """
        runs, rng = syllables.parse_stream(stream), parse_rng(rng)
        indices, symbols = runs.encoding
        size = len(indices)
        encoder, decoder = (
            rng.uniform(-self.spread, self.spread, shape).astype(np.float32)
            for shape in [(size, 2 * size + 1), (2 * size, size + 1)]
        )
        for _ in range(self.passes):
            rehearsals = rng.random(len(symbols)) < self.rehearsal
            train_weights(
                encoder, decoder, symbols, rehearsals, self.rate, self.criterion, self.offset
            )
        self._learned = _Autoencoder(indices, encoder, decoder)
        return self

    def score(self, item: syllables.Symbols) -> float:
        """Return minus the largest error at the end of `item`, with all before it as one chunk."""
        indices, encoder, decoder = self.learned
        symbols = np.array([indices.get(name, len(indices)) for name in syllables.parse_item(item)])
        rehearsals = np.zeros(len(symbols), bool)
        return -train_weights(encoder, decoder, symbols, rehearsals, 0.0, np.inf, 0.0)


@njit(cache=True, fastmath={"reassoc", "contract"})
def train_weights(
    encoder: np.ndarray,
    decoder: np.ndarray,
    symbols: np.ndarray,
    rehearsals: np.ndarray,
    rate: float,
    criterion: float,
    offset: float,
) -> float:
    """Update the weights in place from `symbols`, and return the last pair's largest error.

    Args:
        encoder: (size, 2 * size + 1) weights into the hidden layer; the last column is the bias.
        decoder: (2 * size, size + 1) weights into the output layer, likewise.
        symbols: (steps,) the index of each syllable, or -1 for a silence.
        rehearsals: (steps,) whether to learn at that step if the left input is a chunk.
        rate: The learning rate.
        criterion: The largest error at which a pair is recognized.
        offset: Added to the derivative of tanh.
    """
    size, error = len(encoder), np.nan
    inputs, hidden = np.ones(2 * size + 1, np.float32), np.ones(size + 1, np.float32)
    left, right, targets = inputs[:size], inputs[size:-1], inputs[:-1]
    for step, symbol in enumerate(symbols):
        left_is_chunk = error < criterion
        left[:] = hidden[:-1] if left_is_chunk else right
        for unit in range(size):
            right[unit] = 1 if unit == symbol else -1
        if step == 0 or symbol == SILENCE_INDEX or symbols[step - 1] == SILENCE_INDEX:
            error = np.nan
            continue
        outputs = _propagate_inputs(encoder, decoder, inputs, hidden)
        if not left_is_chunk or rehearsals[step]:
            output_deltas = ((targets - outputs) * (1 - outputs**2 + offset)).astype(np.float32)
            _add_outer_product(decoder, rate * output_deltas, hidden)
            hidden_deltas = (output_deltas @ decoder)[:-1] * (1 - hidden[:-1] ** 2 + offset)
            _add_outer_product(encoder, rate * hidden_deltas, inputs)
            outputs = _propagate_inputs(encoder, decoder, inputs, hidden)
        error = np.abs(targets - outputs).max()
    return error


@njit(cache=True, fastmath={"reassoc", "contract"})
def _propagate_inputs(
    encoder: np.ndarray, decoder: np.ndarray, inputs: np.ndarray, hidden: np.ndarray
) -> np.ndarray:
    """Write the activations for `inputs` to `hidden`, and return the output layer's."""
    hidden[:-1] = np.tanh(encoder @ inputs)
    return np.tanh(decoder @ hidden)


@njit(cache=True, fastmath={"reassoc", "contract"})
def _add_outer_product(weights: np.ndarray, deltas: np.ndarray, inputs: np.ndarray) -> None:
    for unit in range(len(deltas)):
        delta = np.float32(deltas[unit])
        for source in range(len(inputs)):
            weights[unit, source] += delta * inputs[source]
