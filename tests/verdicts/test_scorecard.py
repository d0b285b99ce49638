import pandas as pd
import pytest

from tests.notebook_references import load_chapter_code
from tools import book
from wordcues.files.results import write_table
from wordcues.verdicts import claims

RECORDED_VERDICTS = {
    "G01": "replicated",
    "G02": "replicated|inconclusive",
    "G03": "replicated",
    "D01": "replicated",
    "H01": "not testable",
}


@pytest.fixture(autouse=True)
def _stub_claims(monkeypatch):
    def read_claims(predictions=False):
        rows = [(claim_id, claim_id[0], verdict) for claim_id, verdict in RECORDED_VERDICTS.items()]
        table = pd.DataFrame(rows, columns=["id", "chapter", "recorded"])
        table = table.assign(source="", claim="", published="", test="", evidence="")
        return table.head(0) if predictions else table

    monkeypatch.setattr(claims, "read_claims", read_claims)


def write_evidence(results_directory, preset):
    samples = {"G01": [1.0, 1.1, 0.9], "G02": [-5, 0, 5], "G03": [-1.0, -1.1, -0.9]}
    findings = {
        claim_id: [claims.greater("x", values, size=1)] for claim_id, values in samples.items()
    }
    evidence = claims.create_evidence_table(findings, "a_priori")
    (results_directory / "G").mkdir()
    path = results_directory / "G" / "evidence.csv"
    write_table(evidence.assign(preset=preset, at_defaults=True), path)


def test_verdicts_are_computed_from_evidence_and_compared_with_recorded_verdicts(tmp_path):
    chapter = load_chapter_code("scorecard")
    write_evidence(tmp_path, "full")
    table = chapter.gather_verdicts(tmp_path)
    formatted = chapter.format_scorecard(table)
    assert formatted["ours"][0] == "(a priori) x: 1.00 [0.75, 1.25]"
    assert list(formatted["remark"]) == ["", "(borderline: may also be replicated)", "", "", ""]
    expected_verdicts = ["replicated", "inconclusive", "not replicated", "", "not testable"]
    assert list(formatted["verdict"]) == expected_verdicts
    (tmp_path / "scorecard").mkdir()
    write_table(table, tmp_path / "scorecard" / "claims.csv")
    write_table(table.head(0), tmp_path / "scorecard" / "predictions.csv")
    assert book.find_changed_verdicts(tmp_path) == [
        "G03: not replicated, but recorded as replicated",
        "D01: no verdict, but recorded as replicated",
    ]


def test_quick_preset_evidence_gives_no_verdict(tmp_path):
    write_evidence(tmp_path, "quick")
    table = load_chapter_code("scorecard").gather_verdicts(tmp_path)
    assert list(table["verdict"]) == ["", "", "", "", "not testable"]
