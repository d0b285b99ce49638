"""Find the chapters, and read and validate their parameters. Quick to import."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from wordcues.core.storage import PACKAGE_DIRECTORY
from wordcues.errors import InputError, format_unknown_name

if TYPE_CHECKING:
    from wordcues.core.config import Config

NOTEBOOK_DIRECTORY = PACKAGE_DIRECTORY / "notebooks"  # in a wheel
if not NOTEBOOK_DIRECTORY.is_dir():
    NOTEBOOK_DIRECTORY = PACKAGE_DIRECTORY.parents[1] / "notebooks"  # in a checkout


class Parameter(NamedTuple):
    """One line of a parameters cell: ``name = default  # description``."""

    default: Any
    description: str


def list_chapters() -> dict[str, Path]:
    """Return each chapter's notebook by name."""
    return {path.stem: path for path in sorted(NOTEBOOK_DIRECTORY.glob("[!.]*.ipynb"))}


def is_chapter(notebook: Path) -> bool:
    """Return whether `notebook` is in `NOTEBOOK_DIRECTORY`."""
    return notebook.resolve().parent == NOTEBOOK_DIRECTORY.resolve()


def find_source_chapter(notebook: Path) -> str | None:
    """Return the name of the chapter that `notebook` is, or is a copy of."""
    code = "\n".join(_read_cell_sources(notebook, "code"))
    names = re.findall(r"""begin\(["'](\w+)["'], globals""", code)
    return next((name for name in names if name in list_chapters()), None)


def find_notebook(chapter: str) -> Path:
    """Return the notebook for `chapter`, which is a chapter's name or any notebook's path."""
    chapters = list_chapters()
    if chapter in chapters:
        return chapters[chapter]
    if not chapter.lower().endswith(".ipynb"):
        raise InputError(format_unknown_name("chapter", chapter, chapters))
    if not Path(chapter).is_file():
        raise InputError(f"{chapter}: no such notebook")
    return Path(chapter).resolve()


def _read_cell_sources(notebook: Path, cell_type: str, tag: str | None = None) -> list[str]:
    try:
        return [
            "".join(cell["source"])
            for cell in json.loads(notebook.read_bytes())["cells"]
            if cell["cell_type"] == cell_type
            and (tag is None or tag in cell["metadata"].get("tags", []))
        ]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{notebook}: this is not a Jupyter notebook") from None


def read_title(notebook: Path) -> str:
    """Return the first heading of `notebook`."""
    texts = _read_cell_sources(notebook, "markdown")
    return next((text.splitlines()[0].lstrip("# ") for text in texts if text.startswith("#")), "")


def read_parameters(notebook: Path) -> dict[str, Parameter]:
    """Return the parameters in the cell of `notebook` that is tagged ``parameters``."""
    return parse_parameters("\n".join(_read_cell_sources(notebook, "code", tag="parameters")))


def read_defaults(notebook: Path) -> dict[str, Any]:
    """Return the default of each parameter of `notebook`."""
    return {name: parameter.default for name, parameter in read_parameters(notebook).items()}


def parse_parameters(source: str) -> dict[str, Parameter]:
    """Return the top-level assignments in `source`. A default that is no literal stays as text."""
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise InputError(f"a parameters cell holds plain Python only: {error.text!r}") from None
    lines = source.encode().splitlines()  # column offsets count bytes
    parameters = {}
    for node in statements:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            comment = lines[(node.value.end_lineno or 1) - 1][node.value.end_col_offset :].decode()
            try:
                default = ast.literal_eval(node.value)
            except ValueError:
                default = ast.unparse(node.value)
            parameters[ast.unparse(target)] = Parameter(default, comment.strip(" #"))
    return parameters


def validate_parameters(
    chapter: str, values: Mapping[str, Any], extra_defaults: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return `values` in the types of `chapter`'s settings, or raise InputError with every error.

    `extra_defaults` declares the parameters that a user's copy of the chapter adds. A value of None
    is dropped where it is also the default: it leaves the setting as configured.
    """
    from wordcues.settings import CHAPTERS  # slow to import

    chapter_defaults = read_defaults(find_notebook(chapter))
    defaults = {**(extra_defaults or {}), **chapter_defaults}
    optional_names = {name for name, default in defaults.items() if default is None}
    all_values = {  # with the defaults, because a constraint can involve several parameters
        name: value
        for name, value in {**chapter_defaults, **values}.items()
        if name not in optional_names or value not in (None, "None")
    }
    typed_values = _convert_values(all_values, defaults, CHAPTERS[chapter].config_classes)
    return {name: value for name, value in typed_values.items() if name in values}


def validate_notebook_parameters(notebook: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    """Like `validate_parameters`, for a `notebook` that need not be a chapter."""
    defaults = read_defaults(notebook)
    if chapter := find_source_chapter(notebook):
        return validate_parameters(chapter, values, defaults)
    if values and not defaults:
        raise InputError(f"{notebook} has no cell tagged 'parameters' to take {', '.join(values)}")
    return _convert_values(values, defaults, config_classes=())


def _convert_values(
    values: Mapping[str, Any], defaults: Mapping[str, Any], config_classes: Sequence[type["Config"]]
) -> dict[str, Any]:
    """Convert `values` as fields of `config_classes`, or else to the types of their `defaults`."""
    errors = [
        format_unknown_name("parameter", name, defaults) for name in values if name not in defaults
    ]
    values = {name: value for name, value in values.items() if name in defaults}
    typed_values: dict[str, Any] = {}
    for config_class in config_classes:
        fields = {name: values[name] for name in config_class.model_fields if name in values}
        try:
            config = config_class(**fields)
            typed_values |= {name: getattr(config, name) for name in fields}
        except InputError as error:
            errors += str(error).splitlines()
    for name, value in values.items():
        if not any(name in config_class.model_fields for config_class in config_classes):
            expected_type = _get_type_name(defaults[name])
            typed_values[name] = value if expected_type == "str" else _parse_literal(value)
            if defaults[name] is not None and _get_type_name(typed_values[name]) != expected_type:
                errors.append(f"{name} = {value!r}: Input should be a {expected_type}")
    if errors:
        raise InputError("\n".join(dict.fromkeys(errors)))
    return typed_values


def _parse_literal(value: object) -> object:
    """Parse `value` if it is a string of JSON (``false``) or of Python (``False``)."""
    if isinstance(value, str):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
                return parse(value)
    return value


def _get_type_name(value: object) -> str:
    name = type(value).__name__
    return {"int": "number", "float": "number", "tuple": "list"}.get(name, name)
