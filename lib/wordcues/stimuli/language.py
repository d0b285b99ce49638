"""The script of an artificial language: a stream of words, and the probes that test it."""

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from wordcues.synthesis.phones import AUDIBLE_MS, Item


class Script(NamedTuple):
    """The familiarization stream and the probes of one listener.

    Attributes:
        utterances: Sequences of words that are synthesized without a break. A word is a tuple
            of syllables.
        probes: The test items of each probe type.
        gap_ms: Silence after every word, in ms.
        pause_ms: Additional silence after every utterance, in ms.
        match_lengths: Whether only probes with equally many syllables are compared.
    """

    utterances: Sequence[Sequence[Item]]
    probes: dict[str, list[Item]]
    gap_ms: int = 0
    pause_ms: int = 0
    match_lengths: bool = False

    def items(self) -> tuple[list[str], list[Item]]:
        """Flatten `probes`.

        Returns:
            Two lists of equal length: the type of each probe, and its syllables.
        """
        probe_types = [name for name, items in self.probes.items() for _ in items]
        return probe_types, [item for items in self.probes.values() for item in items]

    def runs(self, audible_ms: int = AUDIBLE_MS) -> list[list[str]]:
        """Split the stream at its audible silences.

        Args:
            audible_ms: The shortest silence that splits the stream, in ms.

        Returns:
            The syllables of each uninterrupted run.
        """
        audible_ms = max(audible_ms, 1)  # a silence of 0 ms must not reveal a boundary
        if self.gap_ms >= audible_ms:
            return [list(word) for words in self.utterances for word in words]
        runs = [[syllable for word in words for syllable in word] for words in self.utterances]
        if self.gap_ms + self.pause_ms >= audible_ms:
            return runs
        return [[syllable for run in runs for syllable in run]]

    def minutes(self, syllable_ms: int) -> float:
        """Compute the duration of the stream.

        Args:
            syllable_ms: The duration of one syllable, in ms.

        Returns:
            The duration in minutes, including gaps and pauses.
        """
        words = (word for utterance in self.utterances for word in utterance)
        words_ms = sum(len(word) * syllable_ms + self.gap_ms for word in words)
        return (words_ms + self.pause_ms * len(self.utterances)) / 60_000

    def respelled(self, spell: Callable[[str], str]) -> "Script":
        """Replace every syllable.

        Args:
            spell: Maps a syllable to its replacement. It is called on the stream's syllables in
                order, and then on those of the probes.

        Returns:
            A copy of the script with the replaced syllables.
        """
        utterances = [[tuple(map(spell, word)) for word in words] for words in self.utterances]
        probes = {
            name: [tuple(map(spell, item)) for item in items] for name, items in self.probes.items()
        }
        return self._replace(utterances=utterances, probes=probes)

    def scrambled(self, rng: np.random.Generator) -> "Script":
        """Create the control condition.

        Args:
            rng: The generator that permutes the stream's syllables.

        Returns:
            A copy with the syllables in random order, and the same silences and probes.
        """
        syllables = [syllable for run in self.runs() for syllable in run]
        permuted = iter(rng.permutation(syllables).tolist())
        utterances = [
            [tuple(next(permuted) for _ in word) for word in words] for words in self.utterances
        ]
        return self._replace(utterances=utterances)


def shuffle_words(words: Sequence[Item], count: int, *, rng: np.random.Generator) -> list[Item]:
    """Return `count` tokens of `words` in random order, with no control of the transitions.

    Each word's count is within one token of an equal share. A word does not follow itself, unless
    it is the only one.
    """
    quantiles = (np.arange(count) + rng.random()) / count * len(words)
    order = rng.permutation(np.searchsorted(np.arange(len(words)) + 1, quantiles))
    for word in np.unique(order[1:][np.diff(order) == 0]):  # move its repeats between other words
        order = order[(order != word) | (np.diff(order, prepend=-1) != 0)]
        repeat_count = count - len(order)
        is_word = np.pad(order == word, 1)
        free_indices = rng.permutation(np.flatnonzero(~is_word[:-1] & ~is_word[1:]))[:repeat_count]
        overflow_indices = rng.integers(len(order) + 1, size=repeat_count - len(free_indices))
        order = np.insert(order, np.r_[free_indices, overflow_indices], word)
    return [words[index] for index in order]


def split_sentences(words: Sequence[Item], length: int) -> list[Sequence[Item]]:
    """Split `words` into sentences of `length` words."""
    return [words[start : start + length] for start in range(0, len(words), length)]


def find_part_words(words: Sequence[Item], length: int) -> list[Item]:
    """Return the non-words of `length` syllables that span two different `words`."""
    candidates = (
        first[-split:] + second[: length - split]
        for first, second in permutations(words, 2)
        for split in range(1, length)
    )
    return [item for item in dict.fromkeys(candidates) if len(item) == length and item not in words]
