"""The chapters' catalog and run-time interface, and the output format that the runner reads."""

import ast
from contextlib import suppress

GLUE_MIME_PREFIX = "application/papermill.record/"  # MyST-NB's prefix for a hidden output
NOTE_KEY = "wordcues_note"  # metadata of an output that reports an InputWarning
RESOLVED_KEY = "wordcues_resolved"  # metadata of an output that holds values for run.json
FIGURE_DIRECTORY = "figures"  # the subdirectory with each figure's SVG file and data
CHAPTER_MANIFEST_PREFIX = ".wordcues-outputs-"  # of the list of files that a chapter has written


def format_glued_value(value_repr: str, format_spec: str) -> str:
    """Return the value that `value_repr` represents, in `format_spec` if that suits its type."""
    value = value_repr
    with suppress(ValueError, SyntaxError):
        value = ast.literal_eval(value_repr)
        return format(int(value) if format_spec.endswith("d") else value, format_spec)
    return str(value)
