import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

from wordcues import settings
from wordcues.chapters import catalog, format_glued_value, page, widgets
from wordcues.core.config import Config, chosen, stated
from wordcues.errors import InputError
from wordcues.files.output_directory import commit_outputs


class ToyConfig(Config):
    x: float = stated(1.0, "")
    lags: tuple[int, ...] = chosen((1, 2), "")
    enabled: bool = chosen(True, "")


DEFAULTS = {"x": 1.0, "lags": None, "enabled": True, "preset": "full", "workers": None}


@pytest.fixture
def toy_chapter(monkeypatch, tmp_path):
    """A chapter named ``toy`` in the catalog, with `DEFAULTS` as its parameters cell."""
    parameters = {name: catalog.Parameter(value, "") for name, value in DEFAULTS.items()}
    monkeypatch.setattr(catalog, "find_notebook", lambda name: name)
    monkeypatch.setattr(catalog, "read_parameters", lambda _: parameters)
    monkeypatch.setitem(settings.CHAPTERS, "toy", settings.ChapterSettings(ToyConfig, x=0.5))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def displayed_objects(monkeypatch):
    """The objects that `page` passes to IPython's ``display``."""
    objects = []
    monkeypatch.setattr(page, "display", lambda data, **_: objects.append(data))
    return objects


def begin_chapter(**parameters):
    """Call `page.begin` with the namespace that papermill creates by injecting `parameters`."""
    assignments = "".join(f"{name} = {value!r}\n" for name, value in parameters.items())
    namespace = {**DEFAULTS, **parameters, "In": [f"# Parameters\n{assignments}"]}
    return page.begin("toy", namespace)


def test_string_parameters_are_converted_to_field_types(toy_chapter):
    chapter = begin_chapter(x="1e-3", lags="[1,2,3]", enabled="false")
    assert dict(chapter.config(ToyConfig())) == {"x": 0.001, "lags": (1, 2, 3), "enabled": False}
    with pytest.raises(InputError, match="x = True"):
        begin_chapter(x=True)  # YAML parses "on" as True


@pytest.mark.parametrize("path", ["1e3", "2027_01", "a,b", "'q'", "[1]", "/scratch/run-4in/out"])
def test_path_parameter_is_not_parsed_as_a_literal(path, recwarn):
    parameters = {"language": path, "out_dir": path}
    assert catalog.validate_parameters("your_language", parameters) == parameters
    assert not [warning for warning in recwarn if warning.category is SyntaxWarning]


def test_explicit_value_overrides_the_quick_preset_even_if_it_equals_the_default(toy_chapter):
    assert begin_chapter(preset="quick").config(ToyConfig()).x == 0.5
    assert begin_chapter(preset="quick", x=1).config(ToyConfig()).x == 1


def test_plain_papermill_overwrites_its_own_results_but_not_those_of_the_command(toy_chapter):
    for value in (1, 2):
        begin_chapter().save(summary=pd.DataFrame({"x": [value]}))
    table_path = Path("results", "toy", "summary.csv")
    assert table_path.read_text() == "x\n2\n"
    table_path.unlink()
    commit_outputs({table_path.name: b"command output"}, table_path.parent)
    with pytest.raises(InputError, match="holds results of the wordcues command"):
        begin_chapter()


def test_configs_returns_the_selected_configurations_with_changes_applied(toy_chapter):
    configurations = {"a_priori": ToyConfig(), "calibrated": ToyConfig(lags=[3])}
    chapter = begin_chapter(x=2)
    selected = replace(chapter, configuration="both").configs(configurations)
    assert list(selected) == list(configurations)
    selected = replace(chapter, configuration="calibrated").configs(configurations, enabled=False)
    assert selected == {"calibrated": ToyConfig(x=2, lags=[3], enabled=False)}


def test_table_formats_small_p_values_and_negative_zero():
    table = pd.DataFrame({"p": [1e-9, 0.0432, None], "effect": [-0.001, 0.5, 1.0]})
    cells = re.findall("<td>(.*?)</td>", widgets.render_table(table, digits=1).data)
    assert cells == ["&lt;0.001", "0.0", "0.043", "0.5", "", "1.0"]


def test_check_raises_only_at_default_parameters(toy_chapter):
    for parameters in [{"x": 2}, {"lags": [3]}, {"preset": "quick"}]:
        begin_chapter(**parameters).check(False, "it rises")
    with pytest.raises(AssertionError, match="it rises"):
        begin_chapter(workers=1, x=1).check(False, "it rises")


def test_glued_nan_is_formatted_as_not_available(toy_chapter, displayed_objects):
    begin_chapter().glue(low=float("nan"), high=2.5)
    value_reprs = [text for bundle in displayed_objects for text in bundle.values() if text]
    assert [format_glued_value(text, ".1f") for text in value_reprs] == ["n/a", "2.5"]


@pytest.mark.parametrize(
    ("parameters", "expected_caption"), [({}, "It rises. Means."), ({"x": 2}, "Means.")]
)
def test_show_numbers_and_saves_figures_and_states_the_finding_only_at_defaults(
    toy_chapter, displayed_objects, parameters, expected_caption
):
    chapter = begin_chapter(**parameters)
    data = pd.DataFrame({"x": [1]})
    for name in ("one", "two"):
        chapter.show(Figure(), name, alt="", finding="It rises.", caption="Means.", data=data)
    assert f"<b>Figure 2.</b></a> {expected_caption} <a download" in displayed_objects[-1].data
    assert Path("results/toy/figures/toy-two.csv").read_text() == "x\n1\n"
    assert Path("results/toy/figures/toy-two.svg").read_text().startswith("<?xml")


def test_rerun_removes_only_the_unedited_outputs_of_the_previous_run(toy_chapter):
    table = pd.DataFrame({"x": [1]})
    first_run = begin_chapter()
    first_run.save(shared=table, stale=table, edited=table)
    (first_run.out_dir / "edited.csv").write_text("edited")
    (first_run.out_dir / "untracked.csv").write_text("user data")
    second_run = begin_chapter()
    assert (first_run.out_dir / "stale.csv").exists()  # until the first new output
    second_run.save(shared=table, new=table)
    stems = {path.stem for path in second_run.out_dir.glob("*.csv")}
    assert stems == {"shared", "new", "edited", "untracked"}
