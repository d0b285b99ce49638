"""People's results in classic experiments, as data, and any learner compared with them."""

import ast
import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wordcues.core.storage import DATA_DIRECTORY
from wordcues.errors import InputError, format_unknown_name
from wordcues.experiment import loop
from wordcues.experiment.choice import add_reversed_pairs
from wordcues.experiment.listener import Design
from wordcues.files.human_data import read_human_data
from wordcues.learners.registry import (
    BUILT_IN_LEARNERS,
    Learners,
    describe_learner,
    resolve_learners,
)
from wordcues.settings import RunConfig
from wordcues.settings.gaps import GapConfig
from wordcues.stats import PERCENT_BOUNDS, compute_mean_interval
from wordcues.stimuli import experiments

SMALL_EFFECT = 10  # points from chance
_FIXED_BY_DESIGN = {"minutes", "gap_ms", "part_words", "class_words", "seams"}


def read_findings(names: str | Iterable[str] | None = None) -> pd.DataFrame:
    """Return the findings whose ``id``, or its first word, is among `names`; by default, all.

    ``study`` and ``arguments`` name a script of `experiments`, and ``versions`` its counterbalanced
    languages. ``share`` is the share of the listeners that a learner of sound gets. ``people``,
    ``sd`` and ``n`` are those of its ``human_condition``, and NaN if only the direction is known.
    """
    table = pd.read_csv(DATA_DIRECTORY / "findings.csv").fillna({"versions": "", "chosen": ""})
    outcomes = read_human_data().rename(columns={"percent_correct": "people"})
    outcomes.index = outcomes["study"] + ": " + outcomes["condition"]
    table = table.join(outcomes[["people", "sd", "n"]], on="human_condition")
    if names is None:
        return table
    names = [names] if isinstance(names, str) else list(names)
    authors = table["id"].str.split("_").str[0]
    choices = dict.fromkeys([*authors, *table["id"]])
    for name in names or [""]:
        if str(name) not in choices:
            raise InputError(format_unknown_name("finding", str(name), choices))
    is_selected = table["id"].isin(names) | authors.isin(names)
    is_whole_series = is_selected.groupby(table["series"]).transform("all").eq(True)
    return table.assign(series=table["series"].where(is_whole_series))[is_selected]


def create_design(finding: Any) -> Design | dict[str, Design]:
    """Return the design of a row of `read_findings`, or its versions by name."""
    create_script = getattr(experiments, f"create_{finding.study}_script")
    design = partial(create_script, **ast.literal_eval(finding.arguments))
    return {name: partial(design, language=name) for name in finding.versions.split()} or design


def number_designs(findings: pd.DataFrame) -> pd.DataFrame:
    """Return `findings` with a ``design`` number, which is equal where they share a design."""
    return findings.assign(design=findings.groupby(["study", "arguments"], sort=False).ngroup())


def simulate_designs(
    learners: Learners, config: GapConfig, findings: pd.DataFrame, *, seed: int, workers: int | None
) -> pd.DataFrame:
    """Return every listener's preferences in the designs of `findings`, by ``design`` number."""
    groups: dict[bool, dict] = {}  # the learners, by whether they need sound
    for name, template in resolve_learners(learners, config).items():
        groups.setdefault(describe_learner(template)["hears"] != "syllables", {})[name] = template
    tables = []
    for finding in number_designs(findings).drop_duplicates("design").itertuples():
        labels = {"design": finding.design, "study": finding.study}
        syllable_ms = (
            config.syllable_ms if pd.isna(finding.syllable_ms) else int(finding.syllable_ms)
        )
        for needs_sound, templates in groups.items():
            count = max(2, math.ceil(config.listeners * (finding.share if needs_sound else 1)))
            variant = config.replace_fields(listeners=count, syllable_ms=syllable_ms)
            result = loop.run(
                create_design(finding), variant, templates, seed=seed, workers=workers
            )
            tables.append(
                result.preferences.assign(**labels, **ast.literal_eval(finding.arguments))
            )
    return pd.concat(tables, ignore_index=True)


def classify_effect(points: pd.Series | np.ndarray) -> str:
    """Classify the listeners' `points` above chance, by the one rule for all findings.

    ``prefers`` and ``opposite`` have a 95% interval on one side of zero. If the 90% interval also
    lies within `SMALL_EFFECT`, the effect is ``small``; if only that holds, there is ``none``.
    """
    wide, narrow = (compute_mean_interval(points, level=level) for level in (0.95, 0.9))
    is_small = narrow.low > -SMALL_EFFECT and narrow.high < SMALL_EFFECT
    if wide.low > 1e-9 or wide.high < -1e-9:
        direction = "prefers" if wide.ours > 0 else "opposite"
        return f"small {direction}" if is_small else direction
    return "none" if is_small else "unclear"


