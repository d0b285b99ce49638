"""Lexicons and their embedded words, and a reconstruction of Davis's (see ``embedded_words``).

Chapter 6 of Davis's thesis only refers to its features (Table 3.1) and vocabulary (Table 3.2). It
gives `DAVIS_NAMED_WORDS`, and states that there are 20 words, mostly monosyllables; that two begin
a longer word; that *topknot* is the only bisyllable in /t/; and that a segment has six binary
features. All other values are our choice.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from wordcues.core.rng import create_rng

Phones = tuple[str, ...]

DAVIS_WORD_COUNT = 20
DAVIS_FEATURE_NAMES = ("consonantal", "voiced", "continuant", "nasal", "grave", "high")
_FEATURES: dict[str, tuple[int, ...]] = {
    "p": (1, 0, 0, 0, 1, 0),
    "t": (1, 0, 0, 0, 0, 0),
    "k": (1, 0, 0, 0, 1, 1),
    "b": (1, 1, 0, 0, 1, 0),
    "d": (1, 1, 0, 0, 0, 0),
    "n": (1, 1, 0, 1, 0, 0),
    "l": (1, 1, 1, 0, 0, 0),
    "ɪ": (0, 1, 1, 0, 0, 1),
    "æ": (0, 1, 1, 0, 0, 0),
    "ɒ": (0, 1, 1, 0, 1, 0),
}
_CONSONANTS = tuple("ptkbdnl")
_VOWELS = tuple("ɪæɒ")


def parse_entries(text: str) -> dict[str, str]:
    """Return the ``key=value`` entries of `text`, which are separated by white space."""
    return dict(entry.split("=") for entry in text.split())


DAVIS_NAMED_WORDS = parse_entries(
    "cap=kæp captain=kæptɪn ban=bæn bandit=bændɪt tap=tæp dock=dɒk lid=lɪd topknot=tɒpnɒt"
)
_MONOSYLLABLES = parse_entries(
    "lick=lɪk lock=lɒk knot=nɒt cat=kæt bat=bæt pot=pɒt "
    "nib=nɪb doll=dɒl tip=tɪp kid=kɪd pill=pɪl nod=nɒd"
)
_BISYLLABLES = parse_entries(
    "padlock=pædlɒk napkin=næpkɪn picnic=pɪknɪk laptop=læptɒp bobcat=bɒbkæt poplin=pɒplɪn"
)


class Pair(NamedTuple):
    """A monosyllable that begins a longer word, and the word that follows it in a test.

    Attributes:
        garden_path: Whether `following` matches `long_word` up to, but not at, its next vowel.
    """

    short_word: str
    long_word: str
    following: str
    garden_path: bool


@dataclass(frozen=True)
class Lexicon:
    """A vocabulary with its phonetic features.

    Attributes:
        words: Each word's phones, in the order of the lexical units.
        features: Each phone's binary features; no two are equal and none is all zero.
        vowels: The phones that are a syllable's nucleus.
        frequencies: Each word's relative frequency; empty if all are equal.
        following: For the short or the long word of a pair, the word that follows in the test.
    """

    words: dict[str, Phones]
    features: dict[str, tuple[int, ...]]
    vowels: Phones
    frequencies: tuple[float, ...] = ()
    following: dict[str, str] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, object]:
        """Omit cached properties, so that equal lexicons have equal cache keys."""
        return {attribute.name: getattr(self, attribute.name) for attribute in fields(self)}

    @cached_property
    def unit_by_word(self) -> dict[str, int]:
        """The index of each word's lexical unit."""
        return {word: unit for unit, word in enumerate(self.words)}

    def count_syllables(self, word: str) -> int:
        """Return the number of vowels in `word`."""
        return sum(phone in self.vowels for phone in self.words[word])

    def get_onset(self, phones: Phones) -> Phones:
        """Return the part of `phones` before the first vowel."""
        return phones[: [phone in self.vowels for phone in phones].index(True)]

    def find_embedded_pairs(self) -> Iterator[tuple[str, str]]:
        """Yield each monosyllable with each polysyllabic word that begins with it."""
        monosyllables = defaultdict(list)
        for word, phones in self.words.items():
            if self.count_syllables(word) == 1:
                monosyllables[phones].append(word)
        for long_word, phones in self.words.items():
            if self.count_syllables(long_word) > 1:
                for length in range(len(phones)):
                    yield from ((word, long_word) for word in monosyllables[phones[:length]])

    def find_pairs(self) -> list[Pair]:
        """Return the embedded pairs, each with the first word that makes a garden path.

        Monosyllables are tried first (section 6.4.1). With no garden path, any other word follows.
        An entry of `following`, for the long word or else the short one, takes precedence.
        """
        sorted_words = sorted(self.words, key=self.count_syllables)
        words_by_onset = defaultdict(list)
        for word in sorted_words:
            words_by_onset[self.get_onset(self.words[word])].append(word)
        pairs = []
        for short, long in self.find_embedded_pairs():
            suffix = self.words[long][len(self.words[short]) :]
            onset = self.get_onset(suffix)
            vowel = suffix[len(onset)]
            garden_paths = [w for w in words_by_onset[onset] if self.words[w][len(onset)] != vowel]
            default = next(w for w in garden_paths + sorted_words[:3] if w not in (short, long))
            following = self.following.get(long) or self.following.get(short) or default
            pairs.append(Pair(short, long, following, following in garden_paths))
        return pairs


def create_davis_lexicon(
    vocabulary: int = 0, *, bisyllables: int = 6, feature_table: int = 0
) -> Lexicon:
    """Return 20 words, of which `bisyllables` have two syllables, that meet Davis's constraints.

    A nonzero `vocabulary` seeds random words in place of our English ones, and a nonzero
    `feature_table` seeds random features.
    """
    long_count = bisyllables - sum(len(phones) > 3 for phones in DAVIS_NAMED_WORDS.values())
    short_count = DAVIS_WORD_COUNT - len(DAVIS_NAMED_WORDS) - long_count
    transcriptions = dict(DAVIS_NAMED_WORDS)
    if vocabulary:
        rng = create_rng(vocabulary, "vocabulary")
        for syllable_count in [1] * short_count + [2] * long_count:
            word = _draw_nonword(syllable_count, list(transcriptions.values()), rng)
            transcriptions[f"/{word}/"] = word
    else:
        transcriptions.update(islice(_MONOSYLLABLES.items(), short_count))
        transcriptions.update(islice(_BISYLLABLES.items(), long_count))
    features = _FEATURES
    if feature_table:
        codes = create_rng(feature_table, "features").permutation(range(1, 2**6)).tolist()
        features = {
            phone: tuple(code >> bit & 1 for bit in range(6))
            for phone, code in zip(_FEATURES, codes, strict=False)
        }
    words = {word: tuple(phones) for word, phones in transcriptions.items()}
    return Lexicon(words, features, _VOWELS)


def _draw_nonword(syllable_count: int, words: list[str], rng: np.random.Generator) -> str:
    """Return CVC syllables that are no prefix of any of `words`, and have none as a prefix."""
    while True:
        slots = (_CONSONANTS, _VOWELS, _CONSONANTS) * syllable_count
        nonword = "".join(rng.choice(phones) for phones in slots)
        is_embedded = any(nonword.startswith(word) or word.startswith(nonword) for word in words)
        if not is_embedded and not (syllable_count == 2 and nonword.startswith("t")):
            return nonword
