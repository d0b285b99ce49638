"""The random word sequences that train the networks (Davis, 6.2), and their ideal observer.

A *symbol* is one possible input: a phone with a duration code, or the gap between sequences.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from statistics import fmean
from typing import Annotated, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numba import njit
from pydantic import Field

from wordcues.core.config import Config, chosen, stated
from wordcues.errors import InputError
from wordcues.learners.srn import Steps
from wordcues.stimuli.lexicon import Lexicon

GAP_SYMBOL = 0
CODE_COUNT, AMBIGUOUS_CODE = 4, 2  # 0 no duration, 1 short, 2 medium, 3 long
DURATION_UNITS = np.array([[0, 0, 0], [1, 1, 1], [0, 1, 1], [0, 0, 1]])  # by code (Table 6.1)
RATES = ("fast", "slow")
BLOCK_SEQUENCES = 5000  # drawn at a time: few enough to stay in the processor's cache
_UNITS_BY_CUE = {
    "none": np.empty((CODE_COUNT, 0)),
    "segments": DURATION_UNITS,  # on every segment
    "graded": np.linspace(0, 1, CODE_COUNT)[:, None],
    "faint": np.array([[0], [0.4], [0.5], [0.6]]),
    "vowels": DURATION_UNITS,  # on vowels only
    "repeats": np.empty((CODE_COUNT, 0)),  # a vowel is repeated as often as its code says
}


class Simulation(NamedTuple):
    """How duration reaches a network (`cue`), and which inputs it outputs (`Task.offsets`)."""

    cue: str
    offsets: tuple[int, ...]


SIMULATIONS = {
    "Simulation 1": Simulation("none", ()),
    "Simulation 2": Simulation("none", (1,)),
    "Simulation 3": Simulation("segments", (1,)),
    "graded unit": Simulation("graded", (1,)),
    "faint unit": Simulation("faint", (1,)),
    "vowels only": Simulation("vowels", (1,)),
    "Simulation 4": Simulation("vowels", (1, 0, -1)),
    "repeated vowels": Simulation("repeats", (1, 0, -1)),
}


class SequenceConfig(Config):
    """The parameters of the training sequences."""

    sequence_words: tuple[Annotated[int, Field(ge=1, le=8)], ...] = chosen(
        (2, 3, 4),
        "A sequence has two to four words (6.2.2); we take the lengths as equally likely.",
        min_length=1,
    )
    ambiguous_share: float = stated(
        0.2, "One in five words with code 1 or 3 gets code 2 instead (6.2.2).", ge=0, le=1
    )
    gap_target: Literal["coming", "none"] = chosen(
        "coming",
        "During the silent input the target is already the coming sequence's words, so that a "
        "lexical unit means the same thing at every step.",
    )
    repeat_words: bool = chosen(
        False, "No word occurs twice in a sequence, since a lexical unit cannot count to two."
    )


ConfigT = TypeVar("ConfigT", bound=SequenceConfig)


class Sequences(NamedTuple):
    """The lexical `units` and duration `codes` (sequences, words), padded with -1."""

    units: np.ndarray
    codes: np.ndarray


def get_duration_code(lexicon: Lexicon, word: str, rate: str) -> int:
    """Return Table 6.1's code: one step longer if `word` is a monosyllable, or `rate` is slow."""
    return 1 + (lexicon.count_syllables(word) == 1) + RATES.index(rate)


