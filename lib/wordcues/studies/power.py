"""The number of participants that a design needs, at its predicted accuracy."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import stdtrit
from statsmodels.stats.power import TTestIndPower, TTestPower

from wordcues.core.config import Config
from wordcues.core.rng import create_rng
from wordcues.errors import InputError
from wordcues.stimuli.design import ExperimentDesign
from wordcues.studies.prediction import predict_accuracy, read_predictor

MAX_PARTICIPANTS = 10_000
_MIN_NORMAL_SAMPLE = 50  # in smaller samples, skewed and discrete scores can cost power
_SIMULATED_EXPERIMENTS = 4000


class Group(NamedTuple):
    """The mean `percent` correct of a group whose participants each have `trial_count` trials."""

    percent: float
    trial_count: int


class _TestConfig(Config):
    power: float = Field(ge=0.5, le=0.999)
    alpha: float = Field(gt=0, lt=0.5)


def estimate_sample_size(
    design: ExperimentDesign,
    other_design: ExperimentDesign | None = None,
    *,
    power: float = 0.8,
    alpha: float = 0.05,
) -> int:
    """Estimate the participants for a two-sided t test, if `predict_accuracy` is right.

    Participants differ as they do in the human data, and fewer trials add noise.

    Args:
        design: The stream, and one participant's trials.
        other_design: A second group's design; None tests `design` against chance.
        power: The probability of a significant result in the predicted direction, 0.5 to 0.999.
        alpha: The significance level.

    Returns:
        The number of participants; with `other_design`, that in each group.

    Raises:
        InputError: If a design has no prediction, or the test needs over 10,000 participants.
    """
    test = _TestConfig(power=power, alpha=alpha)
    designs = [design] if other_design is None else [design, other_design]
    groups = [Group(predict_accuracy(d).percent, len(d.trials)) for d in designs]
    return count_participants(groups, test.power, test.alpha)


def count_participants(groups: Sequence[Group], power: float, alpha: float = 0.05) -> int:
    """Return `estimate_sample_size` for one or two `groups`."""
    shares, trial_counts = np.array([(g.percent / 100, g.trial_count) for g in groups]).T
    correlation = read_predictor()["intraclass_correlation"]
    variances = shares * (1 - shares) * (correlation + (1 - correlation) / trial_counts)
    reference = shares[1] if len(groups) == 2 else 0.5
    effect_size = abs(shares[0] - reference) / variances.mean() ** 0.5
    test = TTestIndPower() if len(groups) == 2 else TTestPower()

    def has_power(count: int) -> bool:
        # SciPy's noncentral t distribution can give NaN where the power is all but 1.
        return not test.power(effect_size, count, alpha / 2, alternative="larger") < power

    count = bisect_left(range(MAX_PARTICIPANTS + 1), True, lo=2, key=has_power)
    if count > MAX_PARTICIPANTS:
        raise InputError(
            f"no sample size: telling the predicted {shares[0]:.1%} from {reference:.1%} needs "
            f"over {MAX_PARTICIPANTS:,} participants"
        )
    rng = create_rng(0, "sample size")
    while count < _MIN_NORMAL_SAMPLE and simulate_power(groups, count, rng, alpha=alpha) < power:
        count += 1
    return count


def simulate_power(
    groups: Sequence[Group],
    count: int,
    rng: np.random.Generator,
    *,
    alpha: float = 0.05,
    error_sd: float = 0,
) -> float:
    """Return the share of simulated experiments that are significant in the predicted direction.

    Each of `count` participants per group has an accuracy from a beta distribution, and binomial
    answers. In each experiment, a group's true percent differs from its prediction by a normal
    error of `error_sd` points.
    """
    concentration = 1 / read_predictor()["intraclass_correlation"] - 1
    means, variance = [], np.zeros(_SIMULATED_EXPERIMENTS)
    for percent, trial_count in groups:
        shares = rng.normal(percent, error_sd, _SIMULATED_EXPERIMENTS).clip(1, 99) / 100
        size = count, _SIMULATED_EXPERIMENTS
        accuracies = rng.beta(shares * concentration, (1 - shares) * concentration, size)
        scores = rng.binomial(trial_count, accuracies) / trial_count
        means.append(scores.mean(axis=0))
        variance += scores.var(axis=0, ddof=1) / count
    reference, reference_percent = (means[1], groups[1].percent) if len(groups) == 2 else (0.5, 50)
    effects = (means[0] - reference) * np.sign(groups[0].percent - reference_percent)
    critical_t = stdtrit(len(groups) * (count - 1), 1 - alpha / 2)
    return float(np.mean(effects > critical_t * variance**0.5))
