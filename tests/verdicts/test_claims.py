"""Verdicts on synthetic data with a positive, a null or a reversed effect."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.notebook_references import load_chapter_code
from wordcues.studies import gaps
from wordcues.verdicts import claims

NOISE = np.linspace(-1, 1, 100)  # with a standard error of 0.06


def decide_claim(a_priori, calibrated, claim_id="D10"):
    """Return the verdict row of `claim_id`, from its findings under the two configurations."""
    cases = {"a_priori": a_priori, "calibrated": calibrated}
    evidence = claims.collect_evidence(lambda findings: {claim_id: findings}, cases)
    return claims.decide_verdicts(evidence).iloc[0]


def create_findings(*means, size=0.3):
    return [claims.greater("x", mean + NOISE, size=size) for mean in means]


@pytest.mark.parametrize(
    ("a_priori", "calibrated", "verdict", "holds"),
    [
        (create_findings(0.5), create_findings(0.5), "replicated", [True, True]),
        (create_findings(0.5), create_findings(-0.5), "replicated", [True, False]),
        (create_findings(0), create_findings(0.5), "replicated after calibration", [False, True]),
        (create_findings(0), create_findings(0), "not replicated", [False, False]),
        (create_findings(-0.5), create_findings(-0.5), "not replicated", [False, False]),
        (create_findings(-0.5), create_findings(0, size=0.05), "inconclusive", [False, False]),
        (create_findings(0.5, -0.5), create_findings(0.5, 0), "not replicated", [False, False]),
    ],
)
def test_verdict_combines_both_configurations(a_priori, calibrated, verdict, holds):
    row = decide_claim(a_priori, calibrated)
    assert row["verdict"] == verdict
    assert [row["holds_a_priori"], row["holds_calibrated"]] == holds


@pytest.mark.parametrize(
    ("spoken_mean", "inserted_mean", "verdict"),
    [
        (0.5, 0.5, "replicated after calibration"),
        (0.5, -0.5, "inconclusive"),
        (-0.5, 0.5, "not replicated"),
    ],
)
def test_claim_that_needs_spoken_pauses_is_inconclusive(spoken_mean, inserted_mean, verdict):
    calibrated = claims.require_inserted_silence(
        {"G07": create_findings(spoken_mean)}, {"G07": create_findings(inserted_mean)}
    )
    assert decide_claim(create_findings(-0.5), calibrated["G07"], "G07")["verdict"] == verdict


@pytest.mark.parametrize(
    ("mean", "holds", "ruled_out", "is_small"),
    [
        (0, True, False, False),
        (0.2, True, False, True),
        (0.45, False, False, False),
        (-1, False, True, False),
    ],
)
def test_absent_uses_and_reports_90_percent_interval(mean, holds, ruled_out, is_small):
    finding = claims.absent("x", mean + NOISE, margin=0.5)
    assert (finding.holds, finding.ruled_out) == (holds, ruled_out)
    assert ("small" in finding.measure) == is_small
    assert finding.high - finding.ours == pytest.approx(1.6604 * NOISE.std(ddof=1) / 10, rel=1e-3)


def test_single_observation_neither_holds_nor_is_ruled_out():
    for finding in (claims.greater("x", [5], size=1), claims.absent("x", [0], margin=1)):
        assert not finding.holds
        assert not finding.ruled_out


@pytest.mark.parametrize(
    ("means", "verdict"),
    [((1, 1), "replicated"), ((1, -1), "inconclusive"), ((-1, -1), "not replicated")],
)
def test_claim_is_inconclusive_if_variants_disagree(means, verdict):
    variants = {f"value {index}": create_findings(mean) for index, mean in enumerate(means)}
    findings = claims.combine_variants(variants)
    assert decide_claim(findings, findings)["verdict"] == verdict


def test_prediction_verdict_is_holds_or_fails():
    assert decide_claim(create_findings(1), create_findings(1), "P01")["verdict"] == "holds"
    assert decide_claim(create_findings(0), create_findings(0), "P01")["verdict"] == "fails"


@pytest.mark.parametrize(
    ("interaction", "unit_effect", "expected"),
    [(2, 0, [True, True]), (0, 2, [False, False]), (-2, -2, [False, False])],
)
def test_f_claim_holds_in_most_experiments_or_is_ruled_out(interaction, unit_effect, expected):
    chapter = load_chapter_code("priming")
    rng = np.random.default_rng(0)
    lengths = ("short", "long")
    rows = []
    for network, point, stimulus, unit in product(range(100), (1, 2, 3, 4), lengths, lengths):
        mean = interaction * (stimulus == unit) + unit_effect * (unit == "long")
        rows.append((network, point, stimulus, unit, mean + rng.normal()))
    table = pd.DataFrame(rows, columns=["network", "point", "stimulus", "unit", "activation"])
    recurrence = chapter.estimate_recurrence(table, rng)
    findings_by_claim = chapter.check_f_claims(recurrence)
    # F01 claims an effect, and F02 a null result.
    findings = [findings_by_claim[claim_id][0] for claim_id in ("F01", "F02")]
    assert [finding.holds for finding in findings] == expected
    assert [finding.ruled_out for finding in findings] == [not holds for holds in expected]
    assert recurrence.set_index("id")["share"]["F03"] == pytest.approx(0.95, abs=0.06)


def create_preferences(effect_scale):
    """Return noisy preferences whose distance from 50% is Table 1's times `effect_scale`."""
    published = gaps.read_table_1()
    cells = published[["stream", "exposure_min", "first", "second"]]
    percent = 50 + effect_scale * (published["published"] - 50)
    return pd.concat(
        cells.assign(listener=listener, percent=50, percent_untied=percent + 9 * noise)
        for listener, noise in enumerate(NOISE)
    )


