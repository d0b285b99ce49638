"""The Elman network of every simulation (see the chapter ``embedded_words``).

It has logistic units and a cross-entropy error, and is updated after every step. It is not
unrolled in time: the context is a copy of the last hidden state, treated as input.

Writing weights costs much more than reading them, so the kernel writes a layer's updates every
`_BLOCK_STEPS` steps. The network still learns after every step, because each product includes the
pending updates: ``x @ (W + outer(a, d))`` equals ``x @ W + (x @ a) * d``.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from wordcues.core import simd
from wordcues.core.config import Config, chosen, stated
from wordcues.core.simd import REGISTER_WIDTH, VECTOR_WIDTH, load_block, load_vector, store_vector
from wordcues.errors import InputError

RESTING_ACTIVATION = 0.5  # of the context units before any input, and after a reset
_BLOCK_STEPS = 4  # the kernel is unrolled for this value
_MAX_BLOCK = 7 * REGISTER_WIDTH  # units summed at once: two sums of each fill AVX2's registers


class SRNConfig(Config):
    """The size, initialization and learning rate of the network."""

    hidden: int = stated(50, "50 hidden units, copied to 50 context units (6.2.2).", ge=1, le=2000)
    learning_rate: float = chosen(
        0.02,
        "The training settings are in Chapter 3, which we could not get. We use logistic units, "
        "cross-entropy, no momentum, and a small step after every segment.",
        gt=0,
        le=1,
    )
    weight_range: float = chosen(
        0.5, "Initial weights are uniform within this distance of zero, as is usual.", gt=0, le=10
    )


@dataclass(frozen=True)
class Task:
    """A network's inputs, and its outputs: lexical units, then a copy of the input per offset.

    Attributes:
        inputs: (symbols, features) the input pattern of each symbol.
        error_weights: (symbols, features) the weight of the error when a copy's target is a symbol.
        word_count: The number of lexical units, which have no bias.
        offsets: The step that each copy outputs: 1 the next, 0 the current, -1 the previous.
        reset_symbol: The symbol after which the context is reset, or -1 for none.
        linear_copies: Whether the copies are linear and have a squared error; only in a GRU.
    """

    inputs: np.ndarray
    error_weights: np.ndarray
    word_count: int
    offsets: tuple[int, ...] = ()
    reset_symbol: int = -1
    linear_copies: bool = False

    @property
    def output_count(self) -> int:
        """The number of output units."""
        return self.word_count + self.inputs.shape[1] * len(self.offsets)

    @property
    def inputs_with_bias(self) -> np.ndarray:
        """(symbols, features + 1) `inputs` in single precision, with a last column of ones."""
        return np.hstack([self.inputs, np.ones((len(self.inputs), 1))]).astype(
            np.float32, order="C"
        )


class Steps(NamedTuple):
    """A block of training input.

    Attributes:
        symbols: (steps,) rows of `Task.inputs`.
        words: (steps, any) the lexical units whose target is 1, padded with -1.
    """

    symbols: np.ndarray
    words: np.ndarray


class Activations(NamedTuple):
    """The activations (steps, units) of the hidden layer and of the output layer."""

    hidden: np.ndarray
    outputs: np.ndarray


@dataclass(frozen=True)
class Network:
    """Weights and state.

    Attributes:
        hidden_weights: (context + features + 1, hidden); the last row is the bias.
        output_weights: (hidden + 1, outputs); the last row is the bias, zero for lexical units.
        context: (hidden,) the state after the last training step.
        last_steps: The last two steps of its training, of which it has yet to learn the second.
    """

    task: Task
    hidden_weights: np.ndarray
    output_weights: np.ndarray
    context: np.ndarray
    last_steps: Steps | None = None

    def compute_activations(
        self, symbols: Iterable[int], starts: Sequence[int] = ()
    ) -> Activations:
        """Run `symbols` without learning, and return to `context` at each index in `starts`."""
        padded = np.pad(np.fromiter(symbols, np.int32), 1)
        restarts = np.isin(np.arange(len(padded)) - 1, starts)
        return _run_network(self, Steps(padded, np.empty((len(padded), 0))), 0.0, restarts)[1]

    def select_outputs(self, units: list[int]) -> "Network":
        """Return the network with only the lexical `units` as outputs, which is faster."""
        task = replace(self.task, word_count=len(units), offsets=())
        return replace(self, task=task, output_weights=self.output_weights[:, units])


def create_network(task: Task, config: SRNConfig, rng: np.random.Generator) -> Network:
    """Return an untrained network for `task`, with uniform weights from `rng`."""
    hidden, limit = config.hidden, config.weight_range
    hidden_weights, output_weights = (
        rng.uniform(-limit, limit, shape).astype(np.float32)
        for shape in [(hidden + task.inputs.shape[1] + 1, hidden), (hidden + 1, task.output_count)]
    )
    output_weights[-1, : task.word_count] = 0
    context = np.full(hidden, RESTING_ACTIVATION, np.float32)
    return Network(task, hidden_weights, output_weights, context)


def train_network(network: Network, blocks: Iterable[Steps], learning_rate: float) -> Network:
    """Return `network` after one update per step of `blocks`, which are read as one stream.

    The stream's first and last steps are only the previous and next input of their neighbours.
    Training the result continues the stream. The division into blocks affects only rounding.
    """
    for steps in blocks:
        if network.last_steps:
            steps = Steps(*map(np.concatenate, zip(network.last_steps, steps, strict=True)))
        network, _ = _run_network(network, steps, learning_rate, np.empty(0, bool))
        network = replace(network, last_steps=Steps(*(part[-2:].copy() for part in steps)))
    return network


def check_indices(name: str, indices: np.ndarray, low: int, count: int) -> None:
    """Raise `InputError` unless ``low <= indices < count``. The kernels do not check bounds."""
    if indices.size and not low <= indices.min() <= indices.max() < count:
        actual = f"{indices.min()} to {indices.max()}"
        raise InputError(f"{name} must be in the range {low} to {count - 1}, got {actual}")


class _Layer(NamedTuple):
    """A layer's weights and pending updates, all padded with zeros."""

    weights: np.ndarray  # (inputs, units) without the pending updates
    bias: np.ndarray  # (units,)
    mask: np.ndarray  # (units,) 1 for a real unit and 0 for padding
    inputs: np.ndarray  # (_BLOCK_STEPS, inputs) the input at each step of the current block
    deltas: np.ndarray  # (_BLOCK_STEPS, units) the error at those steps, times the learning rate
    input_count: int  # without padding


