"""Refit the predictor to the human data, and store it: ``make predictor``."""

import json
from typing import Any

import numpy as np
import pandas as pd

from wordcues.settings import RunConfig
from wordcues.settings.gaps import GapConfig
from wordcues.studies import benchmark, prediction, validation

DRAW_COUNT = 200  # the stored members are this many evenly spaced quantiles of the weights
MIN_LEARNER_WEIGHT = (
    0.05  # a learner below it would cost seconds, and move no prediction by a point
)


def fit_predictor(conditions: pd.DataFrame) -> dict[str, Any]:
    """Return the content of ``predictor.json`` for `conditions`."""
    config = GapConfig(listeners=prediction.LISTENER_COUNT)
    groups = benchmark.simulate_candidates(
        prediction.PREDICTOR_LEARNERS, conditions, config, RunConfig(seed=0, workers=None)
    )
    pooled = validation.pool_candidates(groups.values())
    weights, half_width = validation.fit_weights(pooled, conditions)
    baseline, baseline_half_width = validation.fit_baseline(conditions)
    predictions = validation.cross_validate({"predictor": pooled}, conditions)
    scores = validation.score_predictions(predictions).set_index("learner")
    measures = pd.DataFrame(map(prediction.measure_design, conditions["design"])).sum()
    return {
        "studies": conditions["study"].nunique(),
        "held_out": scores.loc["predictor"].round(2).to_dict(),
        "half_width": round(half_width, 2),
        "baseline": np.round(baseline + baseline_half_width * np.array([0, -1, 1]), 2).tolist(),
        "intraclass_correlation": round(estimate_intraclass_correlation(conditions), 3),
        "ranges": {name: [min(values), max(values)] for name, values in measures.items()},
        "members": select_members(pooled.members, weights),
    }


def select_members(members: pd.DataFrame, weights: np.ndarray) -> list[dict[str, Any]]:
    """Resample `members` by their `weights`, and group the response rules of each learner."""
    learner_weights = pd.Series(weights).groupby(members["learner"]).transform("sum")
    weights = np.where(learner_weights < MIN_LEARNER_WEIGHT, 0, weights)
    indices = (weights.cumsum() / weights.sum()).searchsorted(
        (np.arange(DRAW_COUNT) + 0.5) / DRAW_COUNT
    )
    rows = members.assign(weight=np.bincount(indices, minlength=len(members)) / DRAW_COUNT)
    rows = rows[rows["weight"] > 0].round(4)
    groups = rows.groupby(["learner", rows["parameters"].map(repr)], sort=False)
    return [
        group.iloc[0][["learner", "parameters"]].to_dict()
        | group[["slope", "lapse_rate", "weight"]].to_dict("list")
        for _, group in groups
    ]


def estimate_intraclass_correlation(conditions: pd.DataFrame) -> float:
    """Return the share of a choice's variance between participants, averaged over studies."""
    shares = conditions["percent_correct"] / 100
    variance_ratios = (conditions["sd"] / 100) ** 2 / (shares * (1 - shares))
    binomial_ratios = 1 / conditions["trial_count"]
    correlations = (variance_ratios - binomial_ratios) / (1 - binomial_ratios)
    return float(correlations.groupby(conditions["study"]).mean().mean())


def main() -> None:
    """Write the predictor, with one line for each member, and print its held-out scores."""
    predictor = fit_predictor(benchmark.read_conditions())
    members = ",\n  ".join(map(json.dumps, predictor.pop("members")))
    lines = [f" {json.dumps(name)}: {json.dumps(value)}," for name, value in predictor.items()]
    text = "\n".join(["{", *lines, f' "members": [\n  {members}\n ]', "}\n"])
    prediction.PREDICTOR_PATH.write_text(text)
    print(pd.Series(predictor["held_out"]).to_string())


if __name__ == "__main__":
    main()
