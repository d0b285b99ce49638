import re

import pandas as pd
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from wordcues.chapters import GLUE_MIME_PREFIX, widgets
from wordcues.runner import export

SCRIPT_TAG = "<script>alert(1)</script>"


def render_body(prose, **glued_values):
    """Return the HTML of a notebook with `prose`, without the page's style sheet and script."""
    outputs = [
        new_output(
            "display_data",
            {GLUE_MIME_PREFIX + "text/plain": repr(value)},
            metadata={"scrapbook": {"name": name}},
        )
        for name, value in glued_values.items()
    ]
    notebook = new_notebook(cells=[new_markdown_cell(prose), new_code_cell("", outputs=outputs)])
    html = export.render_page(notebook, "title")
    return html.partition("</style>")[2].rpartition("<script>")[0]


def test_myst_roles_and_math_are_rendered():
    prose = (
        "{cite:t}`davis2000` found {glue:text}`x:.1f` in {glue:text}`n:,d`, or {glue:text}`m:.1f`,"
        " by {eq}`b` {cite:p}`rasanen2012`.\n\n$$x$$ (a)\n\n$$\ny^2\n$$ (b)"
    )
    html = render_body(prose, x=0.26, n=5000, m=float("nan"))
    expected = "Davis (2000) found 0.3 in 5,000, or nan, by (2) (Räsänen and Rasilo, 2012)."
    assert expected in re.sub("<.*?>", "", html)
    assert "<msup><mi>y</mi><mn>2</mn></msup>" in html


def test_user_text_is_html_escaped():
    table = pd.DataFrame([{"id": "G01", "claim": SCRIPT_TAG, "ours": SCRIPT_TAG, "verdict": ""}])
    fragments = [
        render_body("{glue:text}`word:s`", word=SCRIPT_TAG),
        widgets.render_table(table, digits=1).data,
        widgets.render_verdicts(table).data,
        widgets.render_caption(SCRIPT_TAG, number=1, name="name", urls={}).data,
    ]
    for html in fragments:
        assert "&lt;script&gt;" in html
        assert "<script>" not in html


def test_manual_link_targets_the_appended_page():
    html = render_body("[the rules](../book/verdicts.md#the-tests) and [a chapter](udla.ipynb)")
    assert '<a href="#manual-verdicts">the rules</a> and <a>a chapter</a>' in html
    assert re.search('id="manual-verdicts">.*What was known when', html, re.DOTALL)


def test_methods_omit_a_setting_whose_value_is_none():
    settings = {
        "networks": 3,
        "hidden": 8,
        "learning_rate": 0.1,
        "sequence_words": [2],
        "sequences": None,
    }
    record = {
        "chapter": "x",
        "versions": dict.fromkeys(["wordcues", "python", "numpy", "scipy", "numba"], "1"),
        "seed": 0,
        "parameters": {},
        "learners": {},
        "methods": [],
        "settings": {"gru": settings},
    }
    methods = export.format_methods(record)
    assert "3 networks had 8 hidden units" in methods
    assert "sequences" not in methods