def _create_layer(weights: np.ndarray, width: int) -> _Layer:
    """Return a `_Layer` with a copy of `weights` (inputs, units), padded to `width` units."""
    input_count, unit_count = weights.shape
    padded = simd.allocate_aligned(input_count + -input_count % 4, unit_count, width=width)
    padded[:input_count, :unit_count] = weights
    bias, mask = simd.allocate_aligned(2, unit_count, width=width)
    mask[:unit_count] = 1
    inputs = simd.allocate_aligned(_BLOCK_STEPS, input_count)
    deltas = simd.allocate_aligned(_BLOCK_STEPS, unit_count, width=width)
    return _Layer(padded, bias, mask, inputs, deltas, input_count)


def _run_network(
    network: Network, steps: Steps, learning_rate: float, restarts: np.ndarray
) -> tuple[Network, Activations]:
    """Pad, run the kernel, and unpad. It trains if `restarts` is empty, and otherwise records."""
    task = network.task
    hidden_count, output_count = len(network.context), network.output_weights.shape[1]
    symbol_count, feature_count = task.inputs.shape
    symbols, words = (np.ascontiguousarray(part, np.int32) for part in steps)
    offsets = np.array(task.offsets, np.int64)
    check_indices("symbols", symbols, 0, symbol_count)
    check_indices("words", words, -1, task.word_count)
    check_indices("offsets", offsets, -1, 2)
    if len(words) != len(symbols):
        raise InputError(f"words must have one row per symbol ({len(symbols)}), got {len(words)}")

    # Rows that need several blocks start on a cache line.
    hidden_width = REGISTER_WIDTH if hidden_count <= _MAX_BLOCK else VECTOR_WIDTH
    hidden_layer = _create_layer(network.hidden_weights, hidden_width)
    output_layer = _create_layer(network.output_weights[:-1], VECTOR_WIDTH)
    output_layer.bias[:output_count] = network.output_weights[-1]
    contexts = simd.allocate_aligned(2, hidden_count)
    contexts[0, :hidden_count], contexts[1, :hidden_count] = network.context, RESTING_ACTIVATION
    copy_tables = simd.allocate_aligned(2, symbol_count, feature_count)
    copy_tables[:, :, :feature_count] = task.inputs, task.error_weights
    targets, error_weights, has_bias = simd.allocate_aligned(3, output_count + VECTOR_WIDTH)
    error_weights[: task.word_count] = has_bias[task.word_count :] = 1
    row_count = len(symbols) - 2 if len(restarts) else 0
    hidden = simd.allocate_aligned(row_count, hidden_count)
    outputs = simd.allocate_aligned(row_count, output_count)
    _run_steps(
        (hidden_layer, output_layer, contexts),
        (task.inputs_with_bias, copy_tables, offsets, task.word_count, task.reset_symbol),
        (symbols, words, restarts, np.float32(learning_rate)),
        (targets, error_weights, has_bias),
        (simd.allocate_aligned(hidden_count), simd.allocate_aligned(output_count)),
        (hidden, outputs),
    )
    hidden_weights = hidden_layer.weights[: hidden_layer.input_count, :hidden_count].copy()
    output_weights = np.vstack([output_layer.weights[:hidden_count], output_layer.bias])
    context = contexts[0, :hidden_count].copy()
    trained = Network(task, hidden_weights, output_weights[:, :output_count], context)
    return trained, Activations(hidden[:, :hidden_count], outputs[:, :output_count])


