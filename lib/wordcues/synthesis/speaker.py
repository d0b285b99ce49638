"""From text to words, and from words to sound with or without gaps between them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from wordcues.core.config import SeedConfig, convert_to_list
from wordcues.core.rng import create_rng
from wordcues.errors import InputError
from wordcues.synthesis import articulation, tract
from wordcues.synthesis.phones import PHONES, SAMPLES_PER_MS, VOWEL_FORMANTS, Item
from wordcues.synthesis.voice import MAX_MINUTES, TRACT, Voice

MAX_SYLLABLES, MAX_PHONES = 20, 8  # per item, and per syllable
SAMPA_CAPITAL = re.compile("[ADEIJLNORSTUVYZ]")  # the common ones
_DIGRAPH = re.compile("[stzp]h|ng|ee|oo")  # one phone in English spelling, and two for the tract
_SPELLING_VARIANTS = str.maketrans("ɡɑäöš", "gaæøʃ")
_SYLLABLE_SEPARATORS = "·-‐‑–—."  # and white space
_RESET_MS = 80  # rendered after an utterance and then removed, so the next one starts from silence


class Fault(NamedTuple):
    """The invalid part of an item's text, and the error message."""

    symbol: str
    message: str


class _SynthesisConfig(Voice, SeedConfig):
    gap_ms: int = Field(0, ge=0, le=2000)


def synthesize(text: str | Sequence[Any], *, seed: int = 0, **settings: Any) -> np.ndarray:
    """Synthesize words as one utterance.

    Args:
        text: Words separated by spaces, and their syllables by hyphens; or a list or an array of
            words. At most 120 minutes.
        seed: The seed of the breath and frication noise, an integer >= 0.
        **settings: ``gap_ms``, the silence after each word; ``voice="mbrola:fr4"``, for which
            `text` is in that voice's SAMPA; ``syllable_ms``, ``pitch_hz`` or any field of `Voice`.

    Returns:
        Samples at 16 kHz, float32 of shape (samples,).

    Raises:
        InputError: If a setting is invalid, or `text` is empty, too long or not pronounceable.

    >>> len(synthesize("pu-li-ki be-ra-ga", gap_ms=25)) / 16  # ms: six syllables and two gaps
    1442.0
    """
    config = _SynthesisConfig(seed=seed, **settings)
    if config.voice != TRACT and "gaps" not in settings:
        config = config.replace_fields(gaps="spoken")
    words = text.split() if isinstance(text, str) else convert_to_list(text)
    if not words:
        raise InputError(f'text must contain words, such as "pu-li-ki be-ra-ga", got {text!r:.60}')
    texts = ["-".join(map(str, convert_to_list(word) or [word])) for word in words]
    items = parse_words(texts, config.voice)
    minutes = sum(len(item) * config.syllable_ms + config.gap_ms for item in items) / 60_000
    if minutes > MAX_MINUTES:
        raise InputError(f"text lasts {minutes:,.0f} minutes, and the limit is {MAX_MINUTES}")
    rng = create_rng(config.seed, "synthesize")
    return synthesize_utterance(*items, voice=config, gap_ms=config.gap_ms, rng=rng)


def synthesize_utterance(
    *words: Item, voice: Voice, gap_ms: int = 0, rng: np.random.Generator
) -> np.ndarray:
    """Return the samples of `words` as one utterance, with `gap_ms` of silence after each word."""
    return np.concatenate(list(generate_speech([words], voice, gap_ms=gap_ms, rng=rng)))


