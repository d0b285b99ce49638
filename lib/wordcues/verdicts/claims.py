"""Turn measurements into verdicts, by the rules on the page "How verdicts are decided".

A claim holds if all of its findings hold, and is ruled out if any of them is ruled out.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wordcues.core.storage import DATA_DIRECTORY
from wordcues.stats import PERCENT_BOUNDS, UNBOUNDED, Interval, compute_mean_interval

T = TypeVar("T")
VERDICTS = (
    "replicated",
    "replicated after calibration",
    "inconclusive",
    "not replicated",
    "not testable",
)
_CONFIGURATIONS = ("a_priori", "calibrated")


class Finding(NamedTuple):
    """One measurement, and whether its interval supports or rules out a claim."""

    measure: str
    ours: float
    low: float
    high: float
    holds: bool
    ruled_out: bool


FindingsByClaim = Mapping[str, Iterable[Finding]]


def greater(
    measure: str,
    values: ArrayLike,
    *,
    than: float = 0,
    size: float,
    bounds: tuple[float, float] = UNBOUNDED,
) -> Finding:
    """Test that a mean exceeds a threshold.

    Args:
        measure: The name of the measure.
        values: One value per listener or network, shape (n,). NaN is skipped.
        than: The threshold, in the unit of `values`.
        size: The expected effect above `than`, in the same unit.
        bounds: The range of the measure, to which the interval is clipped.

    Returns:
        The mean and its 95% interval. The finding ``holds`` if the interval is above `than`, and
        is otherwise ``ruled_out`` if the interval is below ``than + size``.
    """
    interval = compute_mean_interval(values, bounds=bounds)
    holds = interval.low > than
    return Finding(measure, *interval, holds, not holds and interval.high < than + size)


def absent(
    measure: str,
    values: ArrayLike,
    *,
    centre: float = 0,
    margin: float,
    bounds: tuple[float, float] = UNBOUNDED,
) -> Finding:
    """Test that a mean is equivalent to a reference value.

    Args:
        measure: The name of the measure.
        values: One value per listener or network, shape (n,). NaN is skipped.
        centre: The reference value, in the unit of `values`.
        margin: The equivalence margin on either side of `centre`, in the same unit.
        bounds: The range of the measure, to which the intervals are clipped.

    Returns:
        The mean and its 90% interval. The finding ``holds`` if that interval is inside the margin,
        and is ``ruled_out`` if the 95% interval is entirely outside it.
    """
    interval_90 = compute_mean_interval(values, level=0.9, bounds=bounds)
    interval_95 = compute_mean_interval(values, level=0.95, bounds=bounds)
    holds = centre - margin < interval_90.low and interval_90.high < centre + margin
    ruled_out = interval_95.low > centre + margin or interval_95.high < centre - margin
    is_small = holds and not interval_95.low <= centre <= interval_95.high
    remark = "small; 90% interval" if is_small else "90% interval"
    return Finding(f"{measure} ({remark})", *interval_90, holds, ruled_out)


def check_preference(measure: str, percent: ArrayLike, *, size: float) -> Finding:
    """Test that the mean of `percent` exceeds 50, with an expected effect of `size` points."""
    finding = greater(measure, percent, than=50, size=size, bounds=PERCENT_BOUNDS)
    if finding.holds and check_indifference(measure, percent).holds:
        return finding._replace(measure=f"{measure} (small)")
    return finding


def check_indifference(measure: str, percent: ArrayLike) -> Finding:
    """Test that the mean of `percent` is within 10 points of 50."""
    return absent(measure, percent, centre=50, margin=10, bounds=PERCENT_BOUNDS)


def check_within(
    measure: str, interval: Interval, *, low: float = -np.inf, high: float = np.inf
) -> Finding:
    """Test that `interval` is in [`low`, `high`]. It is ruled out if the two are disjoint."""
    holds = low <= interval.low and interval.high <= high
    ruled_out = interval.high < low or interval.low > high
    return Finding(measure, *interval, bool(holds), bool(ruled_out))


def check_at_least(measure: str, value: float, minimum: float) -> Finding:
    """Test that a `value` without an interval, such as a count, is at least `minimum`."""
    return Finding(measure, value, np.nan, np.nan, bool(value >= minimum), bool(value < minimum))


def combine_variants(variants: Mapping[str, Sequence[Finding]]) -> list[Finding]:
    """Join the findings of `variants`, so that a claim holds or is ruled out only if so in all."""
    all_ruled_out = all(any(item.ruled_out for item in findings) for findings in variants.values())
    return [
        item._replace(measure=f"{name}: {item.measure}", ruled_out=item.ruled_out and all_ruled_out)
        for name, findings in variants.items()
        for item in findings
    ]


def suspend_findings(findings: Iterable[Finding], reason: str) -> list[Finding]:
    """Return `findings` as deciding nothing, with the `reason` before each measure."""
    return [
        item._replace(measure=f"{reason}: {item.measure}", holds=False, ruled_out=False)
        for item in findings
    ]


def require_inserted_silence(spoken: FindingsByClaim, inserted: FindingsByClaim) -> FindingsByClaim:
    """Make each claim inconclusive that holds with `spoken` pauses, but not `inserted` silence."""
    combined = {claim: list(findings) for claim, findings in spoken.items()}
    for claim, findings in combined.items():
        if all(item.holds for item in findings):
            failures = [item for item in inserted[claim] if not item.holds]
            findings.extend(suspend_findings(failures, "with inserted silence"))
    return combined


def create_evidence_table(findings: FindingsByClaim, configuration: str) -> pd.DataFrame:
    """Return a row for each of the `findings` under `configuration`, as a chapter saves them."""
    rows = [(claim, configuration, *finding) for claim in findings for finding in findings[claim]]
    return pd.DataFrame(rows, columns=["id", "configuration", *Finding._fields])


def collect_evidence(test: Callable[[T], FindingsByClaim], cases: Mapping[str, T]) -> pd.DataFrame:
    """Return the evidence table from calling `test` on each configuration's entry in `cases`."""
    tables = [create_evidence_table(test(case), name) for name, case in cases.items()]
    return pd.concat(tables, ignore_index=True)


