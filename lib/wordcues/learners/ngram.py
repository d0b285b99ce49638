"""A counter of syllable strings, with pauses as cues and a memory that decays."""

import math
from typing import ClassVar, Self

from wordcues.core.config import chosen
from wordcues.learners import syllables


class NGramCounter(syllables.SyllableModel):
    """An item's familiarity is ``log(1 + count / prior)``, less a share of its syllables'.

    >>> model = NGramCounter(prior=1, pause_weight=1).fit("tu pi ro go la tu pi go")
    >>> round(model.score("tu-pi"), 3)  # log(1 + 2)
    1.099
    """

    parameter_grid: ClassVar[dict[str, list]] = {
        "prior": [5, 20, 80],
        "pause_weight": [1, 3, 10],
        "half_life": [None, 1000, 250],
        "syllable_weight": [0, 0.5, 1],
        "span": [0, 4],
    }
    prior: float = chosen(20.0, "The count at which an item starts to be familiar.", gt=0)
    pause_weight: float = chosen(
        3.0, "Multiplies an occurrence for each of its edges that lies at a pause.", gt=0, le=1000
    )
    half_life: int | None = chosen(
        None, "The number of syllables after which an occurrence counts half; None is never.", ge=1
    )
    syllable_weight: float = chosen(
        0.0, "The weight of the mean familiarity of an item's syllables, which is subtracted.", ge=0
    )
    span: int = chosen(
        0, "An utterance of up to this many syllables is one chunk, whose parts do not count.", ge=0
    )

    def fit(self, stream: syllables.Stream, rng: object = None) -> Self:
        """Store `stream`, in which `score` counts."""
        self._learned = syllables.parse_stream(stream)
        return self

    def score(self, item: syllables.Symbols) -> float:
        """Return the familiarity of `item`. An occurrence never spans a pause."""
        stream, symbols = self.learned, syllables.parse_item(item)
        counts = stream.count_by_edges(symbols, self.half_life, self.span)
        count = sum(value * self.pause_weight**edges for edges, value in enumerate(counts))
        syllable_counts = (sum(stream.count_by_edges((s,), self.half_life)) for s in symbols)
        discount = sum(math.log1p(value / self.prior) for value in syllable_counts) / len(symbols)
        return math.log1p(count / self.prior) - self.syllable_weight * discount
