"""Stage the executed chapters and the manual in the repository's layout, and render them."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import yaml

from tools import lab, pages, take_part
from wordcues.chapters import FIGURE_DIRECTORY, catalog
from wordcues.core.hashing import hash_file
from wordcues.runner.export import get_collapsed_label, read_glued_values
from wordcues.runner.jobs import hash_library
from wordcues.stats import MISSING_TEXT

#: Matches a glue role with a format. ``prefix`` is the role up to the colon before the format.
_GLUE_ROLE = re.compile(
    r"(?P<prefix>\{glue:text\}`(?:[./\w]*/(?P<chapter>\w+)\.ipynb::)?(?P<name>\w+)):[^:`]*`"
)


def render_book(
    root: Path,
    build_directory: Path,
    html_directory: Path,
    chapters: list[str],
    preset: str,
    *,
    preview: bool,
) -> None:
    """Render the book with Jupyter Book, unless `html_directory` has the same sources.

    Args:
        root: The repository.
        build_directory: Contains the ``results``, and receives the staged ``source``.
        html_directory: Receives the site.
        chapters: The names of the chapters to include.
        preset: The preset under which they were executed.
        preview: Whether to allow warnings, and links to chapters that are not included.
    """
    source_directory = build_directory / "source"
    _stage_sources(root, build_directory / "results", chapters, preset, source_directory)
    if preview:
        _drop_absent_pages(source_directory)
    digest = _hash_sources(source_directory)
    digest_path = html_directory / ".sources"
    if digest_path.exists() and digest_path.read_text() == digest:
        return
    # Sphinx's state goes inside the staging directory, so that every build reports all warnings.
    executable = Path(sys.executable).with_name("jupyter-book")
    command = [str(executable), "build", str(source_directory), "-qn"]
    if not preview:
        command += ["-W", "--keep-going"]
    process = subprocess.run(command, stdout=subprocess.DEVNULL)
    sphinx_output = source_directory / "_build" / "html"
    if sphinx_output.exists():
        shutil.rmtree(html_directory, ignore_errors=True)
        shutil.move(sphinx_output, html_directory)
    if process.returncode:
        sys.exit("Jupyter Book failed; its warnings are above.")
    digest_path.write_text(digest)


def _hash_sources(source_directory: Path) -> str:
    """Return a digest of the files in `source_directory` and of the library."""
    paths = sorted(path for path in source_directory.rglob("*") if path.is_file())
    file_digests = [(str(path), hash_file(path)) for path in paths]
    return hashlib.sha256(repr((file_digests, hash_library())).encode()).hexdigest()


def _stage_sources(
    root: Path, results_directory: Path, chapters: list[str], preset: str, source_directory: Path
) -> None:
    shutil.rmtree(source_directory, ignore_errors=True)
    ignore_bytecode = shutil.ignore_patterns("__pycache__")
    for name in ("book", "tools"):
        shutil.copytree(root / name, source_directory / name, ignore=ignore_bytecode)
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(root / name, source_directory)
    (source_directory / "preset.txt").write_text(preset)
    (source_directory / "notebooks").mkdir()
    notebooks = {
        name: nbformat.read(results_directory / name / f"{name}.ipynb", as_version=4)
        for name in chapters
    }
    glued_values = {name: read_glued_values(notebook) for name, notebook in notebooks.items()}
    for name, notebook in notebooks.items():
        text = json.dumps(_prepare_notebook(notebook, name))
        text = replace_missing_value_formats(text, name, glued_values)
        (source_directory / "notebooks" / f"{name}.ipynb").write_text(text)
    _stage_downloads(results_directory, chapters, source_directory / "extra")
    replacements = pages.generate_replacements(results_directory)
    for path in (source_directory / "book").glob("*.md"):
        text = replace_missing_value_formats(path.read_text("utf-8"), path.stem, glued_values)
        path.write_text(pages.replace_placeholders(text, replacements), encoding="utf-8")


def _stage_downloads(results_directory: Path, chapters: list[str], extra_directory: Path) -> None:
    """Write the figure files and a portable notebook of each of `chapters` to `extra_directory`."""
    download_directory = extra_directory / "notebooks" / "downloads"
    download_directory.mkdir(parents=True)
    figure_directory = extra_directory / "notebooks" / FIGURE_DIRECTORY
    for name in chapters:
        chapter_figures = results_directory / name / FIGURE_DIRECTORY
        shutil.copytree(chapter_figures, figure_directory, dirs_exist_ok=True)
        path = catalog.find_notebook(name)
        notebook = lab.create_portable_notebook(path, _resolve_repository_link)
        nbformat.write(notebook, download_directory / f"{name}.ipynb")
    if "real_voices" in chapters:
        take_part.write_assets(extra_directory / "take-part", results_directory)


def _resolve_repository_link(name: str, is_manual: bool) -> str | None:
    repository_url = pages.get_repository_url()
    path = f"book/{name}.md" if is_manual else f"notebooks/{name}.ipynb"
    return f"{repository_url}/blob/main/{path}" if repository_url else None


def replace_missing_value_formats(
    text: str, page: str, glued_values: dict[str, dict[str, str]]
) -> str:
    """Give the format ``s`` to each glue role in `text` whose value is `MISSING_TEXT`.

    MyST-NB fails on that value under a numeric format. `glued_values` has each value's repr, by
    chapter and name. A role that names no chapter refers to `page`.
    """

    def replace_format(match: re.Match[str]) -> str:
        value = glued_values.get(match["chapter"] or page, {}).get(match["name"])
        return f"{match['prefix']}:s`" if value == repr(MISSING_TEXT) else match[0]

    return _GLUE_ROLE.sub(replace_format, text)


def _prepare_notebook(notebook: dict, name: str) -> dict:
    """Return `notebook` with a download link and toggle labels, and without papermill's cell."""
    link = f'<a download href="downloads/{name}.ipynb">Download this chapter as a notebook</a>'
    notice = f"\n\n<small>{link}, and [get the code](../book/running.md#install).</small>\n"
    title_cell = notebook["cells"][0]
    title_cell["source"] = title_cell["source"].replace("\n", notice, 1)
    cells = []
    for cell in notebook["cells"]:
        tags = cell["metadata"].get("tags", [])
        if "injected-parameters" not in tags:
            label = get_collapsed_label(tags)
            prompts = {"code_prompt_show": f"Show {label}", "code_prompt_hide": f"Hide {label}"}
            cells.append(cell | {"metadata": {"tags": tags, "mystnb": prompts}})
    return notebook | {"cells": cells}


def _drop_absent_pages(source_directory: Path) -> None:
    """Limit the table of contents to the pages in `source_directory`, and allow broken links."""
    toc_path = source_directory / "_toc.yml"
    toc = yaml.safe_load(toc_path.read_text())
    for part in toc["parts"]:
        part["chapters"] = [
            page for page in part["chapters"] if any(source_directory.glob(f"{page['file']}.*"))
        ]
    toc["parts"] = [part for part in toc["parts"] if part["chapters"]]
    toc_path.write_text(yaml.safe_dump(toc))
    config_path = source_directory / "_config.yml"
    config = yaml.safe_load(config_path.read_text())
    config["sphinx"]["config"]["suppress_warnings"] = ["myst.xref_missing"]
    config_path.write_text(yaml.safe_dump(config))
