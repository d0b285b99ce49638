"""A gated recurrent network, trained through time (see the chapter ``larger_lexicon``).

It takes the `Task` and `Steps` of the SRN. Symbol 0 opens a sequence, and the state is zero there.
Gradients are propagated back to that point, and Adam learns from a batch of sequences at a time.
In a packed batch, the rows are every sequence's first step, then every second step, and so on.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy.special import expit

from wordcues.core import simd
from wordcues.core.simd import VECTOR_WIDTH, compute_sigmoid, load_vector, store_vector
from wordcues.learners.srn import Activations, Steps, Task, check_indices

WARM_UP_SHARE = 0.1  # of training, over which the learning rate rises; it then falls to zero
_PANEL_WIDTH = 2 * simd.REGISTER_WIDTH
_TILE_ROWS = 6  # a tile's sums fill 12 of the 16 registers of AVX2


class Weights(NamedTuple):
    """Each matrix, padded with zeros to whole vectors. The gates are reset, update, candidate."""

    input: np.ndarray  # (features + 1, 3 * hidden); the last row is the bias
    recurrent: np.ndarray  # (hidden, 3 * hidden)
    output: np.ndarray  # (hidden, outputs)
    output_bias: np.ndarray  # (outputs,)


class _Buffers(NamedTuple):
    """Values with a row for each step of a packed batch."""

    gates: np.ndarray
    recurrent_preactivations: np.ndarray
    previous_hidden: np.ndarray
    hidden: np.ndarray
    hidden_gradients: np.ndarray
    outputs: np.ndarray


@dataclass(frozen=True)
class Network:
    """A task, the number of hidden units, and the weights."""

    task: Task
    hidden: int
    weights: Weights

    def compute_activations(
        self, symbols: Iterable[int], starts: Sequence[int] = ()
    ) -> Activations:
        """Run `symbols`, and reset the state at symbol 0 and at each index in `starts`."""
        task, weights = self.task, self.weights
        symbols = np.fromiter(symbols, np.int32)
        check_indices("symbols", symbols, 0, len(task.inputs))
        edges = np.unique([0, *starts, *np.flatnonzero(symbols == 0), len(symbols)])
        steps, _, time_starts = _pack_batch(edges[:-1], np.diff(edges))
        buffers = _allocate_buffers(weights, len(steps))
        np.matmul(task.inputs_with_bias[symbols[steps]], weights.input, out=buffers.gates)
        _propagate_forward(time_starts, _pack_matrix(weights.recurrent), buffers)
        hidden = buffers.hidden[np.argsort(steps)]
        nets = (hidden @ weights.output + weights.output_bias)[:, : task.output_count]
        outputs = np.where(_create_sigmoid_mask(task), expit(nets), nets)
        return Activations(hidden[:, : self.hidden], outputs)

    def select_outputs(self, units: list[int]) -> "Network":
        """Return the network with only the lexical `units` as outputs, which is faster."""
        task = replace(self.task, word_count=len(units), offsets=())
        output, bias = self.weights.output[:, units], self.weights.output_bias[units]
        return Network(task, self.hidden, self.weights._replace(output=output, output_bias=bias))


def create_network(task: Task, hidden: int, rng: np.random.Generator) -> Network:
    """Return an untrained network of `hidden` units, whose biases expect three words a sequence."""
    is_hidden = np.arange(simd.allocate_aligned(hidden).size) < hidden
    output_units = np.arange(simd.allocate_aligned(task.output_count).size)
    masks = [
        np.outer(np.ones(task.inputs.shape[1] + 1), np.tile(is_hidden, 3)),
        np.outer(is_hidden, np.tile(is_hidden, 3)),
        np.outer(is_hidden, output_units < task.output_count),
    ]
    arrays = [rng.uniform(-1, 1, mask.shape) * mask / hidden**0.5 for mask in masks]
    lexical_bias = -np.log(max(task.word_count / 3 - 1, 1))
    arrays.append(np.where(output_units < task.word_count, lexical_bias, 0))
    return Network(task, hidden, Weights(*(array.astype(np.float32) for array in arrays)))


def train_network(
    network: Network,
    blocks: Iterable[Steps],
    sequence_count: int,
    batch_size: int,
    peak_rate: float,
) -> Network:
    """Return `network` after training on `blocks`, which hold `sequence_count` sequences."""
    flat_weights = np.concatenate(network.weights, axis=None)
    flat_gradients = np.zeros_like(flat_weights)
    moments = np.zeros((2, len(flat_weights)), np.float32)
    gradients = _unflatten_weights(flat_gradients, network.weights)
    network = replace(network, weights=_unflatten_weights(flat_weights, network.weights))
    backpropagation = Backpropagation(network)
    done_count = update_count = 0
    for steps in blocks:
        block_edges = np.r_[np.flatnonzero(steps.symbols == 0), len(steps.symbols)]
        for start in range(0, len(block_edges) - 1, batch_size):
            edges = block_edges[start : start + batch_size + 1]
            backpropagation.compute_gradients(steps, edges, gradients)
            progress = (done_count + (len(edges) - 1) / 2) / sequence_count
            done_count += len(edges) - 1
            update_count += 1
            rate = peak_rate * min(progress / WARM_UP_SHARE, (1 - progress) / (1 - WARM_UP_SHARE))
            # The mean over the batch's steps, clipped to a norm of 1.
            scale = 1 / max(edges[-1] - edges[0], np.sqrt(flat_gradients @ flat_gradients))
            _apply_adam(flat_weights, flat_gradients, moments, scale, rate, update_count)
    return network


class Backpropagation:
    """Backpropagation through time, with buffers that are reused from batch to batch."""

    def __init__(self, network: Network) -> None:
        task = network.task
        self.weights = network.weights
        self.inputs = task.inputs_with_bias
        self.buffers = _allocate_buffers(network.weights, 0)
        sigmoid_mask = simd.allocate_aligned(task.output_count)
        sigmoid_mask[: task.output_count] = _create_sigmoid_mask(task)
        tables = np.array([task.inputs, task.error_weights], np.float32, order="C")
        self.kernel_task = *tables, np.array(task.offsets, np.int64), task.word_count, sigmoid_mask

    def compute_gradients(self, stream: Steps, edges: np.ndarray, gradients: Weights) -> None:
        """Set `gradients` to those of the summed error of the sequences between `edges`."""
        weights = self.weights
        steps, ends, time_starts = _pack_batch(edges[:-1], np.diff(edges))
        if len(steps) > len(self.buffers.gates):
            self.buffers = _allocate_buffers(weights, 5 * len(steps) // 4)
        buffers = _Buffers(*(buffer[: len(steps)] for buffer in self.buffers))
        gates, recurrent, previous_hidden, hidden, hidden_gradients, outputs = buffers
        inputs = self.inputs[stream.symbols[steps]]
        np.matmul(inputs, weights.input, out=gates)
        _propagate_forward(time_starts, _pack_matrix(weights.recurrent), buffers)
        # All sequences start with symbol 0, so one row stands for them in the output layer.
        shared_row = time_starts[1] - 1
        np.matmul(hidden[shared_row:], weights.output, out=outputs[shared_row:])
        outputs[:shared_row] = outputs[shared_row]
        gradients.output_bias[:] = 0
        biases = weights.output_bias, gradients.output_bias
        _compute_output_gradients(outputs, biases, (steps, ends), tuple(stream), self.kernel_task)
        outputs[shared_row] += outputs[:shared_row].sum(axis=0)
        np.matmul(hidden[shared_row:].T, outputs[shared_row:], out=gradients.output)
        np.matmul(outputs[shared_row:], weights.output.T, out=hidden_gradients[shared_row:])
        hidden_gradients[:shared_row] = 0
        _propagate_backward(time_starts, _pack_matrix(weights.recurrent.T), buffers)
        later_rows = slice(time_starts[1], None)  # the state before a first step is zero
        np.matmul(previous_hidden[later_rows].T, recurrent[later_rows], out=gradients.recurrent)
        np.matmul(inputs.T, gates, out=gradients.input)


def _allocate_buffers(weights: Weights, row_count: int) -> _Buffers:
    size, output_count = weights.output.shape
    widths = 3 * size, 3 * size, size, size, size, output_count
    return _Buffers(*(simd.allocate_aligned(row_count, width) for width in widths))


def _unflatten_weights(flat: np.ndarray, template: Weights) -> Weights:
    parts = np.split(flat, np.cumsum([matrix.size for matrix in template[:-1]]))
    return Weights(*map(np.reshape, parts, map(np.shape, template)))


def _create_sigmoid_mask(task: Task) -> np.ndarray:
    return (np.arange(task.output_count) < task.word_count) | (not task.linear_copies)


def _pack_matrix(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `matrix` as zero-padded column panels, and a buffer for a tile.

    BLAS would rearrange it at every time step, which costs nearly as much as the product.
    """
    row_count, column_count = matrix.shape
    panels = simd.allocate_aligned(math.ceil(column_count / _PANEL_WIDTH), row_count, _PANEL_WIDTH)
    for index, panel in enumerate(panels):
        columns = matrix[:, index * _PANEL_WIDTH : (index + 1) * _PANEL_WIDTH]
        panel[:, : columns.shape[1]] = columns
    return panels, simd.allocate_aligned(_TILE_ROWS, _PANEL_WIDTH)


