"""Predict adults' percent correct in a design, from the stored fit to the human data."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from wordcues.core.rng import create_rng
from wordcues.core.storage import DATA_DIRECTORY
from wordcues.errors import InputError
from wordcues.learners.registry import parse_learner
from wordcues.learners.syllables import parse_stream
from wordcues.stimuli.design import ExperimentDesign, check_design, split_item
from wordcues.studies.audit import compute_transition_probabilities

PREDICTOR_PATH = DATA_DIRECTORY / "predictor.json"  # `make predictor` writes it
LISTENER_COUNT = 12
#: The predictor averages over these learners and their grids, with an equal prior for each learner.
PREDICTOR_LEARNERS = ("syllable_tp", "syllable_srn", "parser", "tracx", "retention", "ngram")
#: The factor by which each measure of a design may lie beyond its range in the human data.
SCOPE_MARGINS = {
    "distinct words": 3,
    "word tokens": 3,
    "pause_ms": 3,
    "syllable_ms": 1.5,
    "syllables in a test item": 1.5,
}
_MIN_PROBABILITY_DIFFERENCE = 0.1  # a smaller difference in transition probability is no cue


class Prediction(NamedTuple):
    """The mean percent correct that a new study with adults is predicted to find.

    Attributes:
        percent: The prediction.
        low: The lower end of its 90% interval, which includes sampling and differences of labs.
        high: The upper end.
        baseline_percent: The mean of the studies in the human data, whatever their designs.
        baseline_low: The lower end of that mean's 90% interval for a new study.
        baseline_high: The upper end.
    """

    percent: float
    low: float
    high: float
    baseline_percent: float
    baseline_low: float
    baseline_high: float


def predict_accuracy(design: ExperimentDesign) -> Prediction:
    """Predict how often adults choose the targets of a design.

    Args:
        design: The stream and the trials.

    Returns:
        The percent correct and its interval, and the same for a baseline that ignores the design.

    Raises:
        InputError: If `design` is unlike those that the predictor was fitted to. The message says
            how it differs.
    """
    check_design(design)
    predictor = read_predictor()
    if reason := find_scope_violation(design, predictor["ranges"]):
        raise InputError(f"no prediction: {reason}")
    members = predictor["members"]
    learners = [parse_learner(m["learner"]).load_class()(**m["parameters"]) for m in members]
    scores = score_items(learners, design, seed=0, listener_count=LISTENER_COUNT)
    percent = 0.0
    for member, differences in zip(
        members, design.subtract_scores(scores).swapaxes(0, 1), strict=True
    ):
        percents = apply_response_rule(differences, member["slope"], member["lapse_rate"])
        percent += float(percents @ member["weight"])
    half_width = predictor["half_width"]
    low, high = max(0.0, percent - half_width), min(100.0, percent + half_width)
    return Prediction(percent, low, high, *predictor["baseline"])


@cache
def read_predictor() -> dict[str, Any]:
    """Return the stored fit. Callers share it, and must not change it."""
    return json.loads(PREDICTOR_PATH.read_bytes())


def measure_design(design: ExperimentDesign) -> dict[str, list[float]]:
    """Return the values that `design` has for each measure of `SCOPE_MARGINS`."""
    return {
        "distinct words": [len(design.words)],
        "word tokens": [sum(design.words.values())],
        "pause_ms": [design.audible_pause_ms] if design.audible_pause_ms else [],
        "syllable_ms": [design.syllable_ms],
        "syllables in a test item": [len(split_item(item)) for item in design.items],
    }


def find_scope_violation(design: ExperimentDesign, ranges: dict[str, list[float]]) -> str:
    """Return how `design` differs from the human data, whose measures span `ranges`, or ``""``."""
    if design.population != "adults":
        return f"the predictor was fitted to adults' choices, and population is {design.population}"
    for name, values in measure_design(design).items():
        (low, high), margin = ranges[name], SCOPE_MARGINS[name]
        for value in values:
            if not low / margin <= value <= high * margin:
                seen = f"the studies that the predictor was fitted to have {low:,g} to {high:,g}"
                return f"{name} is {value:,g}, and {seen}"
    stream = parse_stream(design.create_script(create_rng(0, "scope")).runs())
    unseen = "the predictor was fitted to no such test"
    for target, foil in dict.fromkeys(design.trials):
        target_syllables, foil_syllables = split_item(target), split_item(foil)
        if len(target_syllables) != len(foil_syllables):
            return f"{target} and {foil} differ in length; {unseen}"
        if foil in design.words:
            return f"the foil {foil} is a word of the stream; {unseen}"
        if not stream.count_item(target_syllables):
            return (
                f"the target {target} never occurs in the stream, as in a test of rules; {unseen}"
            )
        if not all(stream.count_item((name,)) for name in foil_syllables):
            return f"the foil {foil} has a syllable that is not in the stream; {unseen}"
    items = list(map(split_item, design.items))
    advantages = [
        design.subtract_scores(compute_transition_probabilities(stream, items, lag).T).mean()
        for lag in (1, 2)
    ]
    if advantages[0] < _MIN_PROBABILITY_DIFFERENCE < advantages[1]:
        return f"only non-adjacent syllables tell the targets from the foils; {unseen}"
    return ""


def apply_response_rule(
    differences: np.ndarray, slope: ArrayLike, lapse_rate: ArrayLike
) -> np.ndarray:
    """Return the mean percent correct over all `differences`, which are target minus foil.

    A choice is a guess with probability `lapse_rate`, and otherwise logistic in `slope` times the
    difference. Those two broadcast against each other.
    """
    probability = expit(np.multiply.outer(slope, differences.ravel())).mean(axis=-1)
    return 100 * (0.5 + (1 - np.asarray(lapse_rate)) * (probability - 0.5))


def score_items(
    learners: Sequence[Any], design: ExperimentDesign, seed: int, listener_count: int
) -> np.ndarray:
    """Fit built-in `learners` of syllables, and return their scores (listeners, learners, items).

    The scores are those of `loop.run`, but the learners share each parsed stream, and must have the
    same ``audible_ms``.
    """
    scores = np.empty((listener_count, len(learners), len(design.items)))
    for listener in range(listener_count):
        script = design.create_script(create_rng(seed, "listener", listener, "order"))
        stream, (_, items) = parse_stream(script.runs(learners[0].audible_ms)), script.items()
        rng = create_rng(seed, "listener", listener, "learner")
        initial_state = rng.bit_generator.state
        for index, learner in enumerate(learners):
            rng.bit_generator.state = initial_state
            learner.fit(stream, rng)
            scores[listener, index] = list(map(learner.score, items))
    return scores
