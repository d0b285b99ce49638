"""Lexicons of English words from the CMU Pronouncing Dictionary (see ``larger_lexicon``)."""

import gzip
import re
from functools import cache
from itertools import islice

from wordcues.core.rng import create_rng
from wordcues.core.storage import DATA_DIRECTORY
from wordcues.errors import InputError
from wordcues.stimuli.lexicon import Lexicon, Phones
from wordcues.stimuli.phonetics import create_ipa_lexicon, is_vowel, parse_phone


def read_pronunciations() -> dict[str, str]:
    """Return each word's first pronunciation, in ARPAbet."""
    text = gzip.decompress((DATA_DIRECTORY / "cmudict" / "cmudict.dict.gz").read_bytes()).decode()
    return dict(re.findall(r"^([^\s(]+) ([^#\n]+)", text, re.MULTILINE))


@cache
def load_word_pool() -> Lexicon:
    """Return the dictionary's words of up to three syllables that take -s, -ed and -ing.

    This test excludes names and inflected forms. Of homophones, the shortest spelling is kept.
    """
    entries = read_pronunciations()
    words: dict[Phones, str] = {}
    for word in sorted(entries, key=len):
        stems = word.removesuffix("e"), word + word[-1]
        is_verb = any(f"{stem}ed" in entries and f"{stem}ing" in entries for stem in stems)
        if is_verb and f"{word}s" in entries and word.isalpha() and len(word) > 2:
            phones = tuple(parse_phone(symbol, "arpabet") for symbol in entries[word].split())
            if 1 <= sum(map(is_vowel, phones)) <= 3:
                words.setdefault(phones, word)
    return create_ipa_lexicon({word: phones for phones, word in words.items()})


def create_english_lexicon(size: int, *, seed: int) -> Lexicon:
    """Return `size` words. For one `seed`, a smaller lexicon is a prefix of a larger one.

    Every ten words have the composition of our reconstruction of Davis's: an embedded pair, a
    garden path for it, five more monosyllables and two more longer words. Beyond about 700 words
    the pool has no unused pairs, and further pairs arise only by chance.
    """
    if size > 1500:
        raise InputError(f"size must be <= 1,500 for the pool of English words, got {size:,}")
    pool = load_word_pool()
    order = create_rng(seed, "english").permutation(list(pool.words)).tolist()
    unused = {word: pool.words[word] for word in order}
    words: dict[str, Phones] = {}
    while len(words) < size:
        triples = (
            (pair.short_word, pair.long_word, pair.following)
            for pair in Lexicon(unused, pool.features, pool.vowels).find_pairs()
            if pair.garden_path
            and pool.count_syllables(pair.following) == 1
            and pool.get_onset(pool.words[pair.following])  # so that AP2 comes after AP1
        )
        words |= {word: unused.pop(word) for word in next(triples, ())}
        for is_long, count in [(False, 5), (True, 2)]:
            fillers = (word for word in unused if (pool.count_syllables(word) > 1) == is_long)
            words |= {word: unused.pop(word) for word in list(islice(fillers, count))}
    return create_ipa_lexicon(dict(islice(words.items(), size)))
