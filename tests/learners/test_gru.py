from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit

from tests.notebook_references import load_chapter_code
from wordcues.learners import gru
from wordcues.learners.srn import Steps, Task

CHAPTER = load_chapter_code("larger_lexicon")


def create_random_case(seed, hidden, offsets, linear_copies=False):
    """Return a network with 5 words and 3 features, the steps of 4 sequences, and their edges."""
    rng = np.random.default_rng(seed)
    inputs = rng.integers(0, 2, (9, 3)).astype(float)
    error_weights = rng.integers(0, 3, (9, 3))
    task = Task(inputs, error_weights, 5, offsets, linear_copies=linear_copies)
    lengths = rng.integers(1, 8, 4)
    sequences = [[0, *rng.integers(1, 9, length)] for length in lengths]
    symbols = np.concatenate(sequences).astype(np.int32)
    words = rng.integers(-1, 5, (4, 3), np.int32).repeat(lengths + 1, axis=0)
    edges = np.cumsum([0, *(lengths + 1)])
    return gru.create_network(task, hidden, rng), Steps(symbols, words), edges


def compute_linear_copy_error(weights, task, steps):
    """Return the lexical units' cross-entropy plus the squared error of the one linear copy."""
    net_inputs = np.array(list(CHAPTER.run_plain_gru(weights, task.inputs[steps.symbols])))
    target_symbols = steps.symbols[task.offsets[0] :]
    residuals = net_inputs[: len(target_symbols), 5:8] - task.inputs[target_symbols]
    lexical_task = Task(task.inputs, task.error_weights, 5)
    lexical_error = CHAPTER.compute_plain_error(weights, lexical_task, steps)
    return lexical_error + np.sum(task.error_weights[target_symbols] * residuals**2) / 2


@pytest.mark.parametrize(
    ("hidden", "offsets", "linear_copies"),
    [
        (5, (), False),
        (16, (1,), False),
        (37, (1, 3), False),
        (20, (2,), True),
        (12, (1, 0, -1), False),
    ],
)
def test_batch_gradient_matches_finite_differences(hidden, offsets, linear_copies):
    network, steps, edges = create_random_case(hidden, hidden, offsets, linear_copies)
    gradients = gru.Weights(*map(np.zeros_like, network.weights))
    gru.Backpropagation(network).compute_gradients(steps, edges, gradients)
    weights = gru.Weights(*(matrix.astype(float) for matrix in network.weights))
    sequences = [
        Steps(steps.symbols[start:end], steps.words[start:end]) for start, end in pairwise(edges)
    ]
    compute_error = compute_linear_copy_error if linear_copies else CHAPTER.compute_plain_error

    def compute_batch_error():
        return sum(compute_error(weights, network.task, sequence) for sequence in sequences)

    initial_error = compute_batch_error()
    rng = np.random.default_rng(0)
    for matrix, gradient in zip(weights, gradients, strict=True):
        direction = rng.normal(size=matrix.shape)
        matrix += 1e-7 * direction
        derivative = (compute_batch_error() - initial_error) / 1e-7
        assert derivative == pytest.approx(np.sum(gradient * direction), rel=1e-3, abs=1e-3)
        matrix -= 1e-7 * direction


def test_outputs_match_the_reference_implementation_with_a_reset_at_each_gap():
    network, steps, edges = create_random_case(0, 21, (1,))
    net_inputs = []
    for inputs in np.split(network.task.inputs[steps.symbols], edges[1:-1]):
        net_inputs.extend(CHAPTER.run_plain_gru(network.weights, inputs))
    expected = expit(net_inputs)[:, :8]
    outputs = network.compute_activations(steps.symbols).outputs
    np.testing.assert_allclose(outputs, expected, atol=1e-5)
    selected_outputs = network.select_outputs([3, 1]).compute_activations(steps.symbols).outputs
    np.testing.assert_allclose(selected_outputs, expected[:, [3, 1]], atol=1e-5)


def test_training_learns_a_dependency_across_five_filler_symbols():
    rng = np.random.default_rng(0)
    sequences = [[0, cue, 3, 3, 3, 3, 3, cue] for cue in rng.integers(1, 3, 40_000)]
    symbols = np.array(sequences, np.int32).ravel()
    task = Task(np.eye(4), np.ones((4, 4)), word_count=0, offsets=(1,))
    network = gru.create_network(task, hidden=10, rng=rng)
    steps = Steps(symbols, np.empty((len(symbols), 0), np.int32))
    trained = gru.train_network(
        network, [steps], sequence_count=40_000, batch_size=8, peak_rate=0.03
    )
    for cue in (1, 2):
        assert trained.compute_activations([0, cue, 3, 3, 3, 3, 3]).outputs[-1, cue] > 0.9
    assert not trained.weights.recurrent[10:].any()  # the padding rows remain zero
