"""Static checks of the chapters' source. `make book` executes the chapters."""

import ast
import re

import nbformat
import papermill
import pytest

from tools import book
from wordcues import settings
from wordcues.chapters import catalog
from wordcues.errors import InputError
from wordcues.verdicts import claims

NOTEBOOKS = catalog.list_chapters()
TUTORIAL_CHAPTERS = [name for part in book.read_parts()[:3] for name in part]  # Parts I to III
parametrize_chapters = pytest.mark.parametrize("name", NOTEBOOKS)


def read_notebook(name):
    return nbformat.read(NOTEBOOKS[name], as_version=4)


def read_code_cells(name):
    return [cell for cell in read_notebook(name).cells if cell.cell_type == "code"]


def get_tags(cell):
    return set(cell.metadata.get("tags", []))


def read_unfolded_cells(name):
    return [cell for cell in read_code_cells(name) if not get_tags(cell)]


def read_prose(name):
    cells = read_notebook(name).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def count_nonblank_lines(cells):
    return sum(1 for cell in cells for line in cell.source.splitlines() if line.strip())


def test_table_of_contents_settings_and_notebooks_list_the_same_chapters():
    listed_chapters = {"scorecard", *(name for part in book.read_parts() for name in part)}
    assert listed_chapters == set(NOTEBOOKS) == set(settings.CHAPTERS)


@parametrize_chapters
def test_notebook_is_valid_and_has_no_stored_outputs(name):
    nbformat.validate(read_notebook(name))
    assert not any(cell.outputs or cell.execution_count for cell in read_code_cells(name))


@parametrize_chapters
def test_notebook_starts_with_title_parameters_and_begin(name):
    cells = read_code_cells(name)
    assert catalog.read_title(NOTEBOOKS[name])
    assert [cell for cell in cells if "parameters" in get_tags(cell)] == [cells[0]]
    assert f'begin("{name}", globals())' in cells[1].source
    # A second = on a line hides the parameter from `papermill --help-notebook`.
    assert [line for line in cells[0].source.splitlines() if line.count("=") > 1] == []


@parametrize_chapters
def test_every_parameter_is_a_described_field_with_a_valid_default(name):
    parameters = catalog.read_parameters(NOTEBOOKS[name])
    config_classes = settings.CHAPTERS[name].config_classes
    field_names = {field for config_class in config_classes for field in config_class.model_fields}
    required = {"seed", "preset", "workers", "out_dir", *settings.FILE_PARAMETERS.get(name, ())}
    assert required <= set(parameters) <= field_names
    assert [key for key, parameter in parameters.items() if not parameter.description] == []

    defaults = catalog.read_defaults(NOTEBOOKS[name])
    expected = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in defaults.items()
        if value is not None
    }
    assert catalog.validate_parameters(name, defaults) == expected


@parametrize_chapters
def test_prose_uses_only_the_myst_syntax_that_the_export_supports(name):
    prose = read_prose(name)
    roles = set(re.findall(r"\{([\w:-]+)\}`", prose))
    assert roles <= {"glue:text", "eq", "cite:p", "cite:t"}
    assert not re.search(r"^(```|:::)\{", prose, re.MULTILINE)


@parametrize_chapters
def test_unfolded_cells_have_at_most_16_lines_of_79_characters(name):
    sources = [cell.source.splitlines() for cell in read_unfolded_cells(name)]
    assert [line for lines in sources for line in lines if len(line) > 79] == []
    assert [lines[0] for lines in sources if len(lines) > 16] == []


@pytest.mark.parametrize("name", TUTORIAL_CHAPTERS)
def test_tutorial_chapter_states_its_run_time(name):
    assert re.search(r"\*Runs in about [^*A-Z]+ on two cores[^*]*\.\*", read_prose(name))


