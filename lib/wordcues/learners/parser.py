"""PARSER (Perruchet & Vinter 1998): chunks that recur survive, and come to shape perception.

Where the paper leaves a rule open, this follows Perruchet's own program, as gbeckers/pyagl
describes it. The tests reproduce that program's output and the paper's Table 1.
"""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from wordcues.core.config import stated
from wordcues.core.rng import parse_rng
from wordcues.learners.syllables import Stream, SyllableModel, Symbols, parse_item, parse_stream
from wordcues.synthesis.phones import Item

_NEW_WEIGHT = 1.0
_TOLERANCE = 1e-9  # for rounding in sums of the decrements


class PARSER(SyllableModel):
    """It perceives one to three units at a time, and remembers each percept as a chunk.

    Args:
        widest: The maximum number of units in a percept.
        gain: The weight added to a unit that shapes a percept.
        forgetting: The weight subtracted from every chunk at each percept.
        interference: The weight subtracted for each syllable that a chunk shares with a unit.
        shaping: The weight above which a chunk is a unit.
        audible_ms: The shortest silence that ends a run.

    >>> model = PARSER(widest=2).fit([["tu", "pi"]] * 30)
    >>> model.score("tu-pi") > model.score("pi-tu")
    True
    """

    parameter_grid: ClassVar[dict[str, list]] = {"forgetting": [0.025, 0.05, 0.1]}
    widest: int = stated(3, "The most units in a percept.", ge=1, le=10)
    gain: float = stated(0.5, "Added to a unit that shapes a percept.", ge=0)
    forgetting: float = stated(0.05, "Taken from every chunk at each percept.", ge=0)
    interference: float = stated(0.005, "Taken for each syllable shared with a unit.", ge=0)
    shaping: float = stated(1.0, "The weight above which a chunk is a unit.", gt=0)

    def fit(self, stream: Stream, rng: np.random.Generator | int = 0) -> Self:
        """Learn from each run of a stream, and return the model.

        Args:
            stream: A list of symbols, or a list of such runs with silences between them.
            rng: A generator or a seed, for the size of each percept.

        Raises:
            InputError: If `stream` or `rng` is invalid.
        """
        memory: dict[Item, float] = {}
        forgotten: set[Item] = set()
        rng = parse_rng(rng)
        for run in parse_stream(stream):
            index = 0
            for unit_count in rng.integers(1, self.widest + 1, len(run)).tolist():
                units = self.perceive(memory, run, index, unit_count)
                memory = self.remember(memory, units, forgotten)
                index += sum(map(len, units))
                if index == len(run):
                    break
        self._learned = memory
        return self

    def perceive(self, memory: dict[Item, float], run: Item, at: int, count: int) -> list[Item]:
        """Return `count` units of `run` from index `at`.

        Each is the longest matching chunk whose weight exceeds ``shaping``, or else one syllable.
        """
        units: list[Item] = []
        threshold = self.shaping + _TOLERANCE
        strong_chunks = [chunk for chunk, weight in memory.items() if weight > threshold]
        while len(units) < count and at < len(run):
            candidates = (chunk for chunk in strong_chunks if chunk[0] == run[at])
            matches = (chunk for chunk in candidates if run[at : at + len(chunk)] == chunk)
            units.append(max(matches, key=len, default=run[at : at + 1]))
            at += len(units[-1])
        return units

    def remember(
        self, memory: dict[Item, float], units: Sequence[Item], forgotten: set[Item] | None = None
    ) -> dict[Item, float]:
        """Return `memory` after the percept that consists of `units`.

        `forgotten` holds the single syllables that have left memory, and is updated in place. They
        are never stored again.
        """
        forgotten = set() if forgotten is None else forgotten
        perceived = [sum(units, ()), *units] if len(units) > 1 else units
        strong_units = [unit for unit in units if memory.get(unit, 0) > self.shaping + _TOLERANCE]
        interfering = set().union(*strong_units)
        updated = {c: _NEW_WEIGHT for c in perceived if c not in memory and c not in forgotten}
        for chunk, weight in memory.items():
            if chunk in perceived:
                gain = self.gain if weight > self.shaping - _TOLERANCE else _NEW_WEIGHT
                weight += gain * perceived.count(chunk)
            if not interfering.isdisjoint(chunk):
                for unit in strong_units:
                    if unit != chunk:
                        weight -= self.interference * sum(map(chunk.count, unit))
            weight -= self.forgetting
            if weight > _TOLERANCE:
                updated[chunk] = weight
            elif len(chunk) == 1:
                forgotten.add(chunk)
        return updated

    def score(self, item: Symbols) -> float:
        """Return the weight of `item` as a chunk, or 0 if it is not in memory."""
        return self.learned.get(parse_item(item), 0.0)