@dataclass(frozen=True)
class SequenceSource(Generic[ConfigT]):
    """The process that generates the input of one of `SIMULATIONS`. Both rates are equally likely.

    Words of unequal frequency are drawn with replacement, so that each has its expected share.
    """

    lexicon: Lexicon
    config: ConfigT
    simulation: str = "Simulation 4"

    @cached_property
    def phones(self) -> list[str]:
        """The gap, then the phones. Symbol s is ``phones[s // 4]`` with code ``s % 4``."""
        return ["#", *self.lexicon.features]

    @property
    def inputs(self) -> np.ndarray:
        """(symbols, features) each symbol's phonetic features, and then any duration units."""
        features = np.pad(list(self.lexicon.features.values()), [(1, 0), (0, 0)])
        durations = np.tile(_UNITS_BY_CUE[SIMULATIONS[self.simulation].cue], (len(features), 1))
        return np.hstack([features.repeat(CODE_COUNT, axis=0), durations])

    @property
    def error_weights(self) -> np.ndarray:
        """Like `inputs`: 1, or 0 for the duration of a symbol that has none (6.3.1)."""
        weights = np.ones_like(self.inputs)
        if SIMULATIONS[self.simulation].cue == "vowels":
            weights[::CODE_COUNT, -DURATION_UNITS.shape[1] :] = 0
        return weights

    @cached_property
    def spellings(self) -> np.ndarray:
        """(words, codes, segments) the symbols of every word under every code, padded with -1."""
        rows = [
            list(chain(*self._encode_word(word, code)))
            for word in self.lexicon.words
            for code in range(CODE_COUNT)
        ]
        width = max(map(len, rows))
        padded = [row + [-1] * (width - len(row)) for row in rows]
        return np.array(padded, np.int32).reshape(-1, CODE_COUNT, width)

    @cached_property
    def duration_codes(self) -> np.ndarray:
        """(rates, words) the duration codes, before some are made ambiguous."""
        words = self.lexicon.words
        return np.array(
            [[get_duration_code(self.lexicon, w, rate) for w in words] for rate in RATES]
        )

    @cached_property
    def word_probabilities(self) -> np.ndarray | None:
        """(words,) the probability of each word, or None if all are equal."""
        frequencies = np.array(self.lexicon.frequencies)
        return frequencies / frequencies.sum() if len(set(frequencies)) > 1 else None

    @cached_property
    def observer(self) -> "IdealObserver":
        """The listener who knows this process exactly."""
        return IdealObserver(self)

    def _encode_word(self, word: str, code: int) -> Iterator[list[int]]:
        """Yield the symbols of each phone of `word`: one, unless its vowel is repeated."""
        cue = SIMULATIONS[self.simulation].cue
        for phone in self.lexicon.words[word]:
            is_vowel = phone in self.lexicon.vowels
            has_code = cue in ("segments", "graded", "faint") or (cue == "vowels" and is_vowel)
            symbol = self.phones.index(phone) * CODE_COUNT + (code if has_code else 0)
            yield [symbol] * (code if cue == "repeats" and is_vowel else 1)

    def encode_words(self, words: Sequence[str], codes: Sequence[int]) -> tuple[np.ndarray, ...]:
        """Return the symbols of the gap and then `words`, and the last step of each segment."""
        segments = [[GAP_SYMBOL], *chain(*map(self._encode_word, words, codes))]
        return np.array([*chain(*segments)]), np.cumsum(list(map(len, segments))) - 1

    def draw_sequences(self, count: int, rng: np.random.Generator) -> Sequences:
        """Return `count` sequences, drawn from `rng`."""
        size, lengths = len(self.lexicon.words), self.config.sequence_words
        if size < max(lengths):
            raise InputError(f"sequence_words = {lengths} needs as many words, got {size} words")
        units = np.empty((max(lengths), count), np.int32)
        sorted_units: list[np.ndarray] = []  # each sequence's words so far, lowest first
        for unit in units:
            if self.word_probabilities is not None:
                unit[:] = rng.choice(size, count, p=self.word_probabilities)
                continue
            unit[:] = rng.integers(size - len(sorted_units), size=count, dtype=np.int32)
            if not self.config.repeat_words:
                for earlier in sorted_units:
                    unit += unit >= earlier
                for rank, earlier in enumerate(sorted_units):
                    sorted_units[rank], unit = np.minimum(earlier, unit), np.maximum(earlier, unit)
                sorted_units.append(unit)
        codes = self.duration_codes.take(rng.integers(len(RATES), size=count) * size + units)
        codes[rng.random(codes.shape) < self.config.ambiguous_share] = AMBIGUOUS_CODE
        is_padding = np.arange(len(units))[:, None] >= rng.choice(lengths, count)
        return Sequences(np.where(is_padding, -1, units).T, np.where(is_padding, -1, codes).T)

    def encode_sequences(self, sequences: Sequences) -> Steps:
        """Return `sequences` as training input: each is a gap, and then its segments."""
        units, codes = sequences
        symbols, lengths = _spell_sequences(units, codes, self.spellings)
        targets = np.ascontiguousarray(units).repeat(lengths, axis=0)
        if self.config.gap_target == "none":
            targets[symbols == GAP_SYMBOL] = -1
        return Steps(symbols, targets)

    def generate_blocks(self, count: int, rng: np.random.Generator) -> Iterator[Steps]:
        """Yield `count` sequences as training input, `BLOCK_SEQUENCES` at a time."""
        for start in range(0, count, BLOCK_SEQUENCES):
            size = min(BLOCK_SEQUENCES, count - start)
            yield self.encode_sequences(self.draw_sequences(size, rng))


