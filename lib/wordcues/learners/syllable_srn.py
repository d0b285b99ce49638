"""Laakso and Calvo's (2008) predictor of syllables (see the chapter ``syllable_network``)."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numba import njit

from wordcues.core.config import chosen, stated
from wordcues.core.rng import parse_rng
from wordcues.learners import gru, srn, syllables

SILENCE = ""  # the name of symbol 0
CORRECT_PROBABILITY = 0.8  # their tolerance of 0.2; with softmax, it bounds the other outputs too
_WEIGHT_RANGE = 0.5


class SoftmaxNetwork(NamedTuple):
    """An Elman network with one-hot inputs, logistic hidden units and softmax outputs.

    Attributes:
        input_weights: (symbols + 1, hidden); the last row is zero, for an unknown symbol.
        recurrent_weights: (hidden + 1, hidden); the last row is the bias.
        output_weights: (symbols, hidden + 1); the last column is the bias.
    """

    input_weights: np.ndarray
    recurrent_weights: np.ndarray
    output_weights: np.ndarray

    def compute_activations(self, symbols: Iterable[int]) -> srn.Activations:
        """Run `symbols` from the resting context, without learning."""
        states, outputs = [_create_resting_state(self)], []
        for symbol in symbols:
            states.append(states[-1].copy())
            outputs.append(np.empty(len(self.output_weights)))
            _propagate_forward(self, symbol, states[-2], states[-1], outputs[-1])
        return srn.Activations(np.array(states[1:])[:, :-1], np.array(outputs))


class SymbolPredictor(NamedTuple):
    """A network that predicts the next of `symbols`. With `after_silence`, an item follows one."""

    network: SoftmaxNetwork | srn.Network | gru.Network
    symbols: list[str]
    after_silence: bool

    def score_item(self, item: syllables.Symbols) -> float:
        """Return the cosine between the last symbol of `item` and the prediction for it."""
        names = syllables.parse_item(item)
        return self.score_sequence((SILENCE, *names) if self.after_silence else names)

    def score_sequence(self, names: Sequence[str]) -> float:
        """Return `score_item` for exactly the symbols `names`, of which any may be `SILENCE`."""
        unknown_index = len(self.symbols)  # an empty input, which is never predicted
        indices = [self.symbols.index(n) if n in self.symbols else unknown_index for n in names]
        if len(indices) < 2:
            return np.nan
        prediction = self.network.compute_activations(indices[:-1]).outputs[-1]
        return float(np.append(prediction, 0)[indices[-1]] / np.linalg.norm(prediction))


def encode_stream(stream: syllables.Stream) -> tuple[list[str], srn.Task, srn.Steps]:
    """Return the symbols of `stream`, the task of predicting them, and its steps.

    Symbol 0 is the silence before each run.
    """
    runs = syllables.parse_stream(stream)
    names = [SILENCE, *syllables.index_symbols(runs)]
    indices = {name: index for index, name in enumerate(names)}
    symbols = np.array([indices[name] for run in runs for name in (SILENCE, *run)], np.int32)
    one_hot = np.eye(len(names) + 1, len(names))
    task = srn.Task(one_hot, np.ones_like(one_hot), word_count=0, offsets=(1,))
    return names, task, srn.Steps(symbols, np.empty((len(symbols), 0), np.int32))


class SyllableSRN(syllables.SyllableModel):
    """Laakso and Calvo's network, for which an audible silence is one more syllable."""

    parameter_grid: ClassVar[dict[str, list]] = {"rate": [0.005, 0.02, 0.08]}
    hidden: int = stated(27, "Laakso & Calvo (2008), Study 2.", ge=1, le=2000)
    passes: int = chosen(1, "People hear the stream once.", ge=1, le=10_000)
    rate: float = chosen(srn.SRNConfig().learning_rate, "As in Part II.", gt=0, le=1)

    def fit(self, stream: syllables.Stream, rng: np.random.Generator | int = 0) -> Self:
        """Learn to predict each next syllable of `stream`, from initial weights drawn by `rng`."""
        names, _, steps = encode_stream(stream)
        network = create_network(len(names), self.hidden, parse_rng(rng))
        for _ in range(self.passes):
            train_one_pass(network, steps.symbols, self.rate)
        self._learned = SymbolPredictor(network, names, bool((steps.symbols[1:] == 0).any()))
        return self

    def score(self, item: syllables.Symbols) -> float:
        """Return how well the network predicts the last syllable of `item`, from 0 to 1."""
        return self.learned.score_item(item)


def create_network(symbol_count: int, hidden: int, rng: np.random.Generator) -> SoftmaxNetwork:
    """Return an untrained network with `hidden` units, and uniform weights from `rng`."""
    shapes = (symbol_count + 1, hidden), (hidden + 1, hidden), (symbol_count, hidden + 1)
    network = SoftmaxNetwork(*(rng.uniform(-_WEIGHT_RANGE, _WEIGHT_RANGE, s) for s in shapes))
    network.input_weights[-1] = 0
    return network


@njit(cache=True)
def _create_resting_state(network: SoftmaxNetwork) -> np.ndarray:
    """Return the hidden activations before any input, followed by a 1 for the bias."""
    state = np.full(len(network.recurrent_weights), srn.RESTING_ACTIVATION)
    state[-1] = 1
    return state


@njit(cache=True, fastmath=True)
def _propagate_forward(
    network: SoftmaxNetwork,
    symbol: int,
    context: np.ndarray,
    state: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Set `state` and `outputs` to the response to `symbol` after `context`."""
    input_weights, recurrent_weights, output_weights = network
    hidden = len(state) - 1
    for unit in range(hidden):
        state[unit] = input_weights[symbol, unit]
    for row in range(hidden + 1):
        for unit in range(hidden):
            state[unit] += context[row] * recurrent_weights[row, unit]
    for unit in range(hidden):
        state[unit] = 1 / (1 + np.exp(-state[unit]))
    for output in range(len(outputs)):
        net = 0.0
        for unit in range(hidden + 1):
            net += state[unit] * output_weights[output, unit]
        outputs[output] = net
    maximum = outputs.max()
    for output in range(len(outputs)):
        outputs[output] = np.exp(outputs[output] - maximum)
    outputs /= outputs.sum()


@njit(cache=True, fastmath=True)
def train_one_pass(network: SoftmaxNetwork, symbols: np.ndarray, rate: float) -> float:
    """Update `network` in place after each of `symbols`, and return the share predicted correctly.

    The error is the cross-entropy. The last symbol's target is the first.
    """
    input_weights, recurrent_weights, output_weights = network
    context, state = _create_resting_state(network), _create_resting_state(network)
    outputs, deltas = np.empty(len(output_weights)), np.empty(len(state))
    hidden, correct_count = len(state) - 1, 0
    for t, symbol in enumerate(symbols):
        target = symbols[(t + 1) % len(symbols)]
        _propagate_forward(network, symbol, context, state, outputs)
        correct_count += outputs[target] >= CORRECT_PROBABILITY
        deltas[:] = 0
        for output in range(len(outputs)):
            error = rate * ((output == target) - outputs[output])
            for unit in range(hidden + 1):
                deltas[unit] += error * output_weights[output, unit]
                output_weights[output, unit] += error * state[unit]
        for unit in range(hidden):
            deltas[unit] *= state[unit] * (1 - state[unit])
            input_weights[symbol, unit] += deltas[unit]
        for row in range(hidden + 1):
            for unit in range(hidden):
                recurrent_weights[row, unit] += context[row] * deltas[unit]
        context, state = state, context
    return correct_count / len(symbols)
