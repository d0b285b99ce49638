import numpy as np
import pytest
from scipy.stats import ttest_1samp

from wordcues.experiment.choice import simulate_choices


def simulate_pair(scores, types, trials=600, groups=None):
    """Return the only row of `simulate_choices` for two probe `types`."""
    rng = np.random.default_rng(0)
    (row,) = simulate_choices(scores, types, trials=trials, groups=groups, rng=rng)
    return row


def test_tie_counts_as_guess_in_percent_and_is_dropped_from_percent_untied():
    # Of the six pairings, type a wins three, loses one and ties two.
    row = simulate_pair([1, 2, 3, 1, 2], "aaabb", trials=60_000)
    assert row["percent"] == pytest.approx(100 * (3 + 2 / 2) / 6, abs=1)
    assert row["percent_untied"] == pytest.approx(75, abs=1)
    assert row["ties"] == pytest.approx(20_000, rel=0.03)


def test_scores_that_differ_by_rounding_error_tie():
    row = simulate_pair([0.3, 0.1 + 0.2], "ab")
    assert (row["percent"], row["ties"]) == (50, 600)


def test_p_value_matches_scipy_t_test_over_trials():
    row = simulate_pair([0, 2, 1], "aab")
    responses = np.arange(600) < round(6 * row["percent"])
    assert row["p"] == pytest.approx(ttest_1samp(responses.astype(float), 0.5).pvalue)


def test_trials_draw_within_one_group():
    row = simulate_pair([2, 1, 20, 10], "abab", groups=np.array([2, 2, 3, 3]))
    assert row["percent"] == 100
