"""The forced choice between types of probe, for any learner that can score a probe."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

Row = dict[str, Any]  # of a result table


def simulate_choices(
    scores: ArrayLike,
    types: Sequence[str],
    *,
    trials: int,
    groups: np.ndarray | None = None,
    rng: np.random.Generator,
) -> list[Row]:
    """Draw one probe of each of `types` `trials` times, and in each pair choose the higher score.

    With `groups`, a label for each probe, every trial draws within one group. A score of NaN ties.

    Returns:
        A row for each pair of types: ``first``, ``second``, ``percent`` (choosing the first, with
        a tie as a guess), ``ties``, and as in Table 1 of Räsänen & Rasilo ``percent_untied``
        (ties dropped; 50 if every trial ties) and ``p``, its t test over trials.
    """
    scores, labels = np.asarray(scores, float), np.array(list(types))
    groups = np.zeros(len(scores)) if groups is None else groups
    sizes = map(len, np.array_split(np.arange(trials), len(set(groups))))
    trials_by_group = dict(zip(np.unique(groups), sizes, strict=True))
    draws = {}
    for name in dict.fromkeys(types):
        pools = (scores[(labels == name) & (groups == group)] for group in trials_by_group)
        draws[name] = np.concatenate(list(map(rng.choice, pools, trials_by_group.values())))
    rows = []
    for first, second in combinations(draws, 2):
        differs = ~np.isclose(draws[first], draws[second], rtol=1e-9, atol=0)  # beyond rounding
        wins = int(np.sum(differs & (draws[first] > draws[second])))
        losses = int(np.sum(differs & (draws[first] < draws[second])))
        share = wins / (wins + losses) if wins + losses else 0.5
        row = {
            "first": first,
            "second": second,
            "percent": 50 + 50 * (wins - losses) / trials,
            "percent_untied": 100 * share,
            "ties": trials - wins - losses,
            "p": _compute_p_value(share, wins + losses),
        }
        rows.append(row)
    return rows


def add_reversed_pairs(preferences: pd.DataFrame) -> pd.DataFrame:
    """Return `preferences` with each pair of probe types in both orders."""
    reversed_rows = preferences.rename(columns={"first": "second", "second": "first"})
    for name in reversed_rows.columns.intersection(["percent", "percent_untied", "control"]):
        reversed_rows[name] = 100 - reversed_rows[name]
    return pd.concat([preferences, reversed_rows], ignore_index=True)


def _compute_p_value(share: float, count: int) -> float:
    """Return the two-sided p of a t test of `count` binary answers against one half."""
    if count < 2:
        return np.nan
    standard_error = max(np.sqrt(share * (1 - share) / (count - 1)), 1e-300)
    return float(2 * stdtr(count - 1, -abs(share - 0.5) / standard_error))