@pytest.mark.parametrize(("effect_scale", "holds"), [(1, True), (0, False), (-1, False)])
def test_chapter_checks_detect_synthetic_table_1(effect_scale, holds):
    chapter = load_chapter_code("gap_effect")
    preferences = create_preferences(effect_scale)
    findings = chapter.check_table_1(preferences)
    outcomes = [(finding.holds, finding.ruled_out) for finding in findings["G07"]]
    assert outcomes == [(holds, not holds)] * 4
    holding_count = sum(findings[f"T{number:02}"][0].holds for number in range(1, 25))
    assert holding_count == (24 if holds else 2)
    no_reversal = chapter.check_no_reversal("total", preferences.query("exposure_min == 3"))
    assert (no_reversal.holds, no_reversal.ruled_out) == (not holds, holds)


@pytest.mark.parametrize(("ties", "decides"), [(150, True), (151, False)])
def test_too_many_ties_in_one_cell_suspend_every_cell(ties, decides):
    chapter = load_chapter_code("gap_effect")
    preferences = create_preferences(1)
    preferences["ties"] = np.where(preferences.index == 5, ties, 0)
    findings = chapter.apply_tie_limit(chapter.check_table_1(preferences), preferences, 600)
    assert {item.holds for items in findings.values() for item in items} == {decides}
    assert not any(item.ruled_out for items in findings.values() for item in items)


@pytest.mark.parametrize(("step", "holds"), [(1, True), (0, False), (-1, False)])
def test_chapter_checks_detect_synthetic_activation_order(step, holds):
    chapter = load_chapter_code("gap_effect")
    rng = np.random.default_rng(0)
    rows = [
        (listener, "gapped", "baseline", 3, probe_type, -step * rank + 0.01 * rng.normal())
        for rank, probe_type in enumerate(["word", "rule", "class", "part-word"])
        for listener in range(30)
    ]
    columns = ["listener", "stream", "reach", "exposure_min", "type", "activation"]
    findings = chapter.check_activation_order(
        pd.DataFrame(rows, columns=columns), chapter.GAPPED_ORDER, "baseline", ["gapped"], [3]
    )
    assert [(finding.holds, finding.ruled_out) for finding in findings] == [(holds, not holds)] * 3
