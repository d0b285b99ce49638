"""The timer and the result type that all benchmarks share."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

MIN_RUN_COUNT = 3
MAX_RUN_COUNT = 7
TIME_BUDGET_S = 3


class Timing(NamedTuple):
    """The times of wordcues and of a peer for the same work. The fields are CSV columns.

    Attributes:
        peer: The name of the other implementation.
        case: A description of the work.
        ours_s: The seconds that wordcues took.
        peer_s: The seconds that the peer took, divided by `peer_share`.
        peer_share: The share of the work that the peer did.
    """

    peer: str
    case: str
    ours_s: float
    peer_s: float
    peer_share: float = 1.0


def measure_min_seconds(function: Callable[[], object]) -> float:
    """Return the shortest time of 3 to 7 calls of `function`, stopping after `TIME_BUDGET_S`."""
    durations_s: list[float] = []
    while len(durations_s) < MAX_RUN_COUNT:
        start_time = perf_counter()
        function()
        durations_s.append(perf_counter() - start_time)
        if len(durations_s) >= MIN_RUN_COUNT and sum(durations_s) >= TIME_BUDGET_S:
            break
    return min(durations_s)
