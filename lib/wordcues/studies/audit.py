"""Count each item of a design in a stream, and name the foils that would confound its test."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from wordcues.core.config import SeedConfig
from wordcues.core.rng import create_rng
from wordcues.learners.syllables import ParsedStream, parse_stream
from wordcues.stimuli.design import ExperimentDesign, check_design, split_item
from wordcues.stimuli.language import Script
from wordcues.synthesis.phones import Item


def audit_design(design: ExperimentDesign, seed: int = 0) -> pd.DataFrame:
    """Draw a stream, and measure every word, target and foil in it.

    Args:
        design: The stream and the trials.
        seed: For the order of the words.

    Returns:
        A row per ``item``. ``count`` is its occurrences, of which none spans a pause of 50 ms or
        more. ``forward_tp`` and ``backward_tp`` are the means of its transition probabilities.
        ``warning`` names an item that is too frequent, absent or unmatched, and is otherwise empty.

    Raises:
        InputError: If `design` or `seed` is invalid.

    >>> words = {"pa-bi": 20, "ti-do": 20, "go-la": 2}
    >>> design = ExperimentDesign(words=words, trials=[("go-la", "bi-ti")])
    >>> audit_design(design).set_index("item").loc["bi-ti", "warning"]
    'too frequent: it occurs more often than 1 of its 1 targets'
    """
    check_design(design)
    rng = create_rng(SeedConfig(seed=seed).seed, "listener", 0, "order")
    return audit_script(design, design.create_script(rng))


def audit_script(
    design: ExperimentDesign,
    script: Script,
    *,
    probes: Iterable[str] = (),
    non_words: Collection[str] = (),
) -> pd.DataFrame:
    """Return `audit_design` for one `script`, with further `probes`. `non_words` may be absent."""
    stream = parse_stream(script.runs())
    probes = dict.fromkeys([*design.items, *probes])
    items = {name: split_item(name) for name in [*design.words, *probes]}
    counts = {name: stream.count_item(item) for name, item in items.items()}
    tested_names, targets_by_foil = set(design.items), defaultdict(set)
    for target, foil in design.trials:
        targets_by_foil[foil].add(target)

    def list_warnings(name: str) -> Iterable[str]:
        targets = targets_by_foil[name]
        if rarer_count := sum(counts[target] < counts[name] for target in targets):
            share = f"{rarer_count} of its {len(targets)}"
            yield f"too frequent: it occurs more often than {share} targets"
        if not counts[name] and name not in non_words:
            yield "absent: it never occurs in the stream"
        if name in probes and name not in tested_names:
            yield "unmatched: it is in no trial"
        if any(len(items[target]) != len(items[name]) for target in targets):
            yield "unmatched: it differs in length from its target"
        if targets and name in design.words:
            yield "unmatched: it is a word of the stream"
        if targets and not all(stream.count_item((syllable,)) for syllable in items[name]):
            yield "unmatched: it has a syllable that is not in the stream"

    table = pd.DataFrame({"item": list(counts), "count": list(counts.values())})
    probabilities = compute_transition_probabilities(stream, list(items.values()))
    table[["forward_tp", "backward_tp"]] = probabilities
    return table.assign(warning=["; ".join(list_warnings(name)) for name in items])


def compute_transition_probabilities(
    stream: ParsedStream, items: Sequence[Item], lag: int = 1
) -> np.ndarray:
    """Return (items, 2): the mean forward and backward probability of syllables `lag` apart.

    A transition that never occurs has probability 0. An item without a transition has NaN.
    """
    syllable_counts = Counter(chain.from_iterable(stream))
    pair_counts = Counter(pair for run in stream for pair in zip(run, run[lag:], strict=False))
    means = np.full((len(items), 2), np.nan)
    for index, item in enumerate(items):
        if pairs := list(zip(item, item[lag:], strict=False)):
            probabilities = [
                [pair_counts[pair] / max(1, syllable_counts[name]) for name in pair]
                for pair in pairs
            ]
            means[index] = np.mean(probabilities, axis=0)
    return means
