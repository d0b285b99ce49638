"""Random orders of words with exact token counts and balanced transitions."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

_TOLERANCE = 1e-9


def order_tokens(
    counts: Sequence[int], *, allow_repeats: bool, rng: np.random.Generator
) -> list[int]:
    """Return a random sequence in which each index ``i`` occurs ``counts[i]`` times.

    Each transition's expected count is rounded up or down; joining the circuits of rare words can
    move one more. Without `allow_repeats` no index follows itself, which requires that no count
    exceeds the sum of the others by more than one.
    """
    margins = np.array([1, *counts])  # node 0 stands for the two ends of the sequence
    weights = margins / margins.sum() ** 0.5 if allow_repeats else _solve_weights(margins)
    nodes = np.arange(len(margins))
    successors = []
    for node in range(len(nodes)):
        transition_counts = (weights[node] * weights + _TOLERANCE).astype(int)
        if not allow_repeats:
            transition_counts[node] = 0
        successors.append(np.repeat(nodes, transition_counts).tolist())
    # Kleitman and Wang's rule adds the transitions that rounding removed, each at most once.
    missing_out = margins - list(map(len, successors))
    missing_in = missing_out.copy()
    for node in [0, *rng.permutation(nodes[1:][missing_out[1:] > 0])]:
        priorities = missing_in * (len(nodes) + 1) + missing_out + rng.random(len(nodes))
        if node == 0 or not allow_repeats:
            priorities[node] = -1
        targets = np.argpartition(-priorities, missing_out[node] - 1)[: missing_out[node]]
        successors[node] += targets.tolist()
        missing_in[targets] -= 1
        missing_out[node] = 0
    return [node - 1 for node in traverse_transitions(successors, rng) if node]


def traverse_transitions(
    successors: Sequence[Sequence[int]], rng: np.random.Generator
) -> list[int]:
    """Return a random Eulerian circuit from node 0, without its last node, which is 0 again.

    Every node must occur in `successors` as often as it has successors. The circuits of
    disconnected components are concatenated.
    """
    unused = [rng.permutation(nodes).tolist() for nodes in successors]
    sequence = []
    for start in [0, *rng.permutation(len(unused)).tolist()]:
        stack, circuit = [start], []
        while stack:  # Hierholzer's algorithm, which finds the circuit in reverse
            if unused[stack[-1]]:
                stack.append(unused[stack[-1]].pop())
            else:
                circuit.append(stack.pop())
        sequence += circuit[:0:-1]
    return sequence


def _solve_weights(margins: np.ndarray) -> np.ndarray:
    """Return ``w`` such that row ``i`` of ``outer(w, w)`` sums to ``margins[i]`` off the diagonal.

    With ``share = w / w.sum()``, ``share * (1 - share)`` is proportional to `margins`. So the
    largest share determines all others, and only it can exceed one half.
    """
    largest = margins.argmax()

    def compute_shares(largest_share: float) -> np.ndarray:
        products = largest_share * (1 - largest_share) * margins / margins[largest]
        shares = 2 * products / (1 + np.sqrt(np.maximum(0, 1 - 4 * products)))
        shares[largest] = largest_share
        return shares

    def compute_excess(largest_share: float) -> float:
        return np.delete(compute_shares(largest_share), largest).sum() / (1 - largest_share) - 1

    share = 1 - _TOLERANCE  # the limit in which every other token is the most frequent word
    if compute_excess(share) > 0:
        share = brentq(compute_excess, _TOLERANCE, share)
    return compute_shares(share) * np.sqrt(margins[largest] / (share * (1 - share)))
