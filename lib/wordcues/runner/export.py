"""Render an executed notebook as one self-contained HTML page, with a methods paragraph."""

import re
from collections.abc import Mapping
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.myst_role import myst_role_plugin
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from wordcues.chapters import GLUE_MIME_PREFIX, format_glued_value
from wordcues.chapters.catalog import NOTEBOOK_DIRECTORY

_CITATIONS = {"rasanen2012": ("Räsänen and Rasilo", 2012), "davis2000": ("Davis", 2000)}
_BOOK_DIRECTORY = NOTEBOOK_DIRECTORY.with_name("book")
# The methods paragraph uses a template only if a configuration has all of its fields.
_METHODS_TEMPLATES = {
    "speech": "Speech was synthesized at 16 kHz (voice: {voice}), with syllables of {syllable_ms} "
    "ms and a level pitch of {pitch_hz:g} Hz.",
    "stream": "The stream lasted up to {minutes:g} minutes, and any gaps of {gap_ms} ms were "
    "{gaps}.",
    "codes": "Sound became 12 MFCCs and log energy every 10 ms ({frames} frames, noise of SD "
    "{noise_floor:g}), quantized by k-means into {codebook_size} codes.",
    "lags": "Acoustic learners used the lags {lags} (in frames); UDLA had a window of {window_ms} "
    "ms, a step of {step_ms} ms and a threshold of {threshold:g}, and matched transitions "
    "{window_rule}, dividing by the window's {window_divisor}.",
    "test": "Each of {listeners} simulated listeners made {quartets} forced choices between each "
    "two types of probe, and a tie counted as a guess.",
    "networks": "{networks} networks had {hidden} hidden units, and a learning rate of "
    "{learning_rate:g}.",
    "training": "Each was trained on {sequences:,} sequences of {sequence_words} words.",
    "srn": "They were simple recurrent networks with initial weights within {weight_range:g} of "
    "zero, updated after every segment; the rate fell to zero over the last {cooling:.0%} of "
    "training.",
    "gru": "They were GRUs, trained through time by Adam on batches of {batch}, with a weight of "
    "{foresight:g} on their extra outputs.",
    "duration": "Syllables grew by {cue:.0%} as whole words and again in slow speech, with a log "
    "SD of {spread:g}.",
}


class _ChapterMarkdown(MarkdownIt):
    """Renders the subset of MyST in `notebook`, and collects the manual's pages that it links."""

    renderer: Any  # markdown-it's annotation omits `rules` and `renderToken`

    def __init__(self, notebook: NotebookNode) -> None:
        super().__init__("js-default")
        source = "\n".join(cell.source for cell in notebook.cells)
        self.equation_labels = re.findall(r"\$\$ *\((\S+)\)", source)
        self.glued_values = read_glued_values(notebook)
        self.linked_pages: set[str] = set()
        self.use(myst_role_plugin)
        self.use(dollarmath_plugin, renderer=_render_math, label_renderer=self._render_label)
        rules: dict = self.renderer.rules
        rules.update(myst_role=self._render_role, link_open=self._render_link)

    def _render_label(self, label: str) -> str:
        if label not in self.equation_labels:
            return ""
        return f'<span class="number">({self.equation_labels.index(label) + 1})</span>'

    def _render_role(self, tokens: list[Token], index: int, *_: object) -> str:
        role, text = tokens[index].meta["name"], tokens[index].content
        if role == "eq":
            return self._render_label(text)
        if role == "glue:text":
            name, _separator, format_spec = text.partition(":")
            text = format_glued_value(self.glued_values.get(name, "?"), format_spec)
        return escape(format_citation(role, text) if role.startswith("cite") else text)

    def _render_link(self, tokens: list[Token], index: int, options: Any, env: dict) -> str:
        """Point a link to the appended page of the manual. Other local links get no target."""
        target = str(tokens[index].attrs["href"])
        if "://" in target:
            return self.renderer.renderToken(tokens, index, options, env)
        name = Path(target.partition("#")[0]).stem
        if env.get("is_manual") or not (_BOOK_DIRECTORY / f"{name}.md").is_file():
            return "<a>"
        self.linked_pages.add(name)
        return f'<a href="#manual-{name}">'


def render_page(notebook: NotebookNode, title: str, methods: str = "") -> str:
    """Return the HTML of `notebook` under `title`, then its linked manual pages and `methods`."""
    markdown = _ChapterMarkdown(notebook)
    parts = [_render_cell(cell, markdown) for cell in notebook.cells]
    for name in sorted(markdown.linked_pages):
        text = (_BOOK_DIRECTORY / f"{name}.md").read_text(encoding="utf-8")
        heading, _, body = re.sub("<!--.*-->", "", text).partition("\n")
        summary = f"<summary>From the manual: {escape(heading.removeprefix('# '))}</summary>"
        body = markdown.render(body, {"is_manual": True})
        parts.append(f'<details>{summary}<div id="manual-{name}">{body}</div></details>')
    if methods:
        parts.append(f'<h2>Methods</h2><p id="methods">{escape(methods)}</p>')
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{Path(__file__).with_suffix('.css').read_text()}"
        f"{HtmlFormatter().get_style_defs('.highlight')}</style>\n{''.join(parts)}"
        f"<script>{(_BOOK_DIRECTORY / '_static/tables.js').read_text()}</script></html>\n"
    )