def read_claims(*, predictions: bool = False) -> pd.DataFrame:
    """Return the sources' claims, or the book's `predictions`, with tests and recorded verdicts.

    ``evidence`` names the deciding figure or table of the claim's ``chapter``. For a borderline
    claim, ``recorded`` has two verdicts joined by ``|``.
    """
    names = ["predictions"] if predictions else ["gaps", "duration"]
    paths = [DATA_DIRECTORY / "claims" / f"{name}.csv" for name in names]
    tables = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths]
    return pd.concat(tables, ignore_index=True)


def _decide_claim(evidence: pd.DataFrame) -> pd.Series:
    """Return the deciding finding in one claim's `evidence`, with the verdict."""
    groups = dict(list(evidence.groupby("configuration")))  # a_priori sorts before calibrated
    supported = [name for name, findings in groups.items() if findings["holds"].all()]
    possible = [name for name, findings in groups.items() if not findings["ruled_out"].any()]
    if supported:
        configuration = supported[0]
        verdict = "replicated" if configuration == "a_priori" else "replicated after calibration"
    else:
        configuration = max(possible or groups)
        verdict = "inconclusive" if possible else "not replicated"
    if evidence["id"].iloc[0].startswith("P"):
        verdict = "holds" if supported else "fails"
    weakest_first = groups[configuration].sort_values(
        ["ruled_out", "holds"], ascending=[False, True], kind="stable"
    )
    row = {**weakest_first.iloc[0], "verdict": verdict}
    for name in _CONFIGURATIONS:
        row[f"holds_{name}"] = name in supported if name in groups else None
    return pd.Series(row)


def decide_verdicts(evidence: pd.DataFrame, *, withhold: bool = False) -> pd.DataFrame:
    """Return each claim's weakest finding in `evidence` and, unless `withhold`, a verdict."""
    verdicts = pd.DataFrame([_decide_claim(rows) for _, rows in evidence.groupby("id")])
    if withhold:
        verdicts = verdicts.assign(verdict="", holds_a_priori=None, holds_calibrated=None)
    return pd.concat([read_claims(), read_claims(predictions=True)]).merge(verdicts, on="id")


def format_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Return a `table` from `decide_verdicts` as the text that a page shows."""
    measurements = table.apply(_format_measurement, axis=1)
    table = table.assign(ours=measurements, remark=table.apply(_format_remark, axis=1))
    return table[["id", "claim", "published", "ours", "verdict", "remark", "test", "evidence"]]


def _format_remark(row: pd.Series) -> str:
    remarks = [
        f"{'holds' if row[f'holds_{name}'] else 'does not hold'} {name.replace('_', ' ')}"
        for name in _CONFIGURATIONS
        if pd.notna(row["holds_calibrated"]) and pd.notna(row[f"holds_{name}"])
    ]
    if row["verdict"] and "|" in row["recorded"]:
        alternatives = [name for name in row["recorded"].split("|") if name != row["verdict"]]
        remarks.append(f"borderline: may also be {' or '.join(alternatives)}")
    return f"({'; '.join(remarks)})" if remarks else ""


def _format_measurement(row: pd.Series) -> str:
    if pd.isna(row["ours"]):
        return ""
    digits = 1 if abs(row["ours"]) >= 10 else 3 if abs(row["ours"]) < 0.1 else 2
    text = f"{row['measure']}: {Interval(row['ours'], row['low'], row['high']).format_text(digits)}"
    if row["id"].startswith("P"):  # a prediction has only one configuration
        return text
    return f"({row['configuration'].replace('_', ' ')}) {text}"