@simd.compile_inline
def _compute_tile(rows: np.ndarray, panel: np.ndarray, tile: np.ndarray) -> None:
    """Set `tile` to ``rows[:6] @ panel``. If there are fewer `rows`, the last is repeated."""
    last = len(rows) - 1
    row_0, row_1, row_2 = rows[0], rows[min(1, last)], rows[min(2, last)]
    row_3, row_4, row_5 = rows[min(3, last)], rows[min(4, last)], rows[min(5, last)]
    sum_0 = sum_1 = sum_2 = sum_3 = sum_4 = sum_5 = simd.broadcast_scalar(0, _PANEL_WIDTH)
    for index in range(len(panel)):
        weights = simd.load_block(panel, index * _PANEL_WIDTH, _PANEL_WIDTH)
        sum_0, sum_1 = sum_0 + row_0[index] * weights, sum_1 + row_1[index] * weights
        sum_2, sum_3 = sum_2 + row_2[index] * weights, sum_3 + row_3[index] * weights
        sum_4, sum_5 = sum_4 + row_4[index] * weights, sum_5 + row_5[index] * weights
    for row, total in enumerate((sum_0, sum_1, sum_2, sum_3, sum_4, sum_5)):
        store_vector(tile, row * _PANEL_WIDTH, total)


