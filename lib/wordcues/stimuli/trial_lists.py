"""Pair the probes of a language, and order those pairs for one participant."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, groupby, product
from typing import NamedTuple

import numpy as np

from wordcues.errors import InputWarning
from wordcues.synthesis.phones import Item

MAX_CROSSED_PAIRS = 1000  # of two types at one length
MAX_RUN_LENGTH = 3  # of trials whose target is on the same side
_BLOCK_PAIRS = 8  # each block of twice this many trials is balanced by side


class Probe(NamedTuple):
    """A test item, under one of its types."""

    type: str
    item: Item


class Pair(NamedTuple):
    """Two probes. Participants get the pair only if it `is_tested`, with `first` as the target."""

    first: Probe
    second: Probe
    is_tested: bool = True


def pair_probes(probes: Mapping[str, Sequence[Item]]) -> list[Pair]:
    """Return all pairs of different items of equal length, between each two types of `probes`.

    The first type's items are the targets. Beyond `MAX_CROSSED_PAIRS`, items are paired in turn.
    """
    pairs = []
    for first_type, second_type in combinations(probes, 2):
        for length in dict.fromkeys(map(len, probes[first_type])):
            firsts, seconds = (
                [Probe(name, item) for item in probes[name] if len(item) == length]
                for name in (first_type, second_type)
            )
            m, n = len(firsts), len(seconds)
            indices: Iterable[tuple[int, int]] = product(range(m), range(n))
            if m * n > MAX_CROSSED_PAIRS:
                indices = ((index % m, index % n) for index in range(max(m, n)))
                message = (
                    f"{first_type} and {second_type} have {m * n:,} pairs of {length} syllables. "
                    f"Only {max(m, n):,} are used; give trials to choose your own."
                )
                warnings.warn(message, InputWarning, stacklevel=2)
            is_tested = first_type == next(iter(probes))
            pairs += [Pair(firsts[i], seconds[j], is_tested) for i, j in indices]
    return [pair for pair in pairs if pair.first.item != pair.second.item]


def order_trials(pair_count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return each trial's pair index, and the side (1 or 2) of that pair's first probe.

    Every pair occurs once on each side, and no side over `MAX_RUN_LENGTH` times in a row.
    """
    sides: list[int] = []
    while remaining_count := pair_count - len(sides) // 2:
        block = rng.permutation([1, 2] * min(remaining_count, _BLOCK_PAIRS)).tolist()
        runs = groupby(sides[-MAX_RUN_LENGTH:] + block)
        if all(len(list(run)) <= MAX_RUN_LENGTH for _, run in runs):
            sides += block
    indices = np.empty(len(sides), int)
    for side in (1, 2):
        indices[np.equal(sides, side)] = rng.permutation(pair_count)
    return indices, np.array(sides)
