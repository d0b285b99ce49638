"""Time the online training of Simulation 4, against JAX, NumPy and PyTorch.

The time of wordcues includes generating the sequences. The peers' times include neither that nor
compilation.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch
from scipy.special import expit
from timing import Timing, measure_min_seconds

from wordcues.learners import srn
from wordcues.settings.duration import Duration, Training
from wordcues.stimuli.english import create_english_lexicon
from wordcues.stimuli.lexicon import Lexicon
from wordcues.stimuli.sequences import SequenceSource
from wordcues.studies import duration

SIMULATION = "Simulation 4"
JAX_NETWORK_COUNT = 10  # trained at once by the vectorized variant
HIDDEN_SIZES = (20, 37, 100, 200)
DAVIS_LEXICON = duration.Study(Duration()).lexicon
LEARNING_RATE = Duration().learning_rate


class State(NamedTuple):
    """A network's weights and context. The last row of `hidden_weights` is the hidden bias."""

    hidden_weights: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray
    context: np.ndarray


class TrainingData(NamedTuple):
    """Arrays with a row per step. `error_scales` are the error weights times `LEARNING_RATE`."""

    inputs: np.ndarray
    targets: np.ndarray
    error_scales: np.ndarray


class Problem(NamedTuple):
    """A peer's input. `bias_mask` (outputs,) is 1 for each output unit that has a bias."""

    state: State
    data: TrainingData
    bias_mask: np.ndarray


class Peer(NamedTuple):
    """A function that trains `network_count` networks and returns the first's hidden weights."""

    name: str
    network_count: int
    train_networks: Callable[[], np.ndarray]


def create_problem(network: srn.Network, steps: srn.Steps) -> Problem:
    """Return `network` and `steps` as dense arrays."""
    task = network.task
    indices = np.arange(1, len(steps.symbols) - 1)
    lexical_targets = (steps.words[indices, :, None] == np.arange(task.word_count)).any(axis=1)
    copied_symbols = [steps.symbols[indices + offset] for offset in task.offsets]
    inputs = np.column_stack([task.inputs[steps.symbols[indices]], np.ones(len(indices))])
    targets = np.hstack([lexical_targets, *task.inputs[copied_symbols]])
    error_weights = np.hstack([np.ones_like(lexical_targets), *task.error_weights[copied_symbols]])
    state = State(
        hidden_weights=network.hidden_weights,
        output_weights=network.output_weights[:-1],
        output_bias=network.output_weights[-1],
        context=network.context,
    )
    data = TrainingData(
        inputs=inputs.astype(np.float32),
        targets=targets.astype(np.float32),
        error_scales=(LEARNING_RATE * error_weights).astype(np.float32),
    )
    bias_mask = (np.arange(targets.shape[1]) >= task.word_count).astype(np.float32)
    return Problem(state, data, bias_mask)


def train_with_numpy(problem: Problem) -> np.ndarray:
    """Train on `problem` with explicit gradients, and return the hidden weights."""
    hidden_weights, output_weights, output_bias, hidden = (array.copy() for array in problem.state)
    bias_mask = problem.bias_mask
    for features, target, error_scale in zip(*problem.data, strict=True):
        inputs = np.concatenate([hidden, features])
        hidden = expit(inputs @ hidden_weights)
        error = (target - expit(hidden @ output_weights + output_bias)) * error_scale
        hidden_weights += inputs[:, None] * (output_weights @ error * hidden * (1 - hidden))
        output_weights += hidden[:, None] * error
        output_bias += error * bias_mask
    return hidden_weights


@torch.inference_mode()
def train_with_pytorch(problem: Problem) -> np.ndarray:
    """Like `train_with_numpy`. Explicit gradients are faster than autograd here."""
    hidden_weights, output_weights, output_bias, hidden = map(torch.tensor, problem.state)
    bias_mask = torch.tensor(problem.bias_mask)
    for features, target, error_scale in zip(*map(torch.from_numpy, problem.data), strict=True):
        inputs = torch.cat([hidden, features])
        hidden = (inputs @ hidden_weights).sigmoid_()
        outputs = torch.addmv(output_bias, output_weights.T, hidden).sigmoid_()
        error = (target - outputs).mul_(error_scale)
        hidden_weights.addr_(inputs, (output_weights @ error).mul_(hidden).mul_(1 - hidden))
        output_weights.addr_(hidden, error)
        output_bias.addcmul_(error, bias_mask)
    return hidden_weights.numpy()


