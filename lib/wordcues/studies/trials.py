"""Test sequences for embedded words, and the activations that they evoke (section 6.4.1)."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wordcues.core.rng import create_rng
from wordcues.stats import summarize
from wordcues.stimuli.lexicon import Lexicon, Pair
from wordcues.stimuli.sequences import GAP_SYMBOL, RATES, get_duration_code
from wordcues.studies.duration import Ensemble
from wordcues.verdicts import claims

LENGTHS = ("short", "long")
IDEAL_OBSERVER = -1  # its number in the column ``network``
#: Figure 6.5's panels as (stimulus, context); Figures 6.3b, 6.4a, 6.3d and 6.4b show the same.
PANELS = {
    "a": ("short", "bisyllable"),
    "b": ("short", "monosyllable"),
    "c": ("long", "monosyllable"),
    "d": ("long", "bisyllable"),
}


class Trial(NamedTuple):
    """One test sequence: perhaps a context word, then a long word, or a short word and another."""

    short_word: str
    long_word: str
    stimulus: str  # whether the target is the pair's "short" or "long" word
    context: str  # the word before the target: "monosyllable", "bisyllable" or "none"
    words: tuple[str, ...]
    codes: tuple[int, ...]
    onset: int  # the number of segments before the target
    points: tuple[int, ...]  # AP1 to AP4, where the target's first segment is 1


def create_trial(
    lexicon: Lexicon, pair: Pair, stimulus: str, after: str = "", rate: str = "", code: int = 0
) -> Trial:
    """Return the test sequence for one `stimulus` of `pair`, with the word `after` as its context.

    The default `rate` gives the target the ambiguous code 2: fast for the short word, and slow for
    the long one. `code` changes the target's duration and nothing else.
    """
    targets = (pair.short_word, pair.following) if stimulus == "short" else (pair.long_word,)
    words: tuple[str, ...] = targets
    context, onset = "none", 0
    if after:
        words, onset = (after, *targets), len(lexicon.words[after])
        context = "bisyllable" if lexicon.count_syllables(after) > 1 else "monosyllable"
    rate = rate or RATES[LENGTHS.index(stimulus)]
    codes = [get_duration_code(lexicon, word, rate) for word in words]
    if code:
        codes[-len(targets)] = code
    phones = sum((lexicon.words[word] for word in targets), ())
    offset = len(lexicon.words[pair.short_word])
    vowel = offset + len(lexicon.get_onset(phones[offset:])) + 1
    points = (offset, vowel - 1, vowel, len(phones))
    return Trial(
        pair.short_word, pair.long_word, stimulus, context, words, tuple(codes), onset, points
    )


def create_trials(
    lexicon: Lexicon, *, contexts: Sequence[str] = (), following: str = "", **duration: Any
) -> list[Trial]:
    """Return both stimuli of every pair, after each of `contexts` (default: every word).

    The context ``""`` is none. `following` replaces each pair's garden path, and `duration` is the
    ``rate`` or ``code`` of `create_trial`.
    """
    pairs = [pair._replace(following=following or pair.following) for pair in lexicon.find_pairs()]
    contexts = contexts or list(lexicon.words)
    return [trial for pair in pairs for trial in _vary_context(lexicon, pair, contexts, **duration)]


def _vary_context(
    lexicon: Lexicon, pair: Pair, contexts: Sequence[str], **duration: Any
) -> list[Trial]:
    """A context is never a word of `pair`, nor one that the sequence would then hold twice."""
    words = (pair.short_word, pair.long_word)
    return [
        create_trial(lexicon, pair, stimulus, word, **duration)
        for stimulus, excluded in [("short", (*words, pair.following)), ("long", words)]
        for word in contexts
        if word not in excluded
    ]


def create_panel_trials(lexicon: Lexicon, stimulus: str, context: str) -> list[Trial]:
    """Return the trials of one `stimulus` and type of `context`, as in a panel of Figs. 6.3-6.5."""
    trials = create_trials(lexicon, contexts=["", *lexicon.words], following="lid")
    return [trial for trial in trials if (trial.stimulus, trial.context) == (stimulus, context)]


def generate_priming_trials(
    lexicon: Lexicon, *, contexts: int | None = None, seed: int = 0
) -> Iterator[list[Trial]]:
    """Yield the trials of `priming`, which describes `contexts` and `seed`, a pair at a time."""
    rng = create_rng(seed, "contexts")
    for pair in lexicon.find_pairs():
        words = list(lexicon.words)
        if contexts and len(words) > contexts + 3:
            excluded = (pair.short_word, pair.long_word, pair.following)
            units = np.delete(range(len(words)), [lexicon.unit_by_word[word] for word in excluded])
            words = [words[unit] for unit in rng.choice(units, contexts, replace=False)]
        yield _vary_context(lexicon, pair, words)


def _run_trials(trained: Ensemble, trials: Sequence[Trial], ideal: bool) -> Iterator[np.ndarray]:
    """Yield each trial's (networks, segments, 2 units), from the segment before the target on."""
    source = trained.source
    for pair, group in groupby(trials, key=lambda trial: (trial.short_word, trial.long_word)):
        units = [source.lexicon.unit_by_word[word] for word in pair]
        pair_trials = list(group)
        encoded = (source.encode_words(trial.words, trial.codes) for trial in pair_trials)
        sequences, segment_ends = zip(*encoded, strict=True)
        starts = list(accumulate(map(len, sequences[:-1]), initial=0))
        if ideal:
            blocks = [
                source.observer.compute_probabilities(symbols, units) for symbols in sequences
            ]
            outputs = np.vstack(blocks)[None]
        else:
            symbols = np.concatenate(sequences)
            networks = (network.select_outputs(units) for network in trained.networks)
            outputs = np.array(
                [n.compute_activations(symbols, starts).outputs for n in networks], float
            )
        for trial, start, ends in zip(pair_trials, starts, segment_ends, strict=True):
            yield outputs[:, start + ends[trial.onset :]]


