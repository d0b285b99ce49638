"""The languages of experiments with people (see the chapter ``other_languages``).

``data/findings.csv`` gives the source of each design. In every ``create_*_script`` function,
`config` supplies the voice and the syllable duration, and `rng` orders the stream.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import cycle, islice, permutations, product
from math import ceil
from typing import Literal, NamedTuple

import numpy as np

from wordcues.stimuli.language import Script, find_part_words, shuffle_words, split_sentences
from wordcues.stimuli.ordering import traverse_transitions
from wordcues.synthesis.mbrola import read_database
from wordcues.synthesis.phones import Item
from wordcues.synthesis.voice import TRACT, Voice

PROBE_TYPES = ("word", "part-word", "rule", "class")
#: For a phone of the tract, its substitutes in an MBROLA voice, in order of preference.
_SAMPA_SUBSTITUTES = {"a": "a: a A: A", "e": "e: e EI", "o": "o: o @U", "i": "i:", "u": "u:"}
_SAMPA_SUBSTITUTES |= {"æ": "{ E e", "ø": "2: 2 3: r= e", "r": "R"}
_SAFFRAN_WORDS = {  # by experiment and language; the first two words of each are tested
    1: {"A": "tupiro golabu bidaku padoti", "B": "dapiku tilado buropi pagotu"},
    2: {"A": "pabiku tibudo golatu daropi", "B": "tudaro pigola bikuti budopa"},
}


class AXCLanguage(NamedTuple):
    """A language of Peña et al. (2002): a word is ``first[i]``, any of `middle`, ``last[i]``."""

    first: Item = ("pu", "be", "ta")
    middle: Item = ("li", "ra", "fo")
    last: Item = ("ki", "ga", "du")

    def list_words(self) -> list[Item]:
        """Return the nine words, family by family."""
        return [(a, x, c) for a, c in zip(self.first, self.last, strict=True) for x in self.middle]

    def generate_epochs(self, rng: np.random.Generator) -> Iterator[list[Item]]:
        """Yield an infinite sequence of orders of the nine words, drawn with `rng`.

        Adjacent words share neither their family nor their middle syllable, across epochs too.
        """
        words = self.list_words()
        orders = _list_epoch_orders()
        previous_index = None
        while True:
            order = orders[rng.integers(len(orders))]
            if previous_index is None or _is_valid_transition(previous_index, order[0]):
                previous_index = order[-1]
                yield [words[index] for index in order]

    def create_probes(
        self,
        *,
        part_words: Literal["both", "XCA", "CAX"] = "both",
        class_words: Literal["AXC", "AX'C"] = "AXC",
    ) -> dict[str, list[Item]]:
        """Return the probes of each type, in the forms that `part_words` and `class_words` name.

        X' is the first or last syllable of another family.
        """
        a, c = self.first, self.last
        pairs = list(permutations(range(3), 2))
        xca: list[Item] = [(x, c[i], a[j]) for i, j in pairs for x in self.middle]
        cax: list[Item] = [(c[i], a[j], x) for i, j in pairs for x in self.middle]
        class_forms: dict[str, list[Item]] = {
            "AXC": [(a[i], x, c[j]) for i, j in pairs for x in self.middle],
            "AX'C": [(a[i], x, c[j]) for i, j, k in permutations(range(3)) for x in (a[k], c[k])],
        }
        return {
            "word": self.list_words(),
            "part-word": {"XCA": xca, "CAX": cax, "both": xca + cax}[part_words],
            "rule": [(a[i], x, c[i]) for i, j in pairs for x in (a[j], c[j])],
            "class": class_forms[class_words],
        }

    def create_published_probes(self) -> dict[str, list[Item]]:
        """Return the probes that Laakso and Calvo (2008) list for the experiments with people.

        Their 18 class words are our 12, and six whose middle is the last syllable's own A.
        """
        probes = self.create_probes(class_words="AX'C")
        a, c = self.first, self.last
        probes["class"] += [(a[i], a[j], c[j]) for i, j in permutations(range(3), 2)]
        return probes


def _is_valid_transition(first_index: int, second_index: int) -> bool:
    return first_index // 3 != second_index // 3 and first_index % 3 != second_index % 3


@cache
def _list_epoch_orders() -> list[tuple[int, ...]]:
    orders: list[tuple[int, ...]] = [(word,) for word in range(9)]
    for _ in range(8):
        extended = ((*order, word) for order in orders for word in range(9) if word not in order)
        orders = [order for order in extended if _is_valid_transition(order[-2], order[-1])]
    return orders


def _join_phones(consonants: Iterable[str], vowels: Iterable[str]) -> Item:
    return tuple(map("".join, zip(consonants, vowels, strict=True)))


PENA_LANGUAGE = AXCLanguage()
#: Newport & Aslin's (2004) languages, by the elements that are fixed within a word.
NEWPORT_LANGUAGES: dict[str, list[Item]] = {
    "syllables": [
        (frame[:2], middle, frame[2:])
        for frame in ("bate", "gudo", "pira", "kedu", "loki")
        for middle in ("di", "ku", "to", "pa")
    ],
    "consonants": [_join_phones(c, v) for c in ("pgt", "dkb") for v in product("ao", "iu", "æe")],
    "vowels": [_join_phones(c, v) for v in ("aue", "oiæ") for c in product("pd", "gk", "tb")],
}


def create_pena_script(
    config: Voice,
    rng: np.random.Generator,
    *,
    minutes: float,
    gap_ms: int,
    probes: dict[str, list[Item]] | None = None,
    language: AXCLanguage = PENA_LANGUAGE,
    seams: bool = False,
) -> Script:
    """Return whole epochs of `language` for `minutes`; with `seams`, one utterance per epoch."""
    epoch_count = ceil(minutes * 60_000 / (9 * (3 * config.syllable_ms + gap_ms)))
    epochs = list(islice(language.generate_epochs(rng), epoch_count))
    utterances = epochs if seams else [[word for epoch in epochs for word in epoch]]
    probes = probes or language.create_probes(class_words="AX'C")
    return _map_phones(Script(utterances, probes, gap_ms), config)


def create_saffran_script(
    config: Voice,
    rng: np.random.Generator,
    *,
    experiment: int,
    language: str,
    tokens: int = 180,
    gap_ms: int = 0,
) -> Script:
    """Return `tokens` words of `language` (A or B) in `experiment` of Saffran et al. (1996)."""
    words = _list_saffran_words(experiment, language)
    foils = _list_saffran_words(experiment, "B" if language == "A" else "A")
    stream = shuffle_words(words, tokens, rng=rng)
    return _map_phones(Script([stream], {"word": words[:2], "foil": foils[:2]}, gap_ms), config)


def create_aslin_script(config: Voice, rng: np.random.Generator, *, language: str) -> Script:
    """Return `language` (A or B) after Aslin et al. (1998): foils are as frequent as test words.

    Two words occur 45 times and two 90 times. Each foil spans the frequent ones, exactly 45 times.
    """
    probes = create_saffran_script(config, rng, experiment=2, language=language).probes
    words = _list_saffran_words(2, language)
    transition_counts = [[0, 0, 22, 23], [0, 0, 23, 22], [22, 23, 0, 45], [23, 22, 45, 0]]
    successors = [np.repeat(range(4), counts).tolist() for counts in transition_counts]
    # The circuit starts at a rare word, so the transition that closes it is not a foil.
    stream = [words[index] for index in traverse_transitions(successors, rng)]
    return _map_phones(Script([stream], {}), config)._replace(probes=probes)


def create_newport_script(
    config: Voice, rng: np.random.Generator, *, fixed: str, minutes: float
) -> Script:
    """Return `minutes` of ``NEWPORT_LANGUAGES[fixed]``, with as many part-words as words."""
    words = NEWPORT_LANGUAGES[fixed]
    stream = shuffle_words(words, ceil(minutes * 60_000 / (3 * config.syllable_ms)), rng=rng)
    foils = _sample_items(find_part_words(words, 3), len(words), rng)
    return _map_phones(Script([stream], {"word": words, "foil": foils}), config)


def create_frank_script(
    config: Voice, rng: np.random.Generator, *, length: int, tokens: int, types: int
) -> Script:
    """Return `tokens` of `types` random words, `length` per sentence (Frank et al., 2010)."""
    syllables = iter(rng.permutation([c + v for c, v in product("pbtdkglmn", "aeiou")]).tolist())
    sizes = (2, 3, 4)
    words = [tuple(islice(syllables, size)) for size in islice(cycle(sizes), types)]
    foils = [foil for size in sizes for foil in _sample_items(find_part_words(words, size), 6, rng)]
    sentences = split_sentences(shuffle_words(words, tokens, rng=rng), length)
    script = Script(sentences, {"word": words, "foil": foils}, pause_ms=500, match_lengths=True)
    return _map_phones(script, config)


def create_endress_script(
    config: Voice, rng: np.random.Generator, *, language: str, gap_ms: int
) -> Script:
    """Return `language` (A or B) of Endress's Experiment 1, whose words contain one fixed pair.

    The test compares a word's first two syllables with its last two; the fixed pair is ``word``.
    """
    first, middle, last = ("wø", "fai", "ra"), ("le", "zo", "bæ"), ("gu", "voi", "na")
    initial_pairs: list[Item] = list(zip(first, middle, strict=True))
    final_pairs: list[Item] = list(zip(middle, last, strict=True))
    if language == "A":
        words = [(*pair, syllable) for pair in initial_pairs for syllable in last]
        probes = {"word": initial_pairs, "foil": final_pairs}
    else:
        words = [(syllable, *pair) for syllable in first for pair in final_pairs]
        probes = {"word": final_pairs, "foil": initial_pairs}
    stream = shuffle_words(words, 45 * len(words), rng=rng) * 3
    return _map_phones(Script([stream], probes, gap_ms), config)


def _list_saffran_words(experiment: int, language: str) -> list[Item]:
    words = _SAFFRAN_WORDS[experiment][language].split()
    return [(word[:2], word[2:4], word[4:]) for word in words]


def _map_phones(script: Script, config: Voice) -> Script:
    """Return `script` in the phones of the voice in `config`."""
    if config.voice == TRACT:
        return script
    inventory = read_database(config.voice).phones
    table = {
        ord(phone): next((name for name in names.split() if name in inventory), phone)
        for phone, names in _SAMPA_SUBSTITUTES.items()
    }
    return script.respelled(lambda syllable: syllable.translate(table))


def _sample_items(items: list[Item], count: int, rng: np.random.Generator) -> list[Item]:
    return [items[index] for index in rng.permutation(len(items))[:count]]
