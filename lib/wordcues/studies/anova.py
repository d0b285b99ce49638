"""The 2 x 2 repeated-measures analyses of Davis's section 6.4."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from wordcues.stats import compute_mean_interval

#: Each effect as a contrast of the cells (stimulus, unit) = (long, long), (long, short),
#: (short, long), (short, short), and what is higher when the contrast is negative or positive.
EFFECTS = {
    "interaction": ([0.5, -0.5, -0.5, 0.5], "mismatching unit", "matching unit"),
    "unit": ([0.5, -0.5, 0.5, -0.5], "short unit", "long unit"),
    "stimulus": ([0.5, 0.5, -0.5, -0.5], "short stimulus", "long stimulus"),
}
_COLUMNS = ["point", "effect", "F", "df", "p", "higher", "contrast", "low", "high"]


def f_tests(activations: pd.DataFrame, *, items: bool = False) -> pd.DataFrame:
    """Run the stimulus x unit analysis at each alignment point.

    Args:
        activations: A table of `trials.priming`.
        items: Whether the analysis is over embedded pairs, and not over networks.

    Returns:
        point, effect, F (on 1 and df degrees of freedom), df, p, which side is higher, and the
        contrast in activation with its 95% interval. With one network or pair, F and p are NaN.
    """
    subjects = ["short_word", "long_word"] if items else ["network"]
    rows = []
    for point, table in activations.groupby("point"):
        means = table.groupby([*subjects, "stimulus", "unit"])["activation"].mean()
        for effect, (weights, negative_side, positive_side) in EFFECTS.items():
            contrasts = pd.Series(means.to_numpy().reshape(-1, 4) @ weights)
            mean, low, high = compute_mean_interval(contrasts)
            with np.errstate(divide="ignore", invalid="ignore"):
                f_value = np.divide(mean, contrasts.sem()) ** 2  # with two levels, F is t squared
            df, higher = len(contrasts) - 1, positive_side if mean > 0 else negative_side
            rows.append(
                (point, effect, f_value, df, fdtrc(1, df, f_value), higher, mean, low, high)
            )
    return pd.DataFrame(rows, columns=_COLUMNS)