def _update_jax_state(
    bias_mask: np.ndarray, state: State, step: TrainingData
) -> tuple[State, None]:
    """Return `state` after one `step`, and no output, as `jax.lax.scan` requires."""
    inputs = jnp.concatenate([state.context, step.inputs])
    hidden = jax.nn.sigmoid(inputs @ state.hidden_weights)
    outputs = jax.nn.sigmoid(hidden @ state.output_weights + state.output_bias)
    error = (step.targets - outputs) * step.error_scales
    hidden_error = state.output_weights @ error * hidden * (1 - hidden)
    next_state = State(
        hidden_weights=state.hidden_weights + jnp.outer(inputs, hidden_error),
        output_weights=state.output_weights + jnp.outer(hidden, error),
        output_bias=state.output_bias + error * bias_mask,
        context=hidden,
    )
    return next_state, None


def create_jax_peers(problem: Problem) -> list[Peer]:
    """Return compiled peers for `problem`: for one network, and for `JAX_NETWORK_COUNT` at once."""

    def train_network(state: State, data: TrainingData) -> State:
        final_state, _ = jax.lax.scan(partial(_update_jax_state, problem.bias_mask), state, data)
        return final_state

    train_single = jax.jit(train_network)
    train_batch = jax.jit(jax.vmap(train_network))
    arguments = jax.device_put((problem.state, problem.data))
    batch = jax.tree.map(lambda array: jnp.stack([array] * JAX_NETWORK_COUNT), arguments)
    return [
        Peer("jax", 1, lambda: np.asarray(train_single(*arguments).hidden_weights)),
        Peer("jax", JAX_NETWORK_COUNT, lambda: np.asarray(train_batch(*batch).hidden_weights)[0]),
    ]


def _create_peers(problem: Problem, jax_only: bool) -> list[Peer]:
    peers = create_jax_peers(problem)
    if not jax_only:
        peers.append(Peer("numpy", 1, partial(train_with_numpy, problem)))
        peers.append(Peer("pytorch", 1, partial(train_with_pytorch, problem)))
    return peers


def _measure_case(config: Duration, lexicon: Lexicon, *, jax_only: bool) -> Iterator[Timing]:
    """Check that the peers learn the same weights, and yield each one's fastest variant."""
    rng = np.random.default_rng(0)
    source: SequenceSource[Training] = SequenceSource(lexicon, config, SIMULATION)
    step_count = sum(len(steps.symbols) for steps in source.generate_blocks(config.sequences, rng))
    network = srn.create_network(duration.create_task(source), config, rng)
    check_steps = source.encode_sequences(source.draw_sequences(100, rng))
    timed_steps = source.encode_sequences(source.draw_sequences(4000, rng))

    expected_weights = srn.train_network(network, [check_steps], LEARNING_RATE).hidden_weights
    for peer in _create_peers(create_problem(network, check_steps), jax_only):
        np.testing.assert_allclose(peer.train_networks(), expected_weights, atol=1e-3)

    # Each call has a new source, so that the time includes computing its cached tables.
    wordcues_s = measure_min_seconds(
        lambda: duration.train_srn(SequenceSource(lexicon, config, SIMULATION))
    )
    case = f"{config.hidden} hidden units, {len(lexicon.words)} words"
    fastest_by_peer: dict[str, Timing] = {}
    for peer in _create_peers(create_problem(network, timed_steps), jax_only):
        peer.train_networks()  # warm-up, which includes compilation
        peer_share = peer.network_count * (len(timed_steps.symbols) - 2) / step_count
        peer_s = measure_min_seconds(peer.train_networks) / peer_share
        if peer.name not in fastest_by_peer or peer_s <= fastest_by_peer[peer.name].peer_s:
            fastest_by_peer[peer.name] = Timing(peer.name, case, wordcues_s, peer_s, peer_share)
    yield from fastest_by_peer.values()


def run_benchmark(scale: float) -> Iterator[Timing]:
    """Time one network on `scale` times 500,000 sequences; if `scale` < 1, at other sizes too."""
    config = Duration(sequences=round(500_000 * scale))
    yield from _measure_case(config, DAVIS_LEXICON, jax_only=False)
    if scale < 1:
        for hidden_size in HIDDEN_SIZES:
            variant = config.replace_fields(hidden=hidden_size)
            yield from _measure_case(variant, DAVIS_LEXICON, jax_only=True)
        yield from _measure_case(config, create_english_lexicon(200, seed=0), jax_only=True)
