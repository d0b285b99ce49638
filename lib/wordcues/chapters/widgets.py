"""HTML fragments for a chapter's page. All text arguments are escaped."""

import base64
import html
import io
import json
from collections.abc import Mapping

import numpy as np
import pandas as pd
import soundfile
from IPython.display import HTML

from wordcues.plots import COLOURS
from wordcues.synthesis.phones import SAMPLE_RATE

_NO_MATH = "tex2jax_ignore mathjax_ignore"  # CSS classes that stop MathJax from parsing $...$


def render_notice(text: str) -> HTML:
    """Return `text` in a box."""
    return HTML(f'<p class="wordcues-notice {_NO_MATH}"><strong>{html.escape(text)}</strong></p>')


def render_fine_print(text: str) -> HTML:
    """Return `text` in small type, as for a licence notice."""
    return HTML(f'<p class="{_NO_MATH}"><small>{html.escape(text)}</small></p>')


def render_answer(text: str) -> HTML:
    """Return `text` as the answer to an exercise."""
    return HTML(f'<p class="wordcues-answer {_NO_MATH}"><b>Answer.</b> {html.escape(text)}</p>')


def render_anchor(name: str) -> HTML:
    """Return a link target with the id `name`."""
    return HTML(f'<span class="wordcues-anchor" id="{html.escape(name)}"></span>')


def render_caption(text: str, *, number: int, name: str, urls: Mapping[str, str]) -> HTML:
    """Return the caption `text` of figure `name`, with its `number` and its download `urls`."""
    prefix = f'<a href="#figure-{html.escape(name)}"><b>Figure {number}.</b></a> '
    links = "".join(f' <a download href="{html.escape(urls[key])}">{key}</a>' for key in urls)
    return HTML(f'<p class="wordcues-caption {_NO_MATH}">{prefix}{html.escape(text)}{links}</p>')


def render_interactive_plot(table: pd.DataFrame, **layout: object) -> HTML:
    """Return the element from which the book's ``knobs.js`` plots `table` with `layout`."""
    data = json.loads(table.round(3).to_json(orient="split", index=False))
    attribute = html.escape(json.dumps(data | layout))
    return HTML(f'<div class="wordcues-knobs" data-knobs="{attribute}"></div>')


def render_player(sound: np.ndarray, label: str) -> HTML:
    """Return an audio player with `label` for `sound`, scaled to a peak of 0.8."""
    flac = io.BytesIO()
    soundfile.write(flac, sound * (0.8 / (np.abs(sound).max() or 1)), SAMPLE_RATE, format="FLAC")
    url = "data:audio/flac;base64," + base64.b64encode(flac.getvalue()).decode()
    audio = f'<audio controls aria-label="{html.escape(label)}" src="{url}"></audio>'
    caption = f"<div>{html.escape(label)}</div>"
    return HTML(f'<div class="wordcues-player {_NO_MATH}">{caption}{audio}</div>')


def render_table(table: pd.DataFrame, *, digits: int) -> HTML:
    """Return `table` with `digits` decimals. A column named ``p`` is formatted as p values."""
    table = table.replace({"configuration": {"a_priori": "a priori"}})
    if "p" in table.select_dtypes(float):
        table["p"] = table["p"].map(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}", "ignore")
    float_format = f"{{:z.{digits}f}}".format
    with pd.option_context("display.max_colwidth", None):
        body = table.to_html(index=False, na_rep="", border=0, float_format=float_format)
    return HTML(f'<div class="wordcues-table {_NO_MATH}" style="overflow-x: auto">{body}</div>')


def render_verdicts(table: pd.DataFrame) -> HTML:
    """Return a card for each row of a `table` from `claims.format_verdicts`.

    A card links to its ``evidence``: on the same page, or on that of its ``chapter`` if it has one.
    """
    cards = "".join(map(_format_card, table.fillna("").to_dict("records")))
    return HTML(f'<div class="wordcues-claims {_NO_MATH}">{cards}</div>')


def _format_card(row: dict) -> str:
    cells = {column: html.escape(str(value)) for column, value in row.items()}
    columns = ("published", "ours", "test", "source")
    details = [f"<b>{name.capitalize()}</b> {cells[name]}" for name in columns if cells.get(name)]
    if cells.get("evidence"):
        page = f"{cells['chapter']}.html" if cells.get("chapter") else ""
        details.append(f'<a href="{page}#{cells["evidence"]}">Evidence</a>')
    colour = COLOURS.get(row["verdict"], "#DDDDDD")
    return (
        f'<div id="claim-{cells["id"]}" style="border-left: 0.4rem solid {colour}">'
        f"<div><strong>{cells['id']}</strong> {cells['claim']}</div>"
        f"<div><strong>{cells['verdict']}</strong> {cells.get('remark', '')}</div>"
        f"<small>{' · '.join(details)}</small></div>"
    )
