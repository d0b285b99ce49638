"""Confidence intervals over listeners or networks, and mutual information."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import entr, stdtrit

PERCENT_BOUNDS = (0, 100)
POINT_BOUNDS = (-100, 100)  # of a difference between two percentages
UNBOUNDED = (-np.inf, np.inf)
MISSING_TEXT = "n/a"  # shown for a number that the sample is too small to estimate
HEADLINE_COLUMNS = ("measure", "condition", "ours", "low", "high", "chance")  # of summary.csv
_BOUNDS = {"percent": PERCENT_BOUNDS, "effect": POINT_BOUNDS, "activation": (0, 1), "lead": (-1, 1)}


class Interval(NamedTuple):
    """An estimate and its bounds, named like the columns of the result tables."""

    ours: float
    low: float
    high: float

    def format_text(self, digits: int) -> str:
        """Return ``0.3 [0.1, 0.5]`` with `digits` decimals, omitting bounds that are NaN."""
        estimate, low, high = (format_number(number, digits) for number in self)
        return estimate if np.isnan(self.low) else f"{estimate} [{low}, {high}]"


def format_number(number: float, digits: int) -> str:
    """Return `number` with `digits` decimals, or `MISSING_TEXT` if it is NaN."""
    return MISSING_TEXT if np.isnan(number) else f"{number:z.{digits}f}"


def compute_mean_interval(
    values: ArrayLike, *, level: float = 0.95, bounds: tuple[float, float] = UNBOUNDED
) -> Interval:
    """Return the mean of non-NaN `values`, and its t interval at `level` clipped to `bounds`."""
    sample = pd.Series(np.ravel(values), dtype=float).dropna()
    mean = sample.mean()
    half_width = stdtrit(len(sample) - 1, (1 + level) / 2) * sample.sem()
    return Interval(float(mean), *np.clip([mean - half_width, mean + half_width], *bounds).tolist())


def summarize(table: pd.DataFrame, value: str, *, by: list[str]) -> pd.DataFrame:
    """Reduce a table with a row per listener or network to a row per group.

    Args:
        table: The measurements.
        value: The column to average. The interval of ``percent``, ``effect``, ``activation`` or
            ``lead`` is clipped to the range of that measure.
        by: The columns that define a group.

    Returns:
        The columns `by`, then ``ours`` (the mean), ``low`` and ``high`` (its 95% interval, NaN for
        a single row), and ``spread_low`` and ``spread_high`` (the central 95% of the rows).
    """
    bounds = _BOUNDS.get(value, UNBOUNDED)
    rows = [
        (*key, *compute_mean_interval(values, bounds=bounds), *values.quantile([0.025, 0.975]))
        for key, values in table.groupby(by, sort=False, observed=True)[value]
    ]
    dtypes = dict.fromkeys([*Interval._fields, "spread_low", "spread_high"], float)
    return pd.DataFrame(rows, columns=[*by, *dtypes]).astype(dtypes)


def headline(
    measure: str, table: pd.DataFrame, value: str, *, by: list[str], chance: float = np.nan
) -> pd.DataFrame:
    """Summarize a measure as rows of a chapter's ``summary.csv``, which a sweep plots.

    Args:
        measure: The name of the measure, with its unit.
        table: The measurements, with a row per listener or network.
        value: The column to average.
        by: The columns that define a condition; may be empty.
        chance: The chance level in the unit of `value`, or NaN if there is none.

    Returns:
        The columns of `summarize`, with ``measure``, ``condition`` and ``chance``.
    """
    summary = summarize(table.assign(measure=measure), value, by=["measure", *by])
    return add_headline_columns(summary, measure, by=by, chance=chance)


def add_headline_columns(
    summary: pd.DataFrame, measure: str, *, by: list[str], chance: float = np.nan
) -> pd.DataFrame:
    """Return `summary` with `measure`, `chance`, and a ``condition`` that joins columns `by`."""
    labels = [
        [value if isinstance(value, str) else f"{column} {value}" for value in summary[column]]
        for column in by
    ]
    condition = [", ".join(row) for row in zip(*labels, strict=True)] if by else ""
    return summary.assign(measure=measure, condition=condition, chance=chance)


def compute_error_bars(summary: pd.DataFrame) -> np.ndarray:
    """Return the distances from ``ours`` to ``low`` and ``high`` in `summary`, shape (2, rows)."""
    return np.abs(summary[["low", "high"]].to_numpy().T - summary["ours"].to_numpy())


def concat_with_keys(tables: Mapping[Any, pd.DataFrame], *names: str) -> pd.DataFrame:
    """Concatenate `tables`, with the key of each in the columns `names`."""
    return pd.concat(tables, names=names).reset_index(list(names)).reset_index(drop=True)


def compute_mutual_information(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return the mutual information in bits of codes `first` and `second`, with `weights`."""
    size = max(first.max(), second.max()) + 1
    counts = np.bincount(first * size + second, weights, size * size).reshape(size, size)
    joint = counts / counts.sum()
    return (entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum() - entr(joint).sum()) / np.log(2)