def generate_speech(
    utterances: Iterable[Sequence[Item]],
    voice: Voice,
    *,
    gap_ms: int = 0,
    pause_ms: int = 0,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Yield `utterances` at 16 kHz, one word or silence at a time.

    A syllable lasts exactly ``voice.syllable_ms``. Every word is followed by `gap_ms` of silence,
    and every utterance by another `pause_ms`.
    """
    spoken_ms, spliced_ms = (gap_ms, 0) if voice.gaps == "spoken" else (0, gap_ms)
    words, final_flags = [], []
    for utterance in utterances:
        for position, word in enumerate(utterance, 1):
            is_final = position == len(utterance)
            words.append((word, spoken_ms + _RESET_MS if is_final else spoken_ms))
            final_flags.append(is_final)
    fade = np.sin(np.linspace(0, np.pi / 2, voice.fade_ms * SAMPLES_PER_MS, dtype=np.float32)) ** 2
    # A diphone voice ends about 20 ms into a pause. A spliced gap cuts that off, by definition.
    release_ms = 0 if voice.voice == TRACT or spliced_ms else min(pause_ms, _RESET_MS)
    is_initial = True
    for sound, is_final in zip(_render_words(words, voice, rng), final_flags, strict=True):
        if is_final:
            sound = sound[: len(sound) - (_RESET_MS - release_ms) * SAMPLES_PER_MS]
        if spliced_ms or is_initial:
            sound[: len(fade)] *= fade
        if spliced_ms or is_final:
            sound[-len(fade) :] *= fade[::-1]
        yield sound
        if silence_ms := spliced_ms + (pause_ms - release_ms if is_final else 0):
            yield np.zeros(silence_ms * SAMPLES_PER_MS, np.float32)
        is_initial = is_final


def _import_mbrola() -> ModuleType:
    """Return the module for diphone voices, which the tract does not need to load."""
    from wordcues.synthesis import mbrola

    return mbrola


def _render_words(
    words: list[tuple[Item, int]], voice: Voice, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield the samples of each of `words`, which are (word, ms of spoken pause after it)."""
    durations_ms = [len(word) * voice.syllable_ms + pause_ms for word, pause_ms in words]
    if voice.voice != TRACT:
        return _import_mbrola().render_words(words, durations_ms, voice)
    syllables: list[str] = []
    for word, pause_ms in words:
        syllables += [*word, articulation.PAUSE] if pause_ms else word
    pauses_ms = [pause_ms for _, pause_ms in words if pause_ms]
    plan = articulation.plan_key_frames(syllables, voice, pause_ms=pauses_ms)
    pulse = tract.compute_glottal_pulse(voice.pitch_hz, voice.open_quotient, voice.tilt_hz)
    return tract.render_segments(plan, durations_ms, pulse=pulse, pitch_hz=voice.pitch_hz, rng=rng)


def get_phone_durations(syllable: str, voice: Voice) -> list[tuple[str, float]]:
    """Return (phone, ms) for each phone of `syllable` in `voice`."""
    if voice.voice != TRACT:
        return _import_mbrola().get_phone_durations(syllable, voice)
    return list(zip(syllable, articulation.compute_durations_ms(syllable, voice), strict=True))


def parse_words(texts: list[str], voice_name: str = TRACT) -> list[Item]:
    """Return the syllables of each of `texts`, or raise InputError with all their faults."""
    items, faults = {}, []
    for text in dict.fromkeys(texts):
        item, item_faults = parse_item(text, voice_name)
        items[text] = item
        faults += item_faults
        capital = SAMPA_CAPITAL.search(text, 1)
        if capital and voice_name == TRACT and not text.isupper():
            faults.append(Fault(text, f"{capital[0]} could be a SAMPA phone; use small letters"))
        is_monosyllable = len(item) == 1 and not item_faults
        if is_monosyllable and len(texts) > 1 and not _count_nuclei(item[0], voice_name):
            faults.append(Fault(text, "this word has no vowel; spaces separate words, not phones"))
    if faults:
        raise InputError("\n".join(f"{symbol!r}: {message}" for symbol, message in faults))
    return [items[text] for text in texts]


def parse_item(text: str, voice_name: str) -> tuple[Item, list[Fault]]:
    """Return the syllables of `text`, and each reason why `voice_name` cannot pronounce them."""
    faults = []
    if voice_name == TRACT:
        spelling = text.lower().translate(_SPELLING_VARIANTS)
        item = _split_syllables(spelling.replace("+", ""), _SYLLABLE_SEPARATORS)
        for digraph in dict.fromkeys(_DIGRAPH.findall(spelling)):
            advice = f"write one letter for one phone, or {'+'.join(digraph)} for two"
            faults.append(Fault(text, f"{digraph} could be one phone or two; {advice}"))
    else:
        inventory = _import_mbrola().read_database(voice_name).phones
        characters = set("".join(inventory))  # ar1 has the phone "t."
        item = _split_syllables(text, "".join(set(_SYLLABLE_SEPARATORS) - characters))
    if not 1 <= len(item) <= MAX_SYLLABLES:
        return item, [Fault(text, f"an item needs 1 to {MAX_SYLLABLES} syllables")]
    if phone_faults := _find_phone_faults(item, text, voice_name):
        return item, phone_faults
    phone_counts = [len(_split_phones(syllable, voice_name)) for syllable in item]
    nucleus_counts = [_count_nuclei(syllable, voice_name) for syllable in item]
    is_spelled_out = len(item) > 1 and (len(text.split()) > 1 or max(phone_counts) == 1)
    if is_spelled_out and not all(nucleus_counts):
        faults.append(Fault(text, "a syllable has no vowel; split it into syllables, not phones"))
    for syllable, phone_count, nuclei in zip(item, phone_counts, nucleus_counts, strict=True):
        if nuclei > 1:
            faults.append(Fault(syllable, "more than one syllable; separate them with hyphens"))
        elif phone_count > MAX_PHONES:
            faults.append(Fault(syllable, f"a syllable has at most {MAX_PHONES} phones"))
    return item, faults


def _find_phone_faults(item: Item, text: str, voice_name: str) -> list[Fault]:
    """Return a fault for each phone or diphone of `item` that `voice_name` lacks."""
    if voice_name == TRACT:
        message = f"unknown phone; the synthesizer has {' '.join(PHONES)}"
        phones = list(dict.fromkeys("".join(item)))
        return [Fault(phone, message) for phone in phones if phone not in PHONES]
    try:
        phones = [phone for syllable in item for phone in _split_phones(syllable, voice_name)]
        _import_mbrola().check_diphones(pairwise(["_", *phones, "_"]), voice_name)
    except InputError as error:
        return [Fault(text, str(error))]
    return []


def _split_syllables(text: str, separators: str) -> Item:
    return tuple(re.findall(rf"[^\s{re.escape(separators)}]+", text))


def _split_phones(syllable: str, voice_name: str) -> Sequence[str]:
    return syllable if voice_name == TRACT else _import_mbrola().split_phones(syllable, voice_name)


def _count_nuclei(syllable: str, voice_name: str) -> int:
    """Return the number of runs of adjacent vowels in `syllable`."""
    is_vowel = VOWEL_FORMANTS.__contains__ if voice_name == TRACT else _import_mbrola().is_vowel
    vowel_flags = [False, *map(is_vowel, _split_phones(syllable, voice_name))]
    return sum(current and not previous for previous, current in pairwise(vowel_flags))