@njit(cache=True)
def _spell_sequences(units: np.ndarray, codes: np.ndarray, spellings: np.ndarray) -> tuple:
    """Return the concatenated symbols of the sequences, and the number of symbols in each."""
    symbols = np.empty(len(units) + units.size * spellings.shape[2], np.int32)
    lengths, end = np.empty(len(units), np.int64), 0
    for sequence in range(len(units)):
        start = end
        symbols[end] = GAP_SYMBOL
        end += 1
        for unit, code in zip(units[sequence], codes[sequence]):  # noqa: B905
            if unit >= 0:
                for segment in range(spellings.shape[2]):
                    symbols[end] = spellings[unit, code, segment]
                    end += symbols[end] >= 0
        lengths[sequence] = end - start
    return symbols[:end], lengths


class IdealObserver:
    """Computes by Bayes' rule the exact probability that a word is in a sequence of `source`."""

    def __init__(self, source: SequenceSource) -> None:
        self.spellings = source.spellings
        self.priors = source.word_probabilities
        self.lengths = source.config.sequence_words
        self.has_repeats = source.config.repeat_words or self.priors is not None
        share, one_hot = source.config.ambiguous_share, np.eye(CODE_COUNT)
        # (rates, words, codes) the probability of each code
        self.likelihoods = (1 - share) * one_hot[source.duration_codes] + share * one_hot[
            AMBIGUOUS_CODE
        ]
        onsets = self.spellings[:, :, 0]
        self.candidates = {symbol: np.argwhere(onsets == symbol) for symbol in np.unique(onsets)}

    def compute_probabilities(self, symbols: np.ndarray, units: Sequence[int] = ()) -> np.ndarray:
        """Return (steps, words) for `units`, or for all words. `symbols` starts with the gap.

        The result is NaN from the first symbol on that the source could not have generated.
        """
        queried = np.array(units or range(len(self.spellings)))
        total, present = np.zeros((len(symbols), 1)), np.zeros((len(symbols), len(queried)))
        total[0], present[0] = 1, self._predict_later_words(0, queried)
        for prefix, current, mass in self._parse_symbols(symbols, 1, (), np.ones(len(RATES))):
            is_in_prefix = (queried[:, None] == prefix).any(axis=1)
            elsewhere = np.where(
                is_in_prefix, 1, self._predict_later_words(len(prefix) + 1, queried)
            )
            weight = mass.sum(axis=1, keepdims=True)
            total += weight
            present += weight * elsewhere + mass @ (current[:, None] == queried) * (1 - elsewhere)
        return present / np.where(total > 0, total, np.nan)

    def _predict_later_words(self, word_count: int, units: np.ndarray) -> float | np.ndarray:
        """Return the probability that each of `units` occurs after the first `word_count` words."""
        size = len(self.spellings)
        remaining = [length - word_count for length in self.lengths if length >= word_count]
        if self.priors is not None:
            return np.mean([1 - (1 - self.priors[units]) ** count for count in remaining], axis=0)
        if self.has_repeats:
            return fmean(1 - (1 - 1 / size) ** count for count in remaining)
        return fmean(remaining) / max(size - word_count, 1)

    def _parse_symbols(
        self, symbols: np.ndarray, start: int, prefix: tuple[int, ...], rate_weights: np.ndarray
    ) -> Iterator[tuple[tuple[int, ...], np.ndarray, np.ndarray]]:
        """Yield `prefix`, the words that may begin at `start`, and their probability at each step.

        Then recurse after each of those words that `symbols` holds to its end.
        """
        continuation = sum(length > len(prefix) for length in self.lengths) / len(self.lengths)
        if start == len(symbols) or not continuation or symbols[start] not in self.candidates:
            return
        window = symbols[start : start + self.spellings.shape[2]]
        candidates, excluded = self.candidates[window[0]], () if self.has_repeats else prefix
        units, codes = candidates[(candidates[:, :1] != excluded).all(axis=1)].T
        spellings = self.spellings[units, codes]
        matches = np.logical_and.accumulate(spellings[:, : len(window)] == window, axis=1)
        choice_count = len(self.spellings) - len(excluded)
        weights = rate_weights[:, None] * self.likelihoods[:, units, codes] / choice_count
        if self.priors is not None:
            weights *= choice_count * self.priors[units]
        mass = np.zeros((len(symbols), len(units)))
        mass[start : start + len(window)] = matches.T * weights.mean(axis=0) * continuation
        yield prefix, units, mass
        lengths = matches.sum(axis=1)
        for index in np.flatnonzero(
            (lengths == (spellings >= 0).sum(axis=1)) & weights.any(axis=0)
        ):
            end, longer_prefix = start + lengths[index], (*prefix, units[index])
            yield from self._parse_symbols(symbols, end, longer_prefix, weights[:, index])
