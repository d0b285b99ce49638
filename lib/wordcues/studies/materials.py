"""A reader's own language or recordings as designs, and the predictions that they support."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from wordcues.core.storage import DATA_DIRECTORY
from wordcues.errors import InputError, InputWarning
from wordcues.experiment.listener import Recordings
from wordcues.features.sound import Recording
from wordcues.files import columns
from wordcues.files.trial_lists import VersionPairs
from wordcues.learners.registry import Template, describe_learner
from wordcues.settings import StreamConfig
from wordcues.settings.gaps import GapConfig
from wordcues.stats import summarize
from wordcues.stimuli.design import ExperimentDesign, find_dominant_word, split_item
from wordcues.stimuli.language import Script, split_sentences
from wordcues.stimuli.trial_lists import Pair, pair_probes
from wordcues.studies.findings import SMALL_EFFECT, classify_effect
from wordcues.synthesis import mbrola
from wordcues.synthesis.phones import Item
from wordcues.synthesis.voice import MAX_MINUTES, TRACT, Voice

EXAMPLE_DIRECTORY = DATA_DIRECTORY / "examples"
MAX_TIED_PERCENT = 90  # from here on, a learner has no preference


@dataclass(frozen=True)
class WordList:
    """One version of a reader's language, which draws a script for each listener."""

    design: ExperimentDesign  # it has each tested pair twice, once for each order
    probes: dict[str, list[Item]]
    pairs: Sequence[Pair]
    gap_ms: int
    pause_ms: int
    sentence_words: int

    def __call__(self, voice: Voice, rng: np.random.Generator) -> Script:
        """Return a script with a word order from `rng`. Without pauses, it is one utterance."""
        stream = self.design.draw_stream(rng)
        utterances = split_sentences(stream, self.sentence_words if self.pause_ms else len(stream))
        return Script(utterances, self.probes, self.gap_ms, self.pause_ms)


def create_word_lists(
    table: pd.DataFrame, config: GapConfig, stream: StreamConfig, pairs: VersionPairs | None = None
) -> dict[str, WordList]:
    """Return each version in a `table` of `read_language`. By default, `pairs` are all that fit."""
    types = [
        name for name in dict.fromkeys(["word", *table["type"]]) if name != columns.STREAM_ONLY
    ]
    word_lists = {}
    for version, rows in columns.split_versions(table).items():
        words = rows[rows["type"].isin(columns.STREAM_TYPES)]
        has_pauses = config.gap_ms > 0 and config.gaps == "spoken"
        _check_joins(list(words["item"]), config, has_pauses=has_pauses)
        items = {name: list(group["item"]) for name, group in rows.groupby("type")}
        probes = {name: items[name] for name in types if name in items}
        version_pairs = pairs[version] if pairs else pair_probes(probes)
        trials = [("-".join(a.item), "-".join(b.item)) for a, b, used in version_pairs if used]
        if not trials:
            raise InputError(
                f"no {next(iter(probes))} has a foil with as many syllables; add such foils, or "
                "give your own pairs as trials"
            )
        counts = _count_tokens(words, config, stream)
        allow_repeats = stream.allow_repeats
        if allow_repeats is None and (word := find_dominant_word(counts)):
            allow_repeats = True
            message = f"{word} is over half of the stream, so every word may follow itself."
            warnings.warn(message, InputWarning, stacklevel=2)
        design = ExperimentDesign(
            words=counts,
            trials=2 * trials,
            words_per_utterance=1 if config.gap_ms else stream.sentence_words,
            pause_ms=config.gap_ms or stream.pause_ms,
            allow_repeats=bool(allow_repeats),
            syllable_ms=config.syllable_ms,
            population=stream.population,
        )
        word_lists[version] = WordList(
            design, probes, version_pairs, config.gap_ms, stream.pause_ms, stream.sentence_words
        )
    return word_lists


def _count_tokens(words: pd.DataFrame, config: GapConfig, stream: StreamConfig) -> dict[str, int]:
    """Return the tokens of each of `words` that is heard. Equal frequencies get equal counts."""
    shares = words["frequency"].to_numpy() / words["frequency"].sum()
    silence_ms = config.gap_ms + stream.pause_ms / stream.sentence_words
    word_ms = shares @ words["item"].map(len) * config.syllable_ms + silence_ms
    expected = shares * (stream.tokens or max(1, config.minutes * 60_000 / word_ms))
    if (minutes := expected.sum() * word_ms / 60_000) > MAX_MINUTES + 1e-9:
        limit = f"the limit is {MAX_MINUTES}"
        raise InputError(f"tokens = {stream.tokens} lasts {minutes:,.0f} minutes, and {limit}")
    counts, is_rare = np.rint(expected.round(9)), expected < 1
    # Words with less than one token each are sampled evenly, so that the stream keeps its length.
    counts[is_rare] = np.diff(np.rint(expected[is_rare].cumsum()), prepend=0)
    names = words["item"].map("-".join)
    return {name: int(count) for name, count in zip(names, counts, strict=True) if count}


