import numpy as np
import pytest

from tests.notebook_references import load_chapter_code
from wordcues.errors import InputError
from wordcues.learners import srn

CHAPTER = load_chapter_code("embedded_words")


def create_random_case(
    seed, *, hidden, word_count, feature_count, offsets, step_count, reset_symbol=-1
):
    """Return an untrained network with 12 input symbols, and `step_count` random steps for it."""
    rng = np.random.default_rng(seed)
    inputs, error_weights = rng.integers(0, 2, (2, 12, feature_count)).astype(float)
    task = srn.Task(inputs, error_weights, word_count, offsets, reset_symbol)
    network = srn.create_network(task, srn.SRNConfig(hidden=hidden, weight_range=0.5), rng)
    symbols = rng.integers(0, 12, step_count)
    words = rng.integers(-1, word_count, (step_count, 3))
    return network, srn.Steps(symbols, words)


@pytest.mark.parametrize(
    ("hidden", "word_count", "feature_count", "offsets", "reset_symbol"),
    [
        (50, 20, 9, (1, 0, -1), -1),
        (20, 20, 6, (), 0),
        (37, 101, 33, (1,), 3),
        (64, 0, 10, (1,), -1),
        (1, 1, 1, (0,), -1),
        (100, 50, 5, (1, 0, -1), 2),
        (7, 3, 40, (1, 0), 1),
        (56, 16, 16, (0,), -1),
        (200, 7, 31, (1, -1), -1),
    ],
)
def test_training_matches_the_reference_implementation(
    hidden, word_count, feature_count, offsets, reset_symbol
):
    network, steps = create_random_case(
        0,
        hidden=hidden,
        word_count=word_count,
        feature_count=feature_count,
        offsets=offsets,
        step_count=300,
        reset_symbol=reset_symbol,
    )
    trained = srn.train_network(network, [steps], learning_rate=0.02)
    hidden_weights, output_weights, context = CHAPTER.train_plain_srn(network, steps, 0.02)
    np.testing.assert_allclose(trained.hidden_weights, hidden_weights, atol=1e-4)
    np.testing.assert_allclose(trained.output_weights, output_weights, atol=1e-4)
    np.testing.assert_allclose(trained.context, context, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_update_equals_the_numerical_gradient_of_the_masked_cross_entropy(seed):
    network, steps = create_random_case(
        seed, hidden=5, word_count=4, feature_count=3, offsets=(1, 0, -1), step_count=3
    )
    target, mask = CHAPTER.create_target_and_mask(network.task, steps, 1)
    assert not mask.all()
    hidden_weights = network.hidden_weights.astype(float)
    output_weights = network.output_weights.astype(float)

    def compute_loss():
        _, _, outputs = CHAPTER.compute_forward_pass(
            network, hidden_weights, output_weights, network.context, steps.symbols[1]
        )
        return -mask @ (target * np.log(outputs) + (1 - target) * np.log(1 - outputs))

    def estimate_gradient(matrix):
        gradient = np.zeros_like(matrix)
        for index in np.ndindex(matrix.shape):
            initial_loss = compute_loss()
            matrix[index] += 1e-7
            gradient[index] = (compute_loss() - initial_loss) / 1e-7
            matrix[index] -= 1e-7
        return gradient

    hidden_gradient = estimate_gradient(hidden_weights)
    output_gradient = estimate_gradient(output_weights)
    output_gradient[-1, :4] = 0  # lexical units have no bias
    trained = srn.train_network(network, [steps], learning_rate=1.0)
    hidden_decrement = network.hidden_weights - trained.hidden_weights
    output_decrement = network.output_weights - trained.output_weights
    np.testing.assert_allclose(hidden_decrement, hidden_gradient, atol=1e-5)
    np.testing.assert_allclose(output_decrement, output_gradient, atol=1e-5)


@pytest.mark.parametrize(
    ("split_indices", "tolerance"),
    [
        ([1, 70, 74], 0),  # each call ends where the kernel writes its pending updates anyway
        ([1, 70, 71], 1e-6),  # the same updates are summed in a different order
    ],
)
def test_splitting_the_stream_into_blocks_affects_only_rounding(split_indices, tolerance):
    network, steps = create_random_case(
        1, hidden=50, word_count=20, feature_count=9, offsets=(1, 0, -1), step_count=200
    )
    symbol_blocks = np.split(steps.symbols, split_indices)
    word_blocks = np.split(steps.words, split_indices)
    blocks = list(map(srn.Steps, symbol_blocks, word_blocks))
    expected = srn.train_network(network, [steps], learning_rate=0.02)
    trained = srn.train_network(network, blocks[:-1], learning_rate=0.02)
    trained = srn.train_network(trained, blocks[-1:], learning_rate=0.02)
    tolerances = {"rtol": 0, "atol": tolerance}
    np.testing.assert_allclose(trained.hidden_weights, expected.hidden_weights, **tolerances)
    np.testing.assert_allclose(trained.output_weights, expected.output_weights, **tolerances)


def test_activations_match_the_reference_forward_pass():
    network, steps = create_random_case(
        2, hidden=37, word_count=20, feature_count=9, offsets=(1,), step_count=20
    )
    activations = network.compute_activations(steps.symbols)
    context = network.context
    for symbol, hidden, outputs in zip(steps.symbols, *activations, strict=True):
        _, context, expected_outputs = CHAPTER.compute_forward_pass(
            network, network.hidden_weights, network.output_weights, context, symbol
        )
        np.testing.assert_allclose(hidden, context, atol=2e-6)
        np.testing.assert_allclose(outputs, expected_outputs, atol=4e-6)


def test_one_call_with_starts_equals_separate_calls():
    network, steps = create_random_case(
        3, hidden=37, word_count=20, feature_count=9, offsets=(1,), step_count=20
    )
    sequences = np.split(steps.symbols, [7, 8])
    expected = np.vstack([network.compute_activations(symbols).outputs for symbols in sequences])
    outputs = network.compute_activations(steps.symbols, starts=[0, 7, 8]).outputs
    np.testing.assert_array_equal(outputs, expected)


def test_out_of_range_symbol_raises_input_error():
    network, _ = create_random_case(
        0, hidden=5, word_count=4, feature_count=3, offsets=(), step_count=3
    )
    with pytest.raises(InputError, match="symbols must be in the range 0 to 11"):
        network.compute_activations([12])
