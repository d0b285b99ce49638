"""Time the training of the GRU on a lexicon, against PyTorch's GRU on the same batches.

The time of wordcues includes generating the sequences. PyTorch gets prepared tensors, and the
faster of padded and packed batches counts. Both clip the gradient and take a step of Adam.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from timing import Timing, measure_min_seconds
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import PackedSequence, pack_sequence, pad_sequence

from wordcues.learners import gru, srn
from wordcues.settings.scaling import GatedTraining
from wordcues.stimuli.english import create_english_lexicon
from wordcues.stimuli.lexicon import Lexicon
from wordcues.stimuli.sequences import GAP_SYMBOL, SequenceSource
from wordcues.studies import scaling

SEQUENCE_COUNT = 9600  # at the paper size; a whole training has up to 400,000
MAX_PEER_SEQUENCE_COUNT = 2400
LEXICON_SIZES = (20, 200, 1000)


class TrainingData(NamedTuple):
    """One sequence, with a row per step, or a padded or packed batch of sequences."""

    inputs: torch.Tensor | PackedSequence
    targets: torch.Tensor | PackedSequence
    error_weights: torch.Tensor | PackedSequence


class TorchNetwork(NamedTuple):
    """The two layers of a `gru.Network` in PyTorch."""

    recurrent_layer: torch.nn.GRU
    output_layer: torch.nn.Linear


def convert_sequences(task: srn.Task, steps: srn.Steps) -> list[TrainingData]:
    """Return the tensors of each sequence in `steps`, for `task`."""
    lexical_targets = (steps.words[:, :, None] == np.arange(task.word_count)).any(axis=1)
    next_symbols = np.roll(steps.symbols, -1)  # the gap, at a sequence's end, has no error weight
    inputs = task.inputs[steps.symbols]
    targets = np.hstack([lexical_targets, task.inputs[next_symbols]])
    error_weights = np.hstack([np.ones_like(lexical_targets), task.error_weights[next_symbols]])
    boundaries = np.flatnonzero(steps.symbols == GAP_SYMBOL)[1:]

    def split_array(array: np.ndarray) -> list[torch.Tensor]:
        return [torch.from_numpy(part) for part in np.split(array.astype(np.float32), boundaries)]

    sequences = zip(
        split_array(inputs), split_array(targets), split_array(error_weights), strict=True
    )
    return [TrainingData(*tensors) for tensors in sequences]


def create_batches(
    sequences: list[TrainingData], batch_size: int, *, packed: bool
) -> list[TrainingData]:
    """Return `sequences` in `packed` or padded batches of `batch_size`, each longest first."""
    collate = pack_sequence if packed else pad_sequence
    batches = []
    for start in range(0, len(sequences), batch_size):
        group = sequences[start : start + batch_size]
        group.sort(key=lambda sequence: len(sequence.inputs), reverse=True)
        batch = TrainingData(
            inputs=collate([sequence.inputs for sequence in group]),
            targets=collate([sequence.targets for sequence in group]),
            error_weights=collate([sequence.error_weights for sequence in group]),
        )
        batches.append(batch)
    return batches


def convert_network(network: gru.Network) -> TorchNetwork:
    """Return PyTorch layers with a copy of the weights of `network`."""
    input_weights, recurrent_weights, output_weights, output_bias = map(
        torch.tensor, network.weights
    )
    output_count = network.task.output_count
    recurrent_layer = torch.nn.GRU(len(input_weights) - 1, network.hidden)
    recurrent_layer.weight_ih_l0.data = input_weights[:-1].T.contiguous()
    recurrent_layer.weight_hh_l0.data = recurrent_weights.T.contiguous()
    recurrent_layer.bias_ih_l0.data = input_weights[-1].contiguous()
    recurrent_layer.bias_hh_l0.data = torch.zeros_like(input_weights[-1])
    output_layer = torch.nn.Linear(network.hidden, output_count)
    output_layer.weight.data = output_weights.T[:output_count].contiguous()
    output_layer.bias.data = output_bias[:output_count].contiguous()
    return TorchNetwork(recurrent_layer, output_layer)


def compute_loss(model: TorchNetwork, batch: TrainingData) -> torch.Tensor:
    """Return the summed cross-entropy of `model` on `batch`."""
    hidden, _ = model.recurrent_layer(batch.inputs)
    logits = model.output_layer(_get_tensor(hidden))
    return binary_cross_entropy_with_logits(
        logits, _get_tensor(batch.targets), _get_tensor(batch.error_weights), reduction="sum"
    )


def _get_tensor(values: torch.Tensor | PackedSequence) -> torch.Tensor:
    return values if isinstance(values, torch.Tensor) else values.data


def train_with_pytorch(network: gru.Network, batches: list[TrainingData]) -> None:
    """Train a PyTorch copy of `network` on `batches`."""
    model = convert_network(network)
    parameters = [*model.recurrent_layer.parameters(), *model.output_layer.parameters()]
    optimizer = torch.optim.Adam(parameters, lr=0.003, fused=True)
    for batch in batches:
        optimizer.zero_grad()
        (compute_loss(model, batch) / 600).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()


def train_with_wordcues(lexicon: Lexicon, config: GatedTraining) -> None:
    """Generate the sequences of `lexicon`, and train one network with `config` on them."""
    scaling.train_gru(SequenceSource(lexicon, config))


def _check_gradients(network: gru.Network, steps: srn.Steps) -> None:
    """Assert that the recurrent gradient of `network` on `steps` equals autograd's."""
    gradients = gru.Weights(*map(np.zeros_like, network.weights))
    edges = np.append(np.flatnonzero(steps.symbols == GAP_SYMBOL), len(steps.symbols))
    gru.Backpropagation(network).compute_gradients(steps, edges, gradients)
    model = convert_network(network)
    sequences = convert_sequences(network.task, steps)
    (batch,) = create_batches(sequences, len(sequences), packed=True)
    compute_loss(model, batch).backward()
    expected = model.recurrent_layer.weight_hh_l0.grad
    np.testing.assert_allclose(gradients.recurrent.T, expected, rtol=0.01, atol=0.01)


def run_benchmark(scale: float) -> Iterator[Timing]:
    """Time training on `scale` times 9,600 sequences, of which PyTorch gets at most 2,400."""
    torch.set_num_threads(1)
    sequence_count = round(SEQUENCE_COUNT * scale)
    peer_sequence_count = min(sequence_count, MAX_PEER_SEQUENCE_COUNT)
    peer_share = peer_sequence_count / sequence_count
    config = GatedTraining(networks=1, sequences=sequence_count)
    rng = np.random.default_rng(0)
    for word_count in LEXICON_SIZES:
        lexicon = create_english_lexicon(word_count, seed=1)
        source = SequenceSource(lexicon, config)
        task = scaling.create_task(source)
        network = gru.create_network(task, config.hidden, rng)
        _check_gradients(network, source.encode_sequences(source.draw_sequences(8, rng)))
        steps = source.encode_sequences(source.draw_sequences(peer_sequence_count, rng))
        sequences = convert_sequences(task, steps)
        wordcues_s = measure_min_seconds(partial(train_with_wordcues, lexicon, config))
        peer_times_s = []
        for packed in (False, True):
            batches = create_batches(sequences, config.batch, packed=packed)
            peer_times_s.append(measure_min_seconds(partial(train_with_pytorch, network, batches)))
        peer_s = min(peer_times_s) / peer_share
        yield Timing("pytorch", f"{word_count} words", wordcues_s, peer_s, peer_share)