def compare_with_human_data(
    preferences: pd.DataFrame, findings: pd.DataFrame, *, trials: int
) -> pd.DataFrame:
    """Return the table of `compare` for the `preferences` of `simulate_designs`."""
    keys = ["design", "first", "second"]
    choices = add_reversed_pairs(preferences)[["learner", "listener", *keys, "percent", "ties"]]
    table = number_designs(findings).merge(choices, on=keys)
    table["points"] = table["percent"] - 50
    rows = []
    for key, group in table.groupby(["id", "learner"], sort=False):
        interval = compute_mean_interval(group["points"] + 50, bounds=PERCENT_BOUNDS)
        tied = 100 * group["ties"].mean() / trials
        rows.append((*key, len(group), *interval, tied, classify_effect(group["points"])))
    trends = []
    for name, series in findings.groupby("series", sort=False):
        human_decline = float(_fit_log_trend(series["level"], series["people"].to_numpy()))
        trends.append((name, name, abs(human_decline), "prefers", series["source"].iloc[0]))
        for learner, group in table[table["series"] == name].groupby("learner", sort=False):
            points = group.pivot_table("points", "level", "listener")
            changes = _fit_log_trend(points.index, points.to_numpy()) * np.sign(human_decline)
            interval = compute_mean_interval(changes, bounds=(-200, 200))
            rows.append((name, learner, len(changes), *interval, np.nan, classify_effect(changes)))
    human_columns = ["id", "finding", "people", "expected", "source"]
    human = pd.DataFrame(
        [*findings[human_columns].to_numpy().tolist(), *trends], columns=human_columns
    )
    columns = ["id", "learner", "listeners", "ours", "low", "high", "tied", "outcome"]
    result = human.merge(pd.DataFrame(rows, columns=columns))
    return result.assign(agrees=list(map(_grade_outcome, result["expected"], result["outcome"])))


def _fit_log_trend(levels: pd.Index | pd.Series, values: np.ndarray) -> np.ndarray:
    """Return how far a line through `values` over the log of `levels` falls from end to end."""
    logs = np.log(np.asarray(levels, float))
    return -np.polyfit(logs, values, 1)[0] * np.ptp(logs)


def _grade_outcome(expected: str, outcome: str) -> str:
    if outcome == "small prefers" or (outcome == "small opposite" and expected == "none"):
        return "small"
    return {expected: "yes", "unclear": "unclear"}.get(outcome, "no")


def compare(
    learners: Learners = tuple(BUILT_IN_LEARNERS),
    *,
    findings: str | Iterable[str] | None = None,
    seed: int = 0,
    workers: int | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Compare learners with people, in the designs of published experiments.

    Args:
        learners: Names such as ``"parser"`` or ``"mine.py:MyLearner"``, and objects with
            ``hears``, ``fit`` and ``score``; or a dict of labels and these.
        findings: Some studies, such as ``"saffran"``, or some ids; by default all.
        seed: For all random streams.
        workers: The number of processes; None is one for each core.
        **settings: ``listeners``, ``voice`` or any other field of `GapConfig`, except those that
            each finding's design fixes, such as ``minutes`` and ``gap_ms``.

    Returns:
        A row per finding and learner. ``people`` and ``ours`` are in percent, with our 95% interval
        in ``low`` and ``high``; a tie counts as a guess. For a trend they are its size in points.
        ``outcome`` classifies our effect, and ``agrees`` is yes, no, small or unclear.

    Raises:
        InputError: If a learner, a finding or a setting is invalid.

    >>> table = compare(["syllable_tp"], findings="saffran", listeners=10, workers=1)
    >>> table[["id", "ours", "agrees"]]
              id   ours agrees
    0  saffran_1  100.0    yes
    1  saffran_2  100.0    yes
    """
    if fixed_names := sorted(settings.keys() & _FIXED_BY_DESIGN):
        raise InputError(
            f"compare does not accept {', '.join(fixed_names)}: each finding has its study's own "
            "stream. To vary the stream, use the chapter your_language"
        )
    run, config = RunConfig(seed=seed, workers=workers), GapConfig(**settings)
    selected = read_findings(findings)
    preferences = simulate_designs(learners, config, selected, seed=run.seed, workers=run.workers)
    return compare_with_human_data(preferences, selected, trials=config.quartets)
