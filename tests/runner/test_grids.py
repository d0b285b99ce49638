from pathlib import Path

import pytest

from wordcues.chapters import catalog
from wordcues.errors import InputError
from wordcues.runner import sweep


def expand_flags(notebook, *flags, **fixed_parameters):
    """Return the grid points for the ``--grid`` arguments `flags`."""
    return sweep.expand_grid(notebook, sweep.read_grid(notebook, flags, fixed_parameters))


def test_flags_and_toml_expand_to_equal_points(toy_notebook):
    Path("g.toml").write_text(
        "\ufeff[grid]\nlags = [[1, 2], [3]]\nenabled = [false]\n[parameters]\nx = 1e-3\n"
    )
    points = expand_flags(toy_notebook, "lags=[1,2], [3]", "enabled=false", x="1e-3")
    assert points == expand_flags(toy_notebook, "g.toml")
    names = [point.name for point in points]
    assert names == ["lags=[1,2] enabled=False", "lags=[3] enabled=False"]
    assert points[1].job.parameters == {"lags": [3], "enabled": False, "x": 0.001}


def test_equal_values_are_deduplicated():
    assert len(expand_flags(catalog.find_notebook("scorecard"), "seed=1,1.0,2")) == 2


def test_subdirectory_names_are_sanitized_and_unique(toy_notebook):
    points = expand_flags(toy_notebook, f"word=../a,..?a,{'b' * 300}")
    subdirectories = {point.subdirectory for point in points}
    assert len(subdirectories) == 3
    assert all("/" not in name and len(name) < 100 for name in subdirectories)


def test_every_validation_error_is_listed_once(toy_notebook):
    with pytest.raises(InputError) as error_info:
        expand_flags(toy_notebook, "x=1,one,two", "lagz=[1],[2]")
    assert str(error_info.value).splitlines() == [
        "unknown parameter 'lagz': did you mean 'lags'?",
        "x = 'one': Input should be a number",
        "x = 'two': Input should be a number",
    ]


@pytest.mark.parametrize(
    ("toml_text", "message"),
    [
        ("x = [1, 2]", r"under \[grid\]"),
        ("[grid]\nx = 1", "give a list of values for x"),
        ("[grid]\nx = [1", "g.toml: Unclosed array"),
        (f"[grid]\nx = {list(range(101))}\nseed = {list(range(100))}", "10,100 runs"),
    ],
    ids=["missing section", "scalar value", "syntax error", "too many runs"],
)
def test_invalid_grid_file_is_rejected(toy_notebook, toml_text, message):
    Path("g.toml").write_text(toml_text)
    with pytest.raises(InputError, match=message):
        expand_flags(toy_notebook, "g.toml")


def test_paths_are_relative_to_the_grid_file_or_cwd_and_must_exist(toy_notebook):
    notebook = catalog.find_notebook("your_language")
    Path("study").mkdir()
    Path("study/a.csv").touch()
    Path("study/g.toml").write_text('[grid]\nlanguage = ["a.csv"]')
    assert expand_flags(notebook, "study/g.toml") == expand_flags(notebook, "language=study/a.csv")
    with pytest.raises(InputError, match="language = 'a.csv': no such file"):
        expand_flags(notebook, "language=study/a.csv,a.csv")


def test_grid_file_may_have_utf16_crlf_and_an_uppercase_suffix(toy_notebook):
    Path("G.TOML").write_bytes("[grid]\r\nx = [1, 2]\r\n".encode("utf-16"))
    assert expand_flags(toy_notebook, "G.TOML") == expand_flags(toy_notebook, "x=1,2")