def _tabulate_trials(
    trained: Ensemble, trials: Sequence[Trial], column: str, ideal: bool
) -> pd.DataFrame:
    """Return a row per trial, network, unit and `column`, which is ``segment`` or ``point``."""
    arrays = list(_run_trials(trained, trials, ideal))
    if column == "point":
        arrays = [array[:, trial.points] for trial, array in zip(trials, arrays, strict=True)]
    networks, steps, units = np.hstack([np.indices(array.shape).reshape(3, -1) for array in arrays])
    labels = pd.DataFrame(trials)[["short_word", "long_word", "stimulus", "context"]]
    table = labels.iloc[labels.index.repeat([array.size for array in arrays])].reset_index(
        drop=True
    )
    table.insert(0, "network", IDEAL_OBSERVER if ideal else networks)
    table["unit"] = np.take(LENGTHS, units)
    table[column] = steps + 1 if column == "point" else steps
    return table.assign(activation=np.concatenate(arrays, axis=None))


def time_course(trained: Ensemble, tests: Sequence[Trial]) -> pd.DataFrame:
    """Measure the activation of a pair's two units at each segment.

    Args:
        trained: The networks, as from `Study.train` or `scaling.train`.
        tests: The trials, as from `create_trials`.

    Returns:
        A row per trial, network, segment and unit. Segment 0 is the one before the target, and
        network -1 is the ideal observer.
    """
    return pd.concat(
        [_tabulate_trials(trained, tests, "segment", ideal) for ideal in (False, True)]
    )


def measure_activations(
    trained: Ensemble, trials: Sequence[Trial], *, ideal: bool = False
) -> pd.DataFrame:
    """Return the activations at AP1-AP4 of `trials`, averaged over contexts; see `priming`."""
    by = ["network", "short_word", "long_word", "stimulus", "unit", "point"]
    table = _tabulate_trials(trained, trials, "point", ideal)
    return table.groupby(by, sort=False, as_index=False)["activation"].mean()


