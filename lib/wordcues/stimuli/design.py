"""The design of a forced-choice experiment on word segmentation, and its streams."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, field_validator, model_validator

from wordcues.core.config import Config
from wordcues.errors import InputError
from wordcues.stimuli.language import Script, split_sentences
from wordcues.stimuli.ordering import order_tokens
from wordcues.synthesis.phones import Item

MAX_WORDS, MAX_TOKENS, MAX_TRIALS = 5_000, 100_000, 100_000


def split_item(text: str) -> Item:
    """Return the syllables of `text`, which hyphens or spaces separate."""
    return tuple(re.findall(r"[^\s-]+", unicodedata.normalize("NFC", text)))


def _normalize_item(text: str) -> str:
    if not (syllables := split_item(text)):
        raise ValueError('an item needs at least one syllable, as in "pa-bi-ku"')
    return "-".join(syllables)


ItemText = Annotated[str, AfterValidator(_normalize_item)]


class ExperimentDesign(Config):
    """A familiarization stream, and the forced choices that follow it.

    Args:
        words: The number of tokens of each word, whose syllables are separated by hyphens.
        trials: One participant's trials, as (target, foil). List a pair twice to present it twice.
        words_per_utterance: The number of words between two pauses; None is a continuous stream.
        pause_ms: The silence after each utterance, in ms.
        allow_repeats: Whether a word may follow itself.
        syllable_ms: The duration of a syllable, in ms.
        population: ``adults``, ``children`` or ``infants``.

    Raises:
        InputError: If a value is invalid, or no stream or test can have this design.

    >>> design = ExperimentDesign(words={"pa-bi": 9, "ti-do": 9}, trials=[("pa-bi", "bi-ti")])
    >>> design.items
    ['pa-bi', 'bi-ti']
    """

    words: dict[ItemText, int]
    trials: list[tuple[ItemText, ItemText]]
    words_per_utterance: int | None = Field(default=None, ge=1)
    pause_ms: float = Field(default=0, ge=0)
    allow_repeats: bool = False
    syllable_ms: float = Field(default=250, gt=0)
    population: Literal["adults", "children", "infants"] = "adults"

    @field_validator("words", mode="before")
    @classmethod
    def _check_spellings(cls, words: object) -> object:
        if not isinstance(words, dict):
            raise ValueError('give a dict from each word to its tokens, as in {"pa-bi-ku": 45}')
        if len({split_item(str(word)) for word in words}) < len(words):
            raise ValueError("two words have the same syllables")
        return words

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        for word, count in self.words.items():
            if count < 1:
                raise ValueError(f"words[{word!r}] must be >= 1 token, got {count}")
        token_count = sum(self.words.values())
        sizes = [
            ("words", len(self.words), MAX_WORDS),
            ("tokens", token_count, MAX_TOKENS),
            ("trials", len(self.trials), MAX_TRIALS),
        ]
        for name, size, limit in sizes:
            if not 1 <= size <= limit:
                raise ValueError(f"a design needs 1 to {limit:,} {name}, got {size:,}")
        if not self.allow_repeats and (dominant := find_dominant_word(self.words)):
            raise ValueError(
                f"{dominant} has {self.words[dominant]} of the {token_count} tokens, so it must "
                "follow itself; set allow_repeats to true, or change the counts"
            )
        if self.pause_ms and self.words_per_utterance is None:
            raise ValueError(f"pause_ms = {self.pause_ms:g} needs words_per_utterance, got None")
        for target, foil in self.trials:
            if target == foil:
                raise ValueError(f"a trial has {target} as both its target and its foil")
        return self

    @property
    def items(self) -> list[str]:
        """The distinct targets and foils."""
        return list(dict.fromkeys(chain.from_iterable(self.trials)))

    @property
    def audible_pause_ms(self) -> float:
        """`pause_ms`, or 0 if the stream is one utterance."""
        token_count = sum(self.words.values())
        return self.pause_ms if (self.words_per_utterance or token_count) < token_count else 0

    def draw_stream(self, rng: np.random.Generator) -> list[Item]:
        """Return the tokens in an order from `rng`, with exact counts and balanced transitions."""
        words = list(map(split_item, self.words))
        order = order_tokens(list(self.words.values()), allow_repeats=self.allow_repeats, rng=rng)
        return [words[index] for index in order]

    def create_script(self, rng: np.random.Generator) -> Script:
        """Return `draw_stream` with its pauses, and with `items` as the probes."""
        stream = self.draw_stream(rng)
        utterances = split_sentences(stream, self.words_per_utterance or len(stream))
        probes = {"item": list(map(split_item, self.items))}
        return Script(utterances, probes, pause_ms=round(self.pause_ms))

    def subtract_scores(self, scores: Iterable) -> np.ndarray:
        """Return target minus foil, (..., trials), for the `scores` (..., items) of `items`."""
        index_by_item = {item: index for index, item in enumerate(self.items)}
        targets, foils = np.array([list(map(index_by_item.get, pair)) for pair in self.trials]).T
        values = np.asarray(scores, float)
        is_tie = np.isclose(values[..., targets], values[..., foils], rtol=1e-9, atol=0)
        with np.errstate(invalid="ignore"):  # two infinite scores tie, as NaN does
            differences = values[..., targets] - values[..., foils]
        return np.where(is_tie | np.isnan(differences), 0, differences)


def find_dominant_word(counts: dict[str, int]) -> str | None:
    """Return the word of `counts` that has too many tokens never to follow itself, if any."""
    token_count = sum(counts.values())
    return next((word for word, count in counts.items() if 2 * count > token_count + 1), None)


def check_design(design: object) -> None:
    """Raise `InputError` unless `design` is an `ExperimentDesign`."""
    if not isinstance(design, ExperimentDesign):
        raise InputError(f"design must be a wordcues.ExperimentDesign, got {design!r:.60}")
