"""The experiment of Räsänen & Rasilo (2012), and its Table 1."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import pandas as pd

from wordcues.core.storage import DATA_DIRECTORY
from wordcues.experiment import loop
from wordcues.experiment.choice import add_reversed_pairs
from wordcues.experiment.listener import Design, Listener
from wordcues.learners.registry import Learners
from wordcues.settings.gaps import GapConfig
from wordcues.stats import concat_with_keys
from wordcues.stimuli.experiments import PENA_LANGUAGE, AXCLanguage, create_pena_script

STREAMS = ("gapped", "continuous")
CALIBRATION_LOG_DIRECTORY = DATA_DIRECTORY / "calibration"
OTHER_CLASS = "other class"  # the reading of class words that a configuration does not take


def create_design(
    config: GapConfig, stream: str, language: AXCLanguage = PENA_LANGUAGE, other_class: bool = False
) -> Design:
    """Return the design of `stream`, which is one of `STREAMS`. The rest is as for `run`."""
    probes = language.create_probes(part_words=config.part_words, class_words=config.class_words)
    if other_class:
        reading: Any = "AX'C" if config.class_words == "AXC" else "AXC"
        probes[OTHER_CLASS] = language.create_probes(class_words=reading)["class"]
    gap_ms = config.gap_ms if stream == "gapped" else 0
    create_script = partial(create_pena_script, probes=probes, language=language)
    return partial(create_script, minutes=config.minutes, gap_ms=gap_ms, seams=config.seams)


def create_listener(config: GapConfig, stream: str, seed: int, number: int = 0) -> Listener:
    """Return listener `number` of `run`, in one of `STREAMS`."""
    return Listener(create_design(config, stream), config, config, seed, number)


def run(
    config: GapConfig,
    learners: Learners = "udla",
    *,
    language: AXCLanguage = PENA_LANGUAGE,
    other_class: bool = False,
    streams: Sequence[str] = STREAMS,
    **options: Any,
) -> loop.Tables:
    """Run every listener on the gapped and on the continuous stream.

    Args:
        config: The parameters of the experiment.
        learners: Names or objects, as for `wordcues.compare`.
        language: The syllables of the A-X-C language.
        other_class: Whether to add probes of the other reading of class words.
        streams: Those of `STREAMS` to run.
        **options: ``seed``, ``workers``, ``checkpoints`` and ``control``, as for `loop.run`.

    Returns:
        The tables of `loop.run`, with a column ``stream``.
    """
    designs = [create_design(config, stream, language, other_class) for stream in streams]
    results = loop.run_conditions(designs, config, learners, loop.RunOptions(**options))
    by_stream = (dict(zip(streams, tables, strict=True)) for tables in zip(*results, strict=True))
    return loop.Tables(*(concat_with_keys(tables, "stream") for tables in by_stream))


def select_novel_words(preferences: pd.DataFrame) -> pd.DataFrame:
    """Return the `preferences` for rule or class words, as ``first``, over part-words."""
    rows = add_reversed_pairs(preferences)
    return rows.query("first in ['rule', 'class'] and second == 'part-word'")


def detect_reversal(preferences: pd.DataFrame, *, by: Sequence[str]) -> pd.Series:
    """Return by group whether rule and class words beat part-words with gaps, and only then."""
    groups = select_novel_words(preferences).groupby([*by, "stream", "first"], sort=False)
    points = (groups["percent"].mean() - 50).unstack("stream")
    reverses = (points["gapped"] > 0) & (points["continuous"] < 0)
    return reverses.groupby(list(by), sort=False).all()


def generalization(preferences: pd.DataFrame, *, by: Sequence[str]) -> pd.DataFrame:
    """Compute how often rule and class words beat part-words.

    Args:
        preferences: A table of `run`.
        by: The columns that define a group.

    Returns:
        A row per group and listener. ``gapped`` and ``continuous`` are the mean of the two
        percentages, and ``effect``, the gap effect in points, is their difference.
    """
    rows = select_novel_words(preferences)
    table = rows.pivot_table("percent", [*by, "listener"], "stream", sort=False)
    return table.assign(effect=table["gapped"] - table["continuous"]).reset_index()


def read_table_1() -> pd.DataFrame:
    """Return the paper's 24 cells. ``preference`` is false for the two that report none."""
    return pd.read_csv(DATA_DIRECTORY / "table1.csv", dtype={"exposure_min": float})


def read_calibration_log(name: Literal["generations", "finalists"]) -> pd.DataFrame:
    """Return the log `name` of ``make calibrate``: a row of outcomes and settings for each."""
    return pd.read_csv(CALIBRATION_LOG_DIRECTORY / f"{name}.csv")


def read_published_preferences() -> pd.DataFrame:
    """Return the three-minute cells of Table 1 as one listener's preferences."""
    cells = read_table_1().query("exposure_min == 3")
    return cells.rename(columns={"published": "percent"}).assign(listener=0)


def drop_ties(preferences: pd.DataFrame) -> pd.DataFrame:
    """Return `preferences` with ``percent`` over the untied trials, as Table 1's p values imply."""
    return preferences.assign(percent=preferences["percent_untied"])


def match_table_1(preferences: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `preferences`, without ties, joined to their cells of Table 1."""
    rows = add_reversed_pairs(drop_ties(preferences)).astype({"exposure_min": float})
    return read_table_1().merge(rows, on=["stream", "exposure_min", "first", "second"])
