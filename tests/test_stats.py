import pandas as pd
import pytest

from wordcues import stats


def test_summarize_matches_closed_form_t_interval():
    table = pd.DataFrame({"group": "a", "x": [1, 2, 3]})
    (row,) = stats.summarize(table, "x", by=["group"]).itertuples()
    half_width = 4.303 / 3**0.5
    expected = (2, 2 - half_width, 2 + half_width)
    assert (row.ours, row.low, row.high) == pytest.approx(expected, abs=1e-3)


def test_summary_of_empty_table_has_float_columns():
    summary = stats.summarize(pd.DataFrame({"group": [], "x": []}), "x", by=["group"])
    assert summary.select_dtypes(float).shape == (0, 5)


def test_concat_with_keys_adds_key_columns():
    tables = {(20, "a"): pd.DataFrame({"x": [1, 2]}), (50, "b"): pd.DataFrame({"x": [3]})}
    combined = stats.concat_with_keys(tables, "words", "model")
    expected = {"words": [20, 20, 50], "model": ["a", "a", "b"], "x": [1, 2, 3]}
    assert combined.to_dict("list") == expected


def test_percent_interval_is_clipped_to_0_and_100():
    table = pd.DataFrame({"group": list("aaabbb"), "percent": [70, 80, 90, 0, 0, 30]})
    summary = stats.summarize(table, "percent", by=["group"])
    bounds = summary[["low", "high"]].to_numpy().ravel()
    assert bounds == pytest.approx([80 - 24.84, 100, 0, 10 + 43.03], abs=0.01)
    error_bars = stats.compute_error_bars(summary).ravel()
    assert error_bars == pytest.approx([24.84, 10, 20, 43.03], abs=0.01)


def test_format_text_omits_undefined_bounds():
    assert stats.compute_mean_interval([1, 2, 3]).format_text(1) == "2.0 [-0.5, 4.5]"
    assert stats.compute_mean_interval([1]).format_text(1) == "1.0"
    assert stats.compute_mean_interval([]).format_text(1) == "n/a"