@simd.compile_kernel
def _add_product(rows: np.ndarray, packed_matrix: Any, total: np.ndarray) -> None:
    """Add ``rows @ matrix`` to `total`, for a matrix as `_pack_matrix` returns it."""
    panels, tile = packed_matrix
    row_count, column_count = total.shape
    for left in range(0, column_count, _PANEL_WIDTH):
        for top in range(0, row_count, _TILE_ROWS):
            _compute_tile(rows[top:], panels[left // _PANEL_WIDTH], tile)
            for row in range(min(_TILE_ROWS, row_count - top)):
                for column in range(0, min(_PANEL_WIDTH, column_count - left), VECTOR_WIDTH):
                    start = (top + row) * column_count + left + column
                    _add_vector(total, start, load_vector(tile[row], column))


@njit(inline="always")
def _add_vector(array: np.ndarray, start: int, vector: Any) -> None:
    store_vector(array, start, load_vector(array, start) + vector)


@njit(cache=True)
def _pack_batch(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each row's step and its sequence's end, and the first row of each time step."""
    order = np.argsort(-lengths, kind="mergesort")  # so unfinished sequences are the first rows
    steps, ends = np.empty((2, lengths.sum()), np.int64)
    time_starts = np.zeros(lengths.max() + 1, np.int64)
    row = 0
    for t in range(lengths.max()):
        for index in order:
            if t < lengths[index]:
                steps[row], ends[row] = starts[index] + t, starts[index] + lengths[index]
                row += 1
        time_starts[t + 1] = row
    return steps, ends, time_starts


@simd.compile_kernel
def _propagate_forward(time_starts: np.ndarray, packed_weights: Any, buffers: _Buffers) -> None:
    """Fill the states in `buffers`, and overwrite the gates' net input with their activations."""
    gates, recurrent, previous_hidden, hidden, _, _ = buffers
    size, zeros = hidden.shape[1], simd.broadcast_scalar(0, VECTOR_WIDTH)
    for t in range(len(time_starts) - 1):
        start, end = time_starts[t], time_starts[t + 1]
        for index in range(0, (end - start) * size, VECTOR_WIDTH):
            previous = load_vector(hidden, time_starts[t - 1] * size + index) if t else zeros
            store_vector(previous_hidden, start * size + index, previous)
        for index in range(3 * size * start, 3 * size * end, VECTOR_WIDTH):
            store_vector(recurrent, index, zeros)
        if t:  # otherwise the product is zero
            _add_product(previous_hidden[start:end], packed_weights, recurrent[start:end])
        for row in range(start, end):
            for unit in range(0, size, VECTOR_WIDTH):
                h, r = size * row + unit, 3 * size * row + unit  # indices of a state and its gates
                z, n = r + size, r + 2 * size
                reset = compute_sigmoid(load_vector(gates, r) + load_vector(recurrent, r))
                update = compute_sigmoid(load_vector(gates, z) + load_vector(recurrent, z))
                net = load_vector(gates, n) + reset * load_vector(recurrent, n)
                new = 2 * compute_sigmoid(2 * net) - 1  # tanh
                store_vector(gates, r, reset)
                store_vector(gates, z, update)
                store_vector(gates, n, new)
                store_vector(hidden, h, new + update * (load_vector(previous_hidden, h) - new))


@simd.compile_kernel
def _propagate_backward(time_starts: np.ndarray, packed_weights: Any, buffers: _Buffers) -> None:
    """Backpropagate `hidden_gradients` through time; overwrite both gate buffers with gradients."""
    gates, recurrent, previous_hidden, _, hidden_gradients, _ = buffers
    size = hidden_gradients.shape[1]
    for t in range(len(time_starts) - 2, -1, -1):
        start, end = time_starts[t], time_starts[t + 1]
        for row in range(start, end):
            for unit in range(0, size, VECTOR_WIDTH):
                h, r = size * row + unit, 3 * size * row + unit
                z, n = r + size, r + 2 * size
                reset, update = load_vector(gates, r), load_vector(gates, z)
                new, previous = load_vector(gates, n), load_vector(previous_hidden, h)
                gradient = load_vector(hidden_gradients, h)
                new_gradient = gradient * (1 - update) * (1 - new * new)
                update_gradient = gradient * (previous - new) * update * (1 - update)
                reset_gradient = new_gradient * load_vector(recurrent, n) * reset * (1 - reset)
                store_vector(gates, r, reset_gradient)
                store_vector(gates, z, update_gradient)
                store_vector(gates, n, new_gradient)
                store_vector(recurrent, r, reset_gradient)
                store_vector(recurrent, z, update_gradient)
                store_vector(recurrent, n, new_gradient * reset)
                store_vector(hidden_gradients, h, gradient * update)
        if t:
            _add_product(recurrent[start:end], packed_weights, hidden_gradients[start:end])
            for index in range(0, (end - start) * size, VECTOR_WIDTH):
                gradient = load_vector(hidden_gradients, start * size + index)
                _add_vector(hidden_gradients, time_starts[t - 1] * size + index, gradient)


@simd.compile_kernel
def _compute_output_gradients(outputs: Any, biases: Any, rows: Any, stream: Any, task: Any) -> None:
    """Overwrite the net input in `outputs` with the error's gradient, and sum that for the bias."""
    (bias, bias_gradient), (steps, ends), (symbols, words) = biases, rows, stream
    inputs, error_weights, offsets, word_count, sigmoid_mask = task
    width, feature_count = outputs.shape[1], inputs.shape[1]
    for row, step in enumerate(steps):
        values = outputs[row]
        for unit in range(0, width, VECTOR_WIDTH):
            net = load_vector(values, unit) + load_vector(bias, unit)
            mask = load_vector(sigmoid_mask, unit)
            store_vector(values, unit, mask * compute_sigmoid(net) + (1 - mask) * net)
        for index, word in enumerate(words[step]):
            is_repeated = False
            for earlier_word in words[step, :index]:
                is_repeated |= earlier_word == word
            if word >= 0 and not is_repeated:
                values[word] -= 1
        for index, offset in enumerate(offsets):
            is_inside = step + offset < ends[row] and (offset >= 0 or symbols[step] != 0)
            symbol = symbols[step + offset if is_inside else step]
            copy = values[word_count + index * feature_count :]
            for unit in range(feature_count):
                error = copy[unit] - inputs[symbol, unit]
                copy[unit] = error * error_weights[symbol, unit] * is_inside
        for unit in range(word_count + len(offsets) * feature_count, width):
            values[unit] = 0
        for unit in range(0, width, VECTOR_WIDTH):
            _add_vector(bias_gradient, unit, load_vector(values, unit))


@njit(cache=True, fastmath=True, error_model="numpy")
def _apply_adam(
    weights: Any, gradients: Any, moments: Any, scale: float, rate: float, t: int
) -> None:
    """Update `weights` in place by step number `t` of Adam, on `gradients` times `scale`."""
    beta_1, beta_2, epsilon = np.float32(0.9), np.float32(0.999), np.float32(1e-16)
    step_size, correction = np.float32(rate / (1 - 0.9**t)), np.float32(1 / (1 - 0.999**t))
    mean, square = moments[0], moments[1]
    for i in range(len(weights)):
        gradient = gradients[i] * np.float32(scale)
        mean[i] = beta_1 * mean[i] + (np.float32(1) - beta_1) * gradient
        square[i] = beta_2 * square[i] + (np.float32(1) - beta_2) * gradient * gradient
        weights[i] -= step_size * mean[i] / np.sqrt(square[i] * correction + epsilon)