def check_controls(
    word_lists: Mapping[str, WordList], voice: Voice, learners: Mapping[str, Template]
) -> None:
    """Raise `InputError` if `voice` cannot speak the shuffled syllables for a learner of sound."""
    if all(describe_learner(template)["hears"] == "syllables" for template in learners.values()):
        return
    for word_list in word_lists.values():
        syllables = {
            (syllable,) for word in map(split_item, word_list.design.words) for syllable in word
        }
        try:
            _check_joins(syllables, voice, has_pauses=False)
        except InputError as error:
            raise InputError(
                f"{error}, which the control needs: it hears the syllables in a shuffled order. "
                "Change those syllables or the voice, or give only learners that hear syllables"
            ) from None


def _check_joins(items: Iterable[Item], voice: Voice, *, has_pauses: bool) -> None:
    """Raise `InputError` if an MBROLA `voice` cannot speak `items` in every order."""
    if voice.voice == TRACT:
        return
    first_phones = {mbrola.split_phones(item[0], voice.voice)[0] for item in items}
    last_phones = {mbrola.split_phones(item[-1], voice.voice)[-1] for item in items}
    diphones = [*product(last_phones, "_"), *product("_", first_phones)]
    if not has_pauses:
        diphones += product(last_phones, first_phones)
    mbrola.check_diphones(diphones, voice.voice)


def load_recordings(
    stream: Recording, probes: pd.DataFrame, *, minutes: float | None = None
) -> dict[str, Recordings]:
    """Return the design of each version, from the `stream` and `probes` of `read_recordings`."""
    type_order = list(probes["type"].unique())
    designs = {}
    for version, rows in columns.split_versions(probes).items():
        if version:  # every version must compare the types in the same order
            stream = rows["stream"].dropna().iloc[0]
            rows = rows.sort_values(
                "type", key=lambda types: types.map(type_order.index), kind="stable"
            )
        samples = stream.read_samples(60 * minutes if minutes else None)
        sounds = [sound.read_samples() for sound in rows["sound"]]
        designs[version] = Recordings(samples, sounds, list(rows["type"]), list(rows["file"]))
    return designs


def summarize_predictions(preferences: pd.DataFrame, *, trials: int) -> pd.DataFrame:
    """Summarize the `preferences` of listeners with controls: pooled, and then by any ``version``.

    ``learned`` is the preference less the control's, with its own 95% interval. ``prediction``
    names the preferred type only if both intervals lie on its side; else ``reason`` says why not.
    """
    if "version" in preferences:
        groups = [(columns.POOLED, preferences), *preferences.groupby("version", sort=False)]
        tables = [
            summarize_predictions(rows.drop(columns="version"), trials=trials).assign(version=name)
            for name, rows in groups
        ]
        return pd.concat(tables, ignore_index=True)
    by = ["learner", "first", "second"]
    groups = preferences.groupby(by, sort=False)
    table = summarize(preferences, "percent", by=by)
    table["tied"] = groups["ties"].mean().to_numpy() * 100 / trials
    gains = preferences.assign(effect=preferences["percent"] - preferences["control"])
    gain = summarize(gains, "effect", by=by)
    table["control"] = table["ours"] - gain["ours"]
    table[["learned", "learned_low", "learned_high"]] = gain[["ours", "low", "high"]]
    reasons = pd.Series(map(_explain_no_prediction, (rows for _, rows in groups), table["tied"]))
    preferred_types = table["first"].where(table["ours"] > 50, table["second"])
    return table.assign(prediction=preferred_types.where(reasons == "", ""), reason=reasons)


def _explain_no_prediction(rows: pd.DataFrame, tied_percent: float) -> str:
    """Return why one learner's listeners support no prediction, or ``""`` if they support one."""
    if tied_percent >= MAX_TIED_PERCENT:
        return "it tied on nearly every trial"
    outcome = classify_effect(rows["percent"] - 50)
    if outcome == "unclear":
        return "too few listeners to tell it from chance"
    if outcome == "none":
        return f"it is within {SMALL_EFFECT} points of chance"
    if rows["control"].isna().any():
        return "its control exceeded UDLA's limit on patterns"
    sign = np.sign(rows["percent"].mean() - 50)
    gain = classify_effect(sign * (rows["percent"] - rows["control"]))
    if gain.endswith("prefers"):
        return ""
    if gain != "unclear" and classify_effect(sign * (rows["control"] - 50)).endswith("prefers"):
        return "its control, which heard shuffled sounds, has this preference too"
    return "too few listeners to tell it from its control"