def _create_forward_block(width: int) -> Any:
    """Return the function that computes the activations of `width` units from `column` on."""

    def activate_units(operands: Any, column: int) -> None:
        layer, inputs, overlaps, activations = operands
        weights, stride = layer.weights, len(layer.bias)
        even = load_block(layer.bias, column, width)
        odd = simd.broadcast_scalar(0, width)  # two sums hide the latency of an addition
        for row in range(0, layer.input_count, 2):
            start = row * stride + column
            even = even + inputs[np.uint64(row)] * load_block(weights, start, width)
            odd = odd + inputs[np.uint64(row + 1)] * load_block(weights, start + stride, width)
        net = even + odd
        for step in range(_BLOCK_STEPS - 1):
            net = net + overlaps[step] * load_block(layer.deltas[step], column, width)
        mask = load_block(layer.mask, column, width)
        store_vector(activations, column, simd.compute_sigmoid(net) * mask)

    return activate_units


def _create_dot_block(width: int) -> Any:
    """Return the function that adds the share of `width` columns to ``matrix @ vector``."""

    def add_dot_products(operands: Any, column: int) -> None:
        matrix, vector, products = operands
        row_count, stride = matrix.shape
        values = load_block(vector, column, width)
        for row in range(0, row_count, 4):
            start = row * stride + column
            terms = (
                values * load_block(matrix, start, width),
                values * load_block(matrix, start + stride, width),
                values * load_block(matrix, start + 2 * stride, width),
                values * load_block(matrix, start + 3 * stride, width),
            )
            sums = simd.sum_four_vectors(terms)
            store_vector(products, row, sums + load_block(products, row, 4) if column else sums)

    return add_dot_products


_activate_units = simd.compile_column_loop(_create_forward_block, _MAX_BLOCK, REGISTER_WIDTH)
# This block width sets the order of a summation, so it is the same on every processor.
_compute_dot_products = simd.compile_column_loop(_create_dot_block, 4 * VECTOR_WIDTH, VECTOR_WIDTH)


@simd.compile_inline
def _compute_overlaps(history: np.ndarray, step: int, buffer: np.ndarray) -> Any:
    """Return the dot products of ``history[step]`` with rows 0 to 2; 0 from row `step` on."""
    zero = np.float32(0)
    if step == 0:
        return zero, zero, zero
    _compute_dot_products((history, history[step], buffer), 0, history.shape[1])
    return buffer[0], buffer[1] if step > 1 else zero, buffer[2] if step > 2 else zero


@simd.compile_inline
def _propagate_forward(layer: _Layer, step: int, activations: Any, buffer: np.ndarray) -> None:
    """Set `activations` to the layer's response to ``layer.inputs[step]``."""
    overlaps = _compute_overlaps(layer.inputs, step, buffer)
    _activate_units((layer, layer.inputs[step], overlaps, activations), 0, len(layer.bias))


@simd.compile_inline
def _propagate_backward(layer: _Layer, step: int, input_deltas: Any, buffer: np.ndarray) -> None:
    """Set `input_deltas` to ``layer.deltas[step]`` passed back to the layer's logistic inputs."""
    overlaps = _compute_overlaps(layer.deltas, step, buffer)
    _compute_dot_products((layer.weights, layer.deltas[step], buffer), 0, len(layer.bias))
    for unit in range(0, len(input_deltas), REGISTER_WIDTH):
        error = load_block(buffer, unit, REGISTER_WIDTH)
        for row in range(_BLOCK_STEPS - 1):
            error = error + overlaps[row] * load_block(layer.inputs[row], unit, REGISTER_WIDTH)
        activation = load_block(layer.inputs[step], unit, REGISTER_WIDTH)
        store_vector(input_deltas, unit, error * (activation * (1 - activation)))


