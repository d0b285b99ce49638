"""Average candidate models by their fit to people, and cross-validate over studies and labs."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from wordcues.core.rng import create_rng
from wordcues.stats import PERCENT_BOUNDS

BASELINE = "baseline"
INTERVAL_LEVEL = 0.9
#: Weights are proportional to ``rmse ** (-sharpness * studies)``, and averaged over these values.
#: 1 is the likelihood of one observation per study, and 64 all but selects the best candidate.
SHARPNESS_VALUES = (1, 2, 4, 64)
_BOOTSTRAP_SAMPLES = 10_000


class Candidates(NamedTuple):
    """Models to average: a row of `members` for each, and their `percents` (members, conditions).

    `members` has ``learner``, ``parameters``, ``slope``, ``lapse_rate`` and ``prior``.
    """

    members: pd.DataFrame
    percents: np.ndarray


class Fit(NamedTuple):
    """Each candidate's weight, and the half-width in points of the interval for a new study."""

    weights: np.ndarray
    half_width: float


def pool_candidates(groups: Iterable[Candidates]) -> Candidates:
    """Return the members of all `groups`, with an equal prior for each group."""
    members, percents = zip(*groups, strict=True)
    return Candidates(pd.concat(members, ignore_index=True), np.vstack(percents))


def fit_weights(candidates: Candidates, conditions: pd.DataFrame) -> Fit:
    """Fit `candidates` to `conditions`, whose index selects the columns of their percents.

    The errors of an inner cross-validation over labs set the interval.
    """
    percents = candidates.percents[:, conditions.index]
    observed = conditions["percent_correct"].to_numpy()
    indicators = pd.get_dummies(conditions["study"]).to_numpy(float)  # (conditions, studies)
    losses = (percents - observed) ** 2 @ indicators / indicators.sum(axis=0)
    prior = candidates.members["prior"].to_numpy()

    def compute_weights(is_training: np.ndarray) -> np.ndarray:
        """Return the weights for the studies in `is_training`."""
        log_losses = np.log(losses @ is_training + 1e-12)
        exponents = np.outer(SHARPNESS_VALUES, log_losses - log_losses.min()) * is_training.sum()
        weights = prior * np.exp(-exponents / 2)
        return (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)

    predicted = np.empty(len(conditions))
    labs = conditions["lab"].to_numpy()
    for lab in set(labs):
        is_training = ~indicators[labs == lab].any(axis=0)
        predicted[labs == lab] = compute_weights(is_training) @ percents[:, labs == lab]
    error = compute_rmse(conditions["percent_correct"] - predicted, conditions["study"])
    weights = compute_weights(np.ones(losses.shape[1], bool))
    return Fit(weights, _compute_half_width(error, len(set(labs))))


def fit_baseline(conditions: pd.DataFrame) -> tuple[float, float]:
    """Return the mean of the studies in `conditions`, and its interval's half-width, as above."""
    observed, labs = conditions["percent_correct"], conditions["lab"]
    studies = observed.groupby(conditions["study"]).mean()
    study_labs = labs.groupby(conditions["study"]).first()
    predicted = labs.map(lambda lab: studies[study_labs != lab].mean())
    error = compute_rmse(observed - predicted, conditions["study"])
    return studies.mean(), _compute_half_width(error, labs.nunique())


def _compute_half_width(rmse: float, lab_count: int) -> float:
    return float(rmse * stdtrit(lab_count - 1, (1 + INTERVAL_LEVEL) / 2))


def compute_rmse(errors: pd.Series, studies: pd.Series) -> float:
    """Return the root mean square of `errors`, with equal weight for each of `studies`."""
    return float((errors**2).groupby(studies).mean().mean() ** 0.5)


def cross_validate(candidates: Mapping[str, Candidates], conditions: pd.DataFrame) -> pd.DataFrame:
    """Predict `conditions` from all other studies, and from all other labs.

    Returns:
        A row per ``held_out`` unit, learner and condition, with ``predicted`` and its interval.
    """
    labels = conditions[["study", "lab", "condition"]].assign(
        observed=conditions["percent_correct"],
        standard_error=conditions["sd"] / conditions["n"] ** 0.5,
    )
    tables = []
    for unit in ("study", "lab"):
        for _, rows in labels.groupby(unit, sort=False):
            training = conditions.drop(rows.index)
            predictions: dict[str, tuple] = {}
            for name, group in candidates.items():
                weights, half_width = fit_weights(group, training)
                predictions[name] = weights @ group.percents[:, rows.index], half_width
            predictions[BASELINE] = fit_baseline(training)
            for name, (percent, half_width) in predictions.items():
                low, high = np.clip([percent - half_width, percent + half_width], *PERCENT_BOUNDS)
                columns = {"predicted": percent, "low": low, "high": high}
                tables.append(rows.assign(held_out=unit, learner=name, **columns))
    return pd.concat(tables, ignore_index=True)


def score_predictions(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the table of `benchmark_learners` for the `predictions` of `cross_validate`."""
    by_study, by_lab = (_score_unit(predictions, unit) for unit in ("study", "lab"))
    rows = predictions[(predictions["learner"] == BASELINE) & (predictions["held_out"] == "study")]
    by_study["sampling_error"] = compute_rmse(rows["standard_error"], rows["study"])
    return by_study.join(by_lab.add_prefix("lab_")).rename_axis("learner").reset_index()


def _score_unit(predictions: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Score the rows that hold out `unit`. The intervals resample that unit."""
    rows = predictions[predictions["held_out"] == unit]
    rows = rows.assign(loss=(rows["predicted"] - rows["observed"]) ** 2)
    losses = rows.pivot_table("loss", "study", "learner")
    unit_indices, units = pd.factorize(rows[unit].groupby(rows["study"]).first())
    shares = np.full(len(units), 1 / len(units))
    counts = create_rng(0, "bootstrap").multinomial(len(units), shares, _BOOTSTRAP_SAMPLES)
    counts = counts[:, unit_indices]
    samples = pd.DataFrame(counts @ losses.to_numpy(), columns=losses.columns)
    samples = samples.div(counts.sum(axis=1), axis="index") ** 0.5
    errors = losses.mean() ** 0.5
    scores = {}
    for name, group in rows.groupby("learner", sort=False):
        is_constant = min(np.ptp(group[["predicted", "observed"]].to_numpy(), axis=0)) < 1e-9
        gains = samples[BASELINE] - samples[name]
        scores[name] = {
            "rmse": errors[name],
            "low": samples[name].quantile(0.025),
            "high": samples[name].quantile(0.975),
            "r": np.nan if is_constant else group["predicted"].corr(group["observed"]),
            "baseline_rmse": errors[BASELINE],
            "gain": errors[BASELINE] - errors[name],
            "gain_low": gains.quantile(0.025),
            "gain_high": gains.quantile(0.975),
            "coverage": 100 * group["observed"].between(group["low"], group["high"]).mean(),
        }
    return pd.DataFrame(scores).T