@pytest.mark.parametrize("name", TUTORIAL_CHAPTERS)
def test_tutorial_chapter_has_exercises_with_folded_solutions(name):
    exercise_section = read_prose(name).partition("## Exercises")[2]
    exercises = re.findall(r"^\*\*\d\.", exercise_section, re.MULTILINE)
    solutions = [
        cell for cell in read_code_cells(name) if {"solution", "hide-cell"} <= get_tags(cell)
    ]
    assert 2 <= len(exercises) <= min(3, len(solutions))


def test_all_77_claims_have_a_chapter_and_a_recorded_verdict():
    table = claims.read_claims()
    group_sizes = {"G": 12, "T": 24, "D": 27, "F": 12, "H": 2}
    expected_ids = [
        f"{letter}{number:02}"
        for letter, size in group_sizes.items()
        for number in range(1, size + 1)
    ]
    assert sorted(table["id"]) == sorted(expected_ids)
    assert set(table["chapter"]) <= set(NOTEBOOKS)
    assert set(table["recorded"].str.split("|").explode()) <= set(claims.VERDICTS)


@parametrize_chapters
def test_defaults_round_trip_through_strings(name):
    defaults = catalog.read_defaults(NOTEBOOKS[name])
    strings = {key: str(value) for key, value in defaults.items()}
    assert catalog.validate_parameters(name, strings) == catalog.validate_parameters(name, defaults)


@parametrize_chapters
def test_every_count_has_an_upper_bound(name):
    seeds = {"seed", "vocabulary", "feature_table"}
    paths = {"out_dir", "results_dir", "learners", *settings.FILE_PARAMETERS.get(name, ())}
    for key in set(catalog.read_parameters(NOTEBOOKS[name])) - seeds - paths:
        with pytest.raises(InputError, match=key):
            catalog.validate_parameters(name, {key: 10**9})


def test_more_than_a_quarter_of_the_tutorial_code_is_unfolded():
    unfolded_cells = [cell for name in TUTORIAL_CHAPTERS for cell in read_unfolded_cells(name)]
    all_cells = [cell for name in TUTORIAL_CHAPTERS for cell in read_code_cells(name)]
    assert count_nonblank_lines(unfolded_cells) / count_nonblank_lines(all_cells) > 0.25


@parametrize_chapters
def test_unfolded_cells_do_not_use_the_chapter_object(name):
    sources = [cell.source for cell in read_unfolded_cells(name)]
    assert [source for source in sources if re.search(r"\bchapter\.", source)] == []


@parametrize_chapters
def test_figures_pass_data_and_solutions_call_answer(name):
    for cell in read_code_cells(name):
        for node in ast.walk(ast.parse(cell.source)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "chapter.show":
                assert "data" in [keyword.arg for keyword in node.keywords], ast.unparse(node)
        if "solution" in get_tags(cell):
            assert "chapter.answer(" in cell.source


@parametrize_chapters
def test_values_are_glued_before_the_prose_references_them(name):
    # JupyterLab renders the prose as the cells run.
    preceding_code = ""
    for cell in read_notebook(name).cells:
        if cell.cell_type == "code":
            preceding_code += cell.source
        for key in re.findall(r"\{glue:text\}`(\w+)", cell.source):
            assert re.search(rf"\b{key}=", preceding_code), key


def test_every_prediction_has_a_chapter_and_a_recorded_outcome():
    table = claims.read_claims(predictions=True)
    assert table["id"].is_unique
    assert set(table["chapter"]) <= set(NOTEBOOKS)
    assert set(table["recorded"].str.split("|").explode()) <= {"holds", "fails", "undecided"}


def test_only_the_known_unstable_claims_are_borderline():
    table = claims.read_claims()
    is_borderline = table["recorded"].str.contains("|", regex=False)
    assert set(table["id"][is_borderline]) == {"G12", "D03", "F03"}


@parametrize_chapters
def test_papermill_reads_the_description_of_every_parameter(name):
    inspected = papermill.inspect_notebook(str(NOTEBOOKS[name]))
    parameters = catalog.read_parameters(NOTEBOOKS[name])
    expected = {key: parameter.description for key, parameter in parameters.items()}
    assert {key: details["help"] for key, details in inspected.items()} == expected
    assert all(expected.values())
