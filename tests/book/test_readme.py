"""The README's numbers and figure match the results that they are copied from."""

import base64
import io
import re
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from wordcues.runner import jobs
from wordcues.studies.prediction import read_predictor
from wordcues.verdicts import claims

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()
RECORDED_VERDICTS = claims.read_claims().set_index("id")["recorded"].str.split("|").str[0]


def require_full_results(chapter):
    """Return the results directory of `chapter`, or skip unless it has a full-preset run."""
    directory = ROOT / "_build" / "results" / chapter
    if jobs.read_run_record(directory).get("parameters", {}).get("preset") != "full":
        pytest.skip("requires the results of the full preset: run `make book` first")
    return directory


@pytest.mark.parametrize("configuration", ["a priori", "calibrated"])
def test_claim_counts_match_the_scorecard(configuration):
    table = pd.read_csv(require_full_results("scorecard") / "claims.csv")
    holds = table[f"holds_{configuration.replace(' ', '_')}"].eq(True)
    match = re.search(rf"^\| Hold {configuration} \| (\d+) \| (\d+) \|$", README, re.MULTILINE)
    is_gap_study = table["id"].str[0].isin(["G", "T"])
    is_borderline = table["recorded"].str.contains("|", regex=False)
    for count, in_study in zip(match.groups(), [is_gap_study, ~is_gap_study], strict=True):
        # Only a claim that is recorded as borderline may have either outcome.
        certain_count = (holds & in_study & ~is_borderline).sum()
        assert certain_count <= int(count) <= certain_count + (in_study & is_borderline).sum()


def test_headline_verdicts_match_the_recorded_verdicts():
    headlines = re.findall(
        r"^\| .*\(((?:[A-Z]\d\d(?:, )?)+)\) \| ([a-z ]+) \|$", README, re.MULTILINE
    )
    assert len(headlines) >= 4
    for claim_ids, verdict in headlines:
        assert set(RECORDED_VERDICTS[claim_ids.split(", ")]) == {verdict}


def test_speed_ratios_match_the_recorded_benchmarks():
    timings = pd.read_csv(ROOT / "benchmarks" / "recorded.csv").query("size == 'paper'")
    min_ratios = timings.groupby(["job", "peer"])["ratio"].min()
    peers = {"srn": "JAX", "gru": "PyTorch", "listener": "pipeline", "synthesis": "espeak-ng"}
    for job, peer in peers.items():
        ratio = min_ratios[job, peer.lower()]
        assert re.search(rf"{ratio:.1f}× (a )?{peer}", " ".join(README.split()))


def compute_blue_mask(image_file):
    """Return whether blue exceeds red by more than 100, for each pixel of `image_file`."""
    pixels = np.asarray(Image.open(image_file).convert("RGB"), dtype=int)
    return pixels[..., 2] - pixels[..., 0] > 100


def test_figure_matches_the_book():
    notebook = nbformat.read(require_full_results("gap_effect") / "gap_effect.ipynb", as_version=4)
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    figure_output = next(output for output in outputs if "table-1" in str(output.get("metadata")))
    png = base64.b64decode(figure_output.data["image/png"])
    (ROOT / "_build" / "table1.png").write_bytes(png)
    # The calibrated results are blue. Rounding on another CPU shifts them slightly.
    book_mask = compute_blue_mask(io.BytesIO(png))
    readme_mask = compute_blue_mask(ROOT / "book/_static/table1.png")
    jaccard_index = (book_mask & readme_mask).sum() / (book_mask | readme_mask).sum()
    assert jaccard_index > 0.5, "copy _build/table1.png to book/_static/"


def test_readme_states_the_predictor_errors():
    scores = read_predictor()["held_out"]
    readme = (ROOT / "README.md").read_text("utf-8")
    assert re.search(rf"by {scores['rmse']:.1f} points .* by {scores['baseline_rmse']:.1f}", readme)