@simd.compile_inline
def _get_column(history: np.ndarray, index: Any) -> Any:
    """Return ``history[:, index]`` as a tuple, which stays in registers."""
    return history[0, index], history[1, index], history[2, index], history[3, index]


@simd.compile_inline
def _write_updates(layer: _Layer, step_count: int) -> None:
    """Add the updates of the first `step_count` steps to the weights, two rows at a time."""
    weights, stride = layer.weights, len(layer.bias)
    for start in range(step_count * stride, _BLOCK_STEPS * stride, REGISTER_WIDTH):
        store_vector(layer.deltas, start, simd.broadcast_scalar(0, REGISTER_WIDTH))
    for row in range(0, layer.input_count, 2):
        even_inputs = _get_column(layer.inputs, np.uint64(row))  # unsigned, to skip a sign test
        odd_inputs = _get_column(layer.inputs, np.uint64(row + 1))
        for column in range(0, stride, REGISTER_WIDTH):
            start = row * stride + column
            even = load_block(weights, start, REGISTER_WIDTH)
            odd = load_block(weights, start + stride, REGISTER_WIDTH)
            for step in range(_BLOCK_STEPS):
                delta = load_block(layer.deltas, step * stride + column, REGISTER_WIDTH)
                even, odd = even + even_inputs[step] * delta, odd + odd_inputs[step] * delta
            store_vector(weights, start, even)
            store_vector(weights, start + stride, odd)


@simd.compile_inline
def _copy_vectors(source: np.ndarray, destination: np.ndarray) -> None:
    for index in range(0, len(source), VECTOR_WIDTH):
        store_vector(destination, index, load_vector(source, index))


@simd.compile_kernel
def _run_steps(state: Any, task: Any, stream: Any, loss: Any, scratch: Any, record: Any) -> None:
    """Train `state` in place on the stream's inner steps; if `record` has rows, only fill those."""
    hidden_layer, output_layer, contexts = state
    inputs, copy_tables, offsets, word_count, reset_symbol = task
    symbols, words, restarts, learning_rate = stream
    targets, error_weights, has_bias = loss
    products, outputs = scratch
    recorded_hidden, recorded_outputs = record
    initial_context, resting_context, context = contexts[0], contexts[1], contexts[0]
    step = 0  # the index within the block

    for t in range(1, len(symbols) - 1):
        if len(restarts) and restarts[t]:
            context = initial_context
        layer_input, hidden = hidden_layer.inputs[step], output_layer.inputs[step]
        _copy_vectors(context, layer_input)
        for feature, value in enumerate(inputs[symbols[t]]):
            layer_input[np.uint64(output_layer.input_count + feature)] = value
        for index, offset in enumerate(offsets):
            symbol = np.uint64(symbols[np.uint64(t + offset)])
            start = word_count + index * (inputs.shape[1] - 1)
            _copy_vectors(copy_tables[0, symbol], targets[start:])
            _copy_vectors(copy_tables[1, symbol], error_weights[start:])
        for word in words[t]:
            targets[word] = 1  # the padding value -1 addresses a spare element
        _propagate_forward(hidden_layer, step, hidden, products)
        _propagate_forward(output_layer, step, outputs, products)
        context = resting_context if symbols[t] == reset_symbol else hidden
        if len(recorded_outputs):
            _copy_vectors(hidden, recorded_hidden[t - 1])
            _copy_vectors(outputs, recorded_outputs[t - 1])
            continue

        for unit in range(0, len(outputs), VECTOR_WIDTH):
            error = load_vector(targets, unit) - load_vector(outputs, unit)
            delta = error * (load_vector(error_weights, unit) * learning_rate)
            store_vector(output_layer.deltas[step], unit, delta)
            bias = load_vector(output_layer.bias, unit) + delta * load_vector(has_bias, unit)
            store_vector(output_layer.bias, unit, bias)
        for word in words[t]:
            targets[word] = 0
        _propagate_backward(output_layer, step, hidden_layer.deltas[step], products)
        step += 1
        if step == _BLOCK_STEPS or t == len(symbols) - 2:
            _write_updates(hidden_layer, step)
            _write_updates(output_layer, step)
            step = 0
    _copy_vectors(context, initial_context)
