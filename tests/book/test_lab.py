"""The notebooks that `make lab` writes, checked as files and in a JupyterLab server."""

import json
import re
import sys
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from tests.processes import start_process, wait_until
from tools import lab
from wordcues.chapters import catalog
from wordcues.runner import jobs

UNRENDERED_MARKUP = r"\{(?:glue|cite|eq|term|code-block|glossary)\b\S*|«|»|\b\w+:,?\.\df\b"
SERVER_OPTIONS = [
    "--allow-root",
    "--no-browser",
    "--ip=127.0.0.1",
    "--expose-app-in-browser",
    # These three disable the server's network requests.
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]


@pytest.fixture(scope="module")
def lab_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lab")
    lab.write_notebooks(directory)
    return directory


def set_quick_preset(path, extra_parameters=""):
    """Select the quick preset in the notebook `path`, and append `extra_parameters` to its cell."""
    notebook = nbformat.read(path, as_version=4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    cell.source = cell.source.replace('preset = "full"', 'preset = "quick"') + extra_parameters
    nbformat.write(notebook, path)


def test_notebooks_have_no_myst_markup_or_broken_links(lab_directory):
    for path in lab_directory.rglob("*.ipynb"):
        notebook = nbformat.read(path, as_version=4)
        nbformat.validate(notebook)
        texts = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
        for cell in notebook.cells:
            texts += [output.data["text/markdown"] for output in cell.get("outputs", [])]
        prose = re.sub(r"```\w+\n.*?```", "", "\n".join(texts), flags=re.DOTALL)
        assert re.findall(UNRENDERED_MARKUP, prose) == [], path
        links = re.findall(r"\]\((?!\w+:|#)(.+?)\)", prose)
        assert [link for link in links if not (path.parent / link).is_file()] == [], path


def test_rewriting_preserves_edited_copies_and_source_notebooks(tmp_path):
    original_content = catalog.find_notebook("udla").read_bytes()
    lab.write_notebooks(tmp_path)
    (tmp_path / "udla.ipynb").write_text("edited")
    (tmp_path / "priming.ipynb").unlink()
    lab.write_notebooks(tmp_path)
    assert (tmp_path / "udla.ipynb").read_text() == "edited"
    assert (tmp_path / "priming.ipynb").exists()
    assert catalog.find_notebook("udla").read_bytes() == original_content


def test_copy_accepts_added_parameters_and_records_the_resolved_values(tmp_path):
    copy_path = tmp_path / "copy.ipynb"
    output_directory = tmp_path / "out"
    notebook = lab.create_portable_notebook(catalog.find_notebook("synthesizer"), lambda *_: None)
    nbformat.write(notebook, copy_path)
    set_quick_preset(copy_path, "\nburst = 1.0  # a field\nlabel = 'a'  # not a field")
    parameters = {"burst": "2", "label": "b", "configuration": "a_priori"}

    jobs.run_notebook(copy_path, parameters, output_directory)

    record = jobs.read_run_record(output_directory)
    assert record["settings"]["a_priori"]["burst"] == record["parameters"]["burst"] == 2
    assert record["parameters"]["label"] == "b"
    assert record["parameters"]["minutes"] == 3
    assert record["parameters"]["syllable_ms"] == 232
    html = (output_directory / "copy.html").read_text("utf-8")
    assert re.search(r"with probability 0\.\d\d;", html)
    assert "«" not in html
    assert re.search('id="methods">.*syllables of 232 ms', html)
    download_names = re.findall(r'<a download href="(.+?)"', html)
    assert len(download_names) == 8
    assert all((output_directory / name).is_file() for name in download_names)


def read_server_info(runtime_directory):
    """Return the server's info file in `runtime_directory`, or None until it is fully written."""
    for path in runtime_directory.glob("jpserver-*.json"):
        text = path.read_text()
        if text.endswith("}"):
            return json.loads(text)
    return None


@pytest.fixture(scope="module")
def server_info(lab_directory, tmp_path_factory):
    runtime_directory = tmp_path_factory.mktemp("jupyter")
    command = [sys.executable, "-m", "jupyterlab", *SERVER_OPTIONS, str(lab_directory)]
    with pytest.MonkeyPatch.context() as patch:
        for name in ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"):
            patch.setenv(name, str(runtime_directory))
        with start_process(*command) as process:
            yield wait_until(lambda: read_server_info(runtime_directory))
            process.terminate()
            process.wait(timeout=30)


@pytest.mark.parametrize("name", ["priming", "real_voices"])
def test_run_all_renders_prose_and_outputs_in_jupyterlab(browser, lab_directory, server_info, name):
    set_quick_preset(lab_directory / f"{name}.ipynb")
    server_url = server_info["url"]
    # JupyterLab renders only the cells inside the viewport.
    page = browser.new_page(viewport={"width": 1200, "height": 20_000})
    page.route(lambda url: not url.startswith(server_url), lambda route: route.abort())
    page.goto(f"{server_url}lab/workspaces/{name}/tree/{name}.ipynb?token={server_info['token']}")
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
        " === 'idle'",
        timeout=120_000,
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")

    notebook = page.locator(".jp-Notebook")
    prose = " ".join(notebook.locator(".jp-RenderedMarkdown").all_inner_texts())
    assert re.findall(UNRENDERED_MARKUP + "|…", prose) == []
    assert re.search(r"\d\.\d\d greater|by -?\d+ points", prose)
    assert "Quick preset" in notebook.inner_text()
    errors = notebook.locator("[data-mime-type='application/vnd.jupyter.stderr'], mjx-merror")
    assert errors.count() == 0
    assert "No renderer" not in notebook.inner_text()
    page.screenshot(
        path=Path(lab.ROOT, "_build", f"lab-{name}.png"),
        clip={"x": 0, "y": 0, "width": 1200, "height": 3600},
    )
    notebook.locator("a[href*='manual/verdicts']").first.click()
    expect(page.get_by_role("heading", name="What was known when")).to_be_visible(timeout=60_000)
    page.close()
