"""The baselines: tables of transition probabilities between acoustic codes or syllables."""

from collections import Counter
from itertools import chain, pairwise
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from wordcues.core.config import Config, chosen, stated
from wordcues.learners.model import Model
from wordcues.learners.syllables import Stream, SyllableModel, Symbols, parse_item, parse_stream
from wordcues.learners.udla import EXTENDED_LAGS, LagConfig, Lags, check_table_size, parse_codes


class AcousticTP(Model, LagConfig):
    """UDLA's input and lags, without its patterns, window or threshold (see ``real_voices``).

    Args:
        lags: The distances between the two codes of a transition, in 10 ms frames.
        smoothing: Added to the count of every transition.

    >>> model = AcousticTP(lags=[1]).fit([0, 1, 2] * 50)
    >>> model.score([0, 1, 2]) > model.score([2, 1, 0])
    True
    """

    hears: ClassVar[str] = "codes"
    smoothing: float = chosen(0.1, "Added to each count, so that nothing is impossible.", gt=0)

    def fit(self, codes: ArrayLike, rng: np.random.Generator | None = None) -> Self:
        """Count the transitions at each lag, and return the model.

        Args:
            codes: (frames,) one integer from 0 to 4095 for every 10 ms.
            rng: Not used, because learning is deterministic.

        Raises:
            InputError: If `codes` is invalid, or needs over 150 million table cells.
        """
        codes = parse_codes(codes)
        size = int(codes.max()) + 2  # the last code stands for any that never occurred
        check_table_size(len(self.lags), size)
        tables = np.empty((len(self.lags), size, size))
        for table, lag in zip(tables, self.lags, strict=True):
            counts = np.bincount(codes[:-lag] * size + codes[lag:], minlength=size**2)
            table[:] = counts.reshape(size, size) + self.smoothing
            table /= table[:, :-1].sum(axis=1, keepdims=True)
        self._learned = np.log(tables, out=tables)
        return self

    def score(self, codes: ArrayLike) -> float:
        """Return the mean log probability of the transitions in `codes` (frames,), or else NaN."""
        tables = self.learned
        codes = np.minimum(parse_codes(codes), tables.shape[1] - 1)
        logs = [tables[k, codes[:-lag], codes[lag:]] for k, lag in enumerate(self.lags)]
        return float(np.concatenate(logs).mean()) if len(codes) > min(self.lags) else np.nan


class LongAcousticTP(AcousticTP):
    """The table with the paper's extended lags, which span a syllable or a steady tone."""

    lags: Lags = stated(EXTENDED_LAGS, "The extended lags, in 10 ms frames.")

    @classmethod
    def from_config(cls, config: Config, **changes: object) -> Self:
        """Return an instance that keeps the extended lags, whatever those of `config` are."""
        changes.setdefault("lags", EXTENDED_LAGS)
        return super().from_config(config, **changes)


class SyllableTP(SyllableModel):
    """The textbook account: an item is as familiar as its mean transition probability.

    >>> SyllableTP().fit("tu pi ro go la tu pi go").score("tu-pi-ro")
    0.75
    """

    def fit(self, stream: Stream, rng: object = None) -> Self:
        """Learn P(second | first) for each pair in `stream`. A run's end counts as a successor."""
        runs = parse_stream(stream)
        pair_counts = Counter(chain.from_iterable(map(pairwise, runs)))
        syllable_counts = Counter(chain.from_iterable(runs))
        self._learned = {pair: n / syllable_counts[pair[0]] for pair, n in pair_counts.items()}
        return self

    def score(self, item: Symbols) -> float:
        """Return the mean transition probability of `item`, or NaN if it is one syllable."""
        table = self.learned
        probabilities = [table.get(pair, 0.0) for pair in pairwise(parse_item(item))]
        return sum(probabilities) / len(probabilities) if probabilities else np.nan