def priming(
    trained: Ensemble, *, contexts: int | None = None, seed: int = 0, ideal: bool = False
) -> pd.DataFrame:
    """Run the garden-path test of section 6.4.1 on every embedded pair.

    Args:
        trained: The networks, as from `Study.train` or `scaling.train`.
        contexts: The number of context words to draw for each pair; None is all words.
        seed: For that draw.
        ideal: Whether to test the ideal observer, in place of the networks.

    Returns:
        The ``activation`` by network, pair, stimulus, unit and alignment point (1 to 4).
    """
    pairs = generate_priming_trials(trained.lexicon, contexts=contexts, seed=seed)
    tables = [measure_activations(trained, trials, ideal=ideal) for trials in pairs]
    return pd.concat(tables, ignore_index=True)


def average_activation(table: pd.DataFrame, **filters: object) -> pd.Series:
    """Return each network's mean activation in the rows of `table` that match `filters`."""
    rows = table[np.all([table[name] == value for name, value in filters.items()], axis=0)]
    return rows.groupby("network")["activation"].mean()


def compute_short_lead(table: pd.DataFrame, **filters: object) -> pd.Series:
    """Return each network's short unit minus its long unit, in the rows that match `filters`."""
    short_unit = average_activation(table, unit="short", **filters)
    return short_unit - average_activation(table, unit="long", **filters)


def measure_advantage(trained: Ensemble, stimulus: str, context: str) -> pd.Series:
    """Return each network's matching minus mismatching unit at AP1 of `create_panel_trials`."""
    table = measure_activations(trained, create_panel_trials(trained.lexicon, stimulus, context))
    return compute_short_lead(table, point=1) * (1 if stimulus == "short" else -1)


def context_effect(table: pd.DataFrame, point: int = 1) -> pd.Series:
    """Compute how much more the short word's unit leads in short stimuli than in long ones.

    Args:
        table: A table of `priming`.
        point: The alignment point. At 1, the two stimuli differ only in the context's rate.

    Returns:
        The effect in activation, by network.
    """
    short_stimuli = compute_short_lead(table, stimulus="short", point=point)
    return short_stimuli - compute_short_lead(table, stimulus="long", point=point)


def summarize_pair_effects(table: pd.DataFrame) -> pd.DataFrame:
    """Return each pair's `context_effect` in `table`, summarized over networks."""
    pair, rows = ["short_word", "long_word"], table[table["point"] == 1]
    signed = rows["activation"].where(rows["stimulus"] == rows["unit"], -rows["activation"])
    effects = rows.assign(effect=signed).groupby([*pair, "network"], sort=False)["effect"].sum()
    return summarize(effects.reset_index(), "effect", by=pair)


def measure_recognition(trained: Ensemble, *, seed: int, count: int = 500) -> pd.DataFrame:
    """Return each network's percentage of words that end among the k most active of k words."""
    source = trained.source
    rng = create_rng(seed, "fresh sequences")
    steps = source.encode_sequences(source.draw_sequences(count, rng))
    is_last = np.roll(steps.symbols == GAP_SYMBOL, -1)
    word_count = len(trained.lexicon.words)
    targets = (steps.words[is_last, :, None] == np.arange(word_count)).any(axis=1)
    percent = []
    for network in trained.networks:
        outputs = network.compute_activations(steps.symbols).outputs[is_last, :word_count]
        ranks = (-outputs.astype(float)).argsort(axis=1).argsort(axis=1)
        percent.append(100 * (ranks < targets.sum(axis=1, keepdims=True))[targets].mean())
    return pd.DataFrame({"network": range(len(percent)), "percent": percent})


def check_following_context(trained: Ensemble) -> list[claims.Finding]:
    """Test that the short unit rises during a following *lid*, and ends above the long one."""
    table = measure_activations(trained, create_trials(trained.lexicon, following="lid"))
    table = table.query("stimulus == 'short'")
    first, last = (average_activation(table, unit="short", point=point) for point in (1, 4))
    return [
        claims.greater("short - long after lid", compute_short_lead(table, point=4), size=0.05),
        claims.greater("rise of the short unit during lid", last - first, size=0.05),
    ]


def check_rate_ignored(trained: Ensemble) -> list[claims.Finding]:
    """Test that there is no context effect, in networks that pass `check_following_context`."""
    no_effect = claims.absent("context effect", context_effect(priming(trained)), margin=0.05)
    return [no_effect, *check_following_context(trained)]
