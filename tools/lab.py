"""``make lab``: write copies of the chapters that any Jupyter renders, and start JupyterLab.

The chapters are written in MyST, which only the book renders. A copy has plain citations, equation
numbers and links. A paragraph that contains a result is displayed by a collapsed code cell, so that
each run updates it. Editing a copy never changes the chapters that the command runs.
"""

import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tools import pages
from wordcues.chapters import catalog
from wordcues.files.output_directory import add_outputs, find_intact_files
from wordcues.runner.export import format_citation

ROOT = Path(__file__).parents[1]
_SITE_ONLY_PAGES = ("index", "take_part", "api")
_HIDDEN_SOURCE_TAGS = {"hide-input", "remove-input", "hide-cell"}
_EQUATION_LABEL = re.compile(r"\$\$ *\((\S+)\)")
_PAGE_LINK = re.compile(
    r"\[(?P<text>[^\]]+)\]\((?!\w+:)(?:\.\./\w+/)?(?P<page>\w+)\.(?P<suffix>md|ipynb)(#[\w-]+)?\)"
)
#: Takes a page's name and whether it is in the manual. Returns its URL, or None to drop the link.
LinkResolver = Callable[[str, bool], str | None]


def convert_myst(text: str, equation_labels: list[str], resolve_link: LinkResolver) -> str:
    """Return the MyST `text` as plain Markdown, with ``«name:format»`` for each glued value.

    An equation's number is its position in `equation_labels`. `resolve_link` gives each page's URL.
    """

    def get_equation_number(match: re.Match[str]) -> int:
        return equation_labels.index(match[1]) + 1

    def replace_link(match: re.Match[str]) -> str:
        url = resolve_link(match["page"], match["suffix"] == "md")
        return f"[{match['text']}]({url})" if url else match["text"]

    text = re.sub(r"\{(cite:[tp])\}`(.+?)`", lambda match: format_citation(*match.groups()), text)
    text = re.sub(r"\{eq\}`(.+?)`", lambda match: f"({get_equation_number(match)})", text)
    text = _EQUATION_LABEL.sub(lambda match: f"\\tag{{{get_equation_number(match)}}}\n$$", text)
    text = re.sub(r"\{glue:text\}`(.+?)`", r"«\1»", text)
    return _PAGE_LINK.sub(replace_link, text)


def create_portable_notebook(path: Path, resolve_link: LinkResolver) -> NotebookNode:
    """Return a copy of the chapter at `path` that needs no Jupyter extension."""
    notebook = nbformat.read(path, as_version=4)
    equation_labels = _EQUATION_LABEL.findall("\n".join(cell.source for cell in notebook.cells))
    cells = []
    for cell in notebook.cells:
        if cell.cell_type == "code":
            tags = set(cell.metadata.get("tags", []))
            cell.metadata["jupyter"] = {
                "source_hidden": bool(tags & _HIDDEN_SOURCE_TAGS) and "parameters" not in tags,
                "outputs_hidden": "solution" in tags,
            }
            cells.append(cell)
        else:
            markdown = convert_myst(cell.source, equation_labels, resolve_link)
            # Headings stay in Markdown cells, where the table of contents finds them.
            for index, section in enumerate(re.split(r"\n+(?=## )", markdown)):
                cells += _create_prose_cells(section, f"{cell.id}-{index}")
    notebook.cells = cells
    notebook.nbformat_minor = 5
    return notebook


def _create_prose_cells(text: str, cell_id: str) -> list[NotebookNode]:
    """Split `text` into a Markdown cell and, from its first paragraph with a value, a code cell."""
    split_index = len(text)
    if "«" in text:
        split_index = max(text.rfind("\n\n", 0, text.index("«")), 0)
    cells = []
    if static_text := text[:split_index].strip():
        cells.append(new_markdown_cell(static_text, id=cell_id))
    if template := text[split_index:].strip():
        placeholder = new_output("display_data", {"text/markdown": re.sub("«.*?»", "…", template)})
        code_cell = new_code_cell(
            f'chapter.prose(  # the text below\nr"""{template} """)',
            id=f"{cell_id}-filled",
            metadata={"tags": ["prose"], "jupyter": {"source_hidden": True}},
            outputs=[placeholder],
        )
        cells.append(code_cell)
    return cells


def _convert_manual_page(path: Path, replacements: dict[str, str]) -> NotebookNode:
    """Return the page at `path` as a notebook, with `replacements` for its placeholder lines."""
    text = pages.replace_placeholders(path.read_text("utf-8"), replacements)
    text = re.sub(r"```\{glossary\}\n(.*?)```", _format_glossary, text, flags=re.DOTALL)
    text = re.sub(r"```\{code-block\} (\w+)\n:caption: (.*)\n", r"`\2`\n\n```\1", text)
    citations = format_citation("cite:t", "rasanen2012,davis2000")
    text = re.sub(r"```\{bibliography\}.*?```", citations, text, flags=re.DOTALL)
    text = convert_myst(text, [], partial(_resolve_local_link, prefix="../"))
    return new_notebook(cells=[new_markdown_cell(text, id="page")])


def _format_glossary(match: re.Match[str]) -> str:
    return re.sub(r"^(\S.*)", r"**\1.**", match[1], flags=re.MULTILINE)


def _resolve_local_link(name: str, is_manual: bool, prefix: str = "") -> str | None:
    if name in _SITE_ONLY_PAGES:
        return None
    subdirectory = "manual/" if is_manual else ""
    return f"{prefix}{subdirectory}{name}.ipynb"


def write_notebooks(directory: Path) -> None:
    """Write a copy of each chapter and manual page to `directory`, except over an edited copy."""
    replacements = pages.generate_replacements(ROOT / "_build" / "results")
    notebooks = {
        path.name: create_portable_notebook(path, _resolve_local_link)
        for path in catalog.list_chapters().values()
    }
    for path in (ROOT / "book").glob("*.md"):
        if path.stem not in _SITE_ONLY_PAGES:
            notebooks[f"manual/{path.stem}.ipynb"] = _convert_manual_page(path, replacements)
    (directory / "manual").mkdir(parents=True, exist_ok=True)
    intact_names = find_intact_files(directory, notebooks)
    files = {
        name: nbformat.writes(notebook).encode()
        for name, notebook in notebooks.items()
        if name in intact_names or not (directory / name).exists()
    }
    add_outputs(files, directory)
    if edited_names := sorted(notebooks.keys() - files.keys()):
        print(f"Your own versions stay: {', '.join(edited_names)}. Delete one to get it afresh.")


def main() -> None:
    """Write the copies to ``lab``, and replace this process with JupyterLab."""
    write_notebooks(Path("lab"))
    command = [sys.executable, "-m", "jupyterlab", "--allow-root", *sys.argv[1:], "lab"]
    sys.stdout.flush()
    os.execv(sys.executable, command)


if __name__ == "__main__":
    main()
