from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.builds import find_latest_build
from wordcues.chapters import catalog
from wordcues.files.results import join_tables, read_result_table
from wordcues.runner.sweep import plot_summary
from wordcues.stats import HEADLINE_COLUMNS

RESULTS_DIRECTORY = find_latest_build() / "results"


def remove_whitespace(text):
    return "".join(text.split())


def extract_series(figure):
    """Return the rows (x, mean, low, high) of each series in `figure`, by measure and label."""
    series = {}
    for ax in figure.axes:
        measure = ax.get_ylabel().replace("\n", " ")
        for container in ax.containers:
            data_line, _caps, (error_bars,) = container
            bounds = [
                segment[:, 1] if len(segment) else [np.nan, np.nan]
                for segment in error_bars.get_segments()
            ]
            label = "" if container.get_label().startswith("_") else container.get_label()
            rows = np.column_stack([data_line.get_xydata(), bounds])
            series[measure, remove_whitespace(label)] = rows
    return series


def extract_chance_levels(figure):
    """Return the y values of the dotted lines in `figure`, by measure."""
    levels = {}
    for ax in figure.axes:
        measure = ax.get_ylabel().replace("\n", " ")
        levels[measure] = [line.get_ydata()[0] for line in ax.lines if line.get_linestyle() == ":"]
    return levels


def test_summary_is_averaged_over_seeds_only(tmp_path):
    lines = [f"seed,gap_ms,size,{','.join(HEADLINE_COLUMNS)}"]
    for seed, gap_ms, size in product((0, 1), (50, 5), (1, 2)):
        mean = gap_ms + 2 * seed + 10 * size
        margin = 3 + seed
        lines.append(f"{seed},{gap_ms},{size},%,$x^$,{mean},{mean - margin},{mean + margin},50")
    path = tmp_path / "summary.csv"
    path.write_text("\n".join(lines))

    figure = plot_summary(path, ["seed", "gap_ms", "size"])

    series = extract_series(figure)
    assert list(series) == [("%", "$x^$;size=1"), ("%", "$x^$;size=2")]
    assert extract_chance_levels(figure) == {"%": [50]}
    expected = [[5, 26, 23.5, 28.5], [50, 71, 68.5, 73.5]]
    np.testing.assert_allclose(series["%", "$x^$;size=2"], expected, atol=0.2)


def test_paths_with_a_long_common_prefix_have_distinct_x_positions(tmp_path):
    rows = [f"{'long/' * 30}{name}.csv,m,,1,0,2," for name in "ab"]
    path = tmp_path / "summary.csv"
    path.write_text("\n".join([f"language,{','.join(HEADLINE_COLUMNS)}", *rows]))
    series = extract_series(plot_summary(path, ["language"]))
    assert series["m", ""][:, 0].tolist() == [0, 1]


def test_missing_summary_table_gives_an_empty_figure(tmp_path):
    figure = plot_summary(tmp_path / "summary.csv", ["x"])
    assert not figure.axes
    assert "Nothing to draw" in figure.get_suptitle()


@pytest.mark.parametrize("chapter", sorted(catalog.list_chapters().keys() - {"scorecard"}))
def test_figure_matches_the_summary_table(chapter, tmp_path):
    if not (RESULTS_DIRECTORY / chapter).exists():
        pytest.skip("requires the book's results: run `make book` first")
    summary_path = RESULTS_DIRECTORY / chapter / "summary.csv"
    joined_path = tmp_path / "summary.csv"
    join_tables([({"x": "1"}, summary_path), ({"x": "2"}, summary_path)], joined_path)

    figure = plot_summary(joined_path, ["x"])

    series = extract_series(figure)
    chance_levels = extract_chance_levels(figure)
    table = read_result_table(summary_path, dtype={"condition": str}).fillna({"condition": ""})
    assert len(series) == len(table) > 0
    for row in table.itertuples():
        plotted_rows = series[row.measure, remove_whitespace(row.condition)]
        np.testing.assert_allclose(plotted_rows[:, 1:], [[row.ours, row.low, row.high]] * 2)
        assert chance_levels[row.measure] == ([row.chance] if pd.notna(row.chance) else [])