def read_glued_values(notebook: NotebookNode) -> dict[str, str]:
    """Return the ``repr`` of each value that the executed `notebook` glued, by name."""
    return {
        output.metadata.scrapbook.name: output.data[GLUE_MIME_PREFIX + "text/plain"]
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if GLUE_MIME_PREFIX + "text/plain" in output.get("data", {})
    }


def format_citation(role: str, keys: str) -> str:
    """Return the text of a ``cite:t`` or ``cite:p`` `role` with comma-separated `keys`."""
    sources = [_CITATIONS.get(key.strip(), (key, "n.d.")) for key in keys.split(",")]
    if role == "cite:t":
        return "; ".join(f"{authors} ({year})" for authors, year in sources)
    return "(" + "; ".join(f"{authors}, {year}" for authors, year in sources) + ")"


def get_collapsed_label(tags: list[str]) -> str:
    """Return the label of a collapsed cell that has `tags`."""
    labels = ("solution", "parameters", "setup", "table")
    return next((label for label in labels if label in tags), "code")


def _render_math(latex: str, options: dict[str, bool]) -> str:
    latex = latex.replace("{aligned}", "{align*}")
    try:
        return convert(latex, display="block" if options["display_mode"] else "inline")
    except Exception:  # the converter's errors have no common base, and must not fail the run
        return f"<code>{escape(latex)}</code>"


def _render_cell(cell: NotebookNode, markdown: MarkdownIt) -> str:
    if cell.cell_type != "code":
        return markdown.render(cell.source)
    tags = cell.metadata.get("tags", [])
    outputs = "".join(_render_output(output, markdown) for output in cell.outputs)
    if "remove-input" in tags or "prose" in tags:
        return outputs
    source = highlight(cell.source, PythonLexer(), HtmlFormatter())
    collapsed_source = f"<details><summary>Show {get_collapsed_label(tags)}</summary>{source}"
    if "hide-cell" in tags:
        return f"{collapsed_source}{outputs}</details>\n"
    if "hide-input" in tags:
        return f"{collapsed_source}</details>{outputs}\n"
    return f"{source}{outputs}\n"


def _render_output(output: NotebookNode, markdown: MarkdownIt) -> str:
    data = output.get("data", {})
    if "text/markdown" in data:
        return markdown.render(data["text/markdown"])
    if "text/html" in data:  # outside the book, each chapter's page has its own directory
        return re.sub(r'(?<= · <a href=")(\w+)\.html', r"../\1/\1.html", data["text/html"])
    for mime_type in ("image/png", "image/jpeg"):
        if mime_type in data:
            alt = escape(output.metadata.get(mime_type, {}).get("alt", ""))
            return f'<img alt="{alt}" src="data:{mime_type};base64,{data[mime_type]}">'
    text = output.get("text") or data.get("text/plain")
    return f"<pre>{escape(text)}</pre>" if text else ""


def format_methods(record: Mapping[str, Any]) -> str:
    """Return the methods paragraph of the run whose ``run.json`` contains `record`."""
    versions = record["versions"]
    packages = ", ".join(f"{name} {versions[name]}" for name in ("numpy", "scipy", "numba"))
    seed_clause = "" if record["seed"] is None else f", with seed {record['seed']}"
    sentences = [
        f"Results come from the notebook {record['chapter']} of wordcues {versions['wordcues']}, "
        f"under Python {versions['python']} ({packages}){seed_clause}."
    ]
    templates = dict(_METHODS_TEMPLATES)
    if learners := record["learners"]:
        descriptions = (_format_learner(label, learners[label]) for label in learners)
        sentences.append(f"The learners were {'; '.join(descriptions)}.")
        del templates["lags"]  # each learner lists its lags
        if all(learner["hears"] != "codes" for learner in learners.values()):
            del templates["codes"]
    if "familiarization" in record["parameters"]:  # the stream is a recording
        del templates["speech"], templates["stream"]
    elif "conjecture_minutes" in record["parameters"]:  # each finding has a different stream
        del templates["stream"]
    for configuration, settings in record["settings"].items():
        if len(record["settings"]) > 1:
            sentences.append(f"Configuration {configuration.replace('_', ' ')}:")
        fields = {name: value for name, value in settings.items() if value is not None}
        for template in templates.values():
            with suppress(KeyError):
                sentences.append(template.format_map(fields))
    sentences += record["methods"]
    if record["settings"]:
        sentences.append("Intervals are 95% t intervals over listeners or networks.")
        sentences.append("A section that varies a setting says so.")
    return " ".join([*sentences, "run.json lists every setting."])


def _format_learner(label: str, description: Mapping[str, Any]) -> str:
    parameters = "".join(f", {name} = {value}" for name, value in description["parameters"].items())
    return f"{label} (hears {description['hears']}{parameters})"
