"""The interface through which a running chapter takes parameters, and shows and saves results."""

import base64
import io
import json
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from matplotlib.figure import Figure

from wordcues import chapters
from wordcues.chapters import catalog, widgets
from wordcues.core.config import Config
from wordcues.core.hashing import hash_file
from wordcues.core.storage import write_atomically
from wordcues.errors import InputError, InputWarning
from wordcues.files.output_directory import read_result_manifest
from wordcues.files.results import write_table
from wordcues.learners.registry import describe_learner
from wordcues.plots import apply_style
from wordcues.settings import CHAPTERS
from wordcues.stats import MISSING_TEXT
from wordcues.verdicts import claims

ConfigT = TypeVar("ConfigT", bound=Config)


@dataclass(frozen=True)
class Chapter:
    """The state of a running chapter, as `begin` returns it.

    Attributes:
        name: The chapter's name.
        out_dir: The directory that receives its tables and figures.
        changes: The parameter values that the user or the quick preset set.
        quick: Whether the preset is ``quick``.
        at_defaults: Whether the prose, which is written for the defaults, describes this run.
        configuration: ``a_priori``, ``calibrated`` or ``both``.
    """

    name: str
    out_dir: Path
    changes: dict[str, Any]
    quick: bool
    at_defaults: bool
    configuration: str
    _glued_reprs: dict[str, str] = field(default_factory=dict)
    _figure_numbers: dict[str, int] = field(default_factory=dict)
    _output_digests: dict[str, str] = field(default_factory=dict)

    def config(self, base: ConfigT, name: str = "", **fixed: object) -> ConfigT:
        """Apply this run's `changes` to a configuration, and record it in ``run.json``.

        Args:
            base: The configuration before the changes.
            name: Its key in ``run.json``; by default, `configuration`.
            **fixed: Field values that override the changes.

        Returns:
            A copy of `base` with the new values.

        Raises:
            InputError: If the new values violate a constraint of `base`.
        """
        fields = type(base).model_fields
        changes = {key: value for key, value in self.changes.items() if key in fields}
        config = base.replace_fields(**changes).replace_fields(**fixed)
        _record_resolved(settings={name or self.configuration: config.model_dump(mode="json")})
        return config

    def configs(self, known: Mapping[str, ConfigT], **fixed: object) -> dict[str, ConfigT]:
        """Call `config` for each configuration that this run selects.

        Args:
            known: The ``a_priori`` and ``calibrated`` configurations, by name.
            **fixed: Field values that override the changes.

        Returns:
            The selected configurations, by name.
        """
        names = known if self.configuration == "both" else [self.configuration]
        return {name: self.config(known[name], name, **fixed) for name in names}

    def save(self, **tables: pd.DataFrame) -> None:
        """Write result tables.

        Args:
            **tables: Each is written to ``out_dir/KEYWORD.csv``, without its index.
        """
        for name, table in tables.items():
            write_table(table, self.out_dir / f"{name}.csv")
            self.record_output(self.out_dir / f"{name}.csv")

    def record_output(self, path: Path) -> None:
        """Record a file as an output of this run.

        The first call deletes the unedited outputs of this chapter's previous run in `out_dir`, so
        that the directory never mixes two runs.

        Args:
            path: A file that this run has written under `out_dir`.
        """
        manifest_path = self.out_dir / f"{chapters.CHAPTER_MANIFEST_PREFIX}{self.name}.json"
        if not self._output_digests and manifest_path.is_file():
            for name, digest in json.loads(manifest_path.read_bytes()).items():
                stale_path = self.out_dir / name
                if stale_path != path and stale_path.is_file() and hash_file(stale_path) == digest:
                    stale_path.unlink()
        self._output_digests[path.relative_to(self.out_dir).as_posix()] = hash_file(path)
        with write_atomically(manifest_path) as temporary_path:
            temporary_path.write_text(json.dumps(self._output_digests))

    def record_methods(self, *sentences: str, learners: Mapping[str, Any] | None = None) -> None:
        """Extend the run's methods paragraph.

        Args:
            *sentences: The sentences to add.
            learners: The learners to list with their parameters, by label.
        """
        descriptions = {label: describe_learner(spec) for label, spec in (learners or {}).items()}
        _record_resolved(methods=sentences, learners=descriptions)

    def glue(self, **values: float | str) -> None:
        """Make values available to the prose, which inserts them with MyST's ``glue:text`` role.

        Args:
            **values: Numbers or strings, by name. NaN is shown as ``n/a``.
        """
        prefix = chapters.GLUE_MIME_PREFIX
        for name, value in values.items():
            scalar = value.item() if isinstance(value, np.generic) else value
            self._glued_reprs[name] = repr(MISSING_TEXT if pd.isna(scalar) else scalar)
            metadata = {"scrapbook": {"name": name, "mime_prefix": prefix}}
            display({prefix + "text/plain": self._glued_reprs[name]}, raw=True, metadata=metadata)

    def prose(self, text: str) -> None:
        """Show prose with glued values, as the chapters' copies for JupyterLab do.

        Args:
            text: Markdown in which ``«name:format»`` stands for a value passed to `glue`.
        """

        def format_match(match: re.Match[str]) -> str:
            return chapters.format_glued_value(self._glued_reprs.get(match[1], "…"), match[2])

        display(Markdown(re.sub(r"«(\w+):?(.*?)»", format_match, text)))

    def show(
        self,
        figure: Figure,
        name: str,
        *,
        alt: str,
        caption: str,
        finding: str = "",
        data: pd.DataFrame | None = None,
    ) -> None:
        """Show a numbered figure, and save it as SVG in ``out_dir/figures``.

        Args:
            figure: The figure, which is then closed.
            name: The name by which links and other pages refer to it.
            alt: The image's alternative text.
            caption: The description of what is plotted.
            finding: The outcome at the default parameters, which precedes `caption`. If it is given
                and the parameters differ, `caption` replaces both it and `alt`.
            data: The plotted values, which are saved as CSV beside the SVG file.
        """
        png = io.BytesIO()
        figure.savefig(png, format="png")
        figure.set_layout_engine("none")  # the SVG file reuses the layout of the PNG image
        stem = self.out_dir / chapters.FIGURE_DIRECTORY / f"{self.name}-{name}"
        stem.parent.mkdir(exist_ok=True)
        paths = {"SVG": stem.with_suffix(".svg")}
        with write_atomically(paths["SVG"]) as temporary_path:
            figure.savefig(temporary_path, metadata={"Date": None})
        self.record_output(paths["SVG"])
        plt.close(figure)
        if data is not None:
            paths["Data"] = stem.with_suffix(".csv")
            write_table(data, paths["Data"])
            self.record_output(paths["Data"])

        if finding and self.at_defaults:
            caption = f"{finding} {caption}"
        elif finding:
            alt = caption
        number = self._figure_numbers.setdefault(name, len(self._figure_numbers) + 1)
        urls = {label: quote(path.as_posix()) for label, path in paths.items()}
        image = base64.b64encode(png.getvalue()).decode()
        metadata = {"image/png": {"alt": alt}, "scrapbook": {"name": name, "mime_prefix": ""}}
        display(widgets.render_anchor(f"figure-{name}"))
        display({"image/png": image}, raw=True, metadata=metadata)
        display(widgets.render_caption(caption, number=number, name=name, urls=urls))

    def play(self, sound: np.ndarray, label: str, *, name: str | None = None) -> None:
        """Show an audio player.

        Args:
            sound: Samples at 16 kHz, shape (samples,).
            label: The text above the player.
            name: The name by which other pages can insert the player.
        """
        metadata = {"scrapbook": {"name": name, "mime_prefix": ""}} if name else {}
        display(widgets.render_player(sound, label), metadata=metadata)

    def table(self, table: pd.DataFrame, *, digits: int = 2, name: str = "") -> None:
        """Show a table without its index.

        Args:
            table: The table. Its text is escaped.
            digits: The number of decimals.
            name: The name by which a link can refer to it.
        """
        if name:
            display(widgets.render_anchor(f"table-{name}"))
        display(widgets.render_table(table, digits=digits))

    def answer(self, text: str) -> None:
        """Show the answer to an exercise.

        Args:
            text: The answer, as plain text.
        """
        display(widgets.render_answer(text))

    def check(self, holds: object, sentence: str) -> None:
        """Assert a statement of the prose, if the parameters are at their defaults.

        Args:
            holds: Whether the statement is true of this run.
            sentence: The statement, for the error message.

        Raises:
            AssertionError: If `at_defaults` is true and `holds` is false.
        """
        if self.at_defaults and not holds:
            raise AssertionError(f"the prose of {self.name} no longer holds: {sentence}")

    def decide(self, evidence: pd.DataFrame, *, table: str = "evidence") -> pd.DataFrame:
        """Save evidence for the scorecard, and show each claim's verdict.

        Args:
            evidence: A row per finding: the claim's ``id``, the ``configuration``, and its fields.
            table: The stem of the CSV file.

        Returns:
            A row per claim. Its ``verdict`` is empty under the quick preset.
        """
        preset = "quick" if self.quick else "full"
        self.save(**{table: evidence.assign(preset=preset, at_defaults=self.at_defaults)})
        verdicts = claims.decide_verdicts(evidence, withhold=self.quick)
        display(widgets.render_verdicts(claims.format_verdicts(verdicts)))
        return verdicts

    def predict(self, findings: Mapping[str, Iterable[claims.Finding]]) -> pd.Series:
        """Call `decide` for the book's own predictions.

        Args:
            findings: The findings of each prediction, by its id.

        Returns:
            Whether each prediction holds, by its id; None under the quick preset.
        """
        evidence = claims.create_evidence_table(findings, "a_priori")
        return self.decide(evidence, table="prediction_evidence").set_index("id")["holds_a_priori"]


def _record_resolved(**values: object) -> None:
    """Emit a hidden output from which the runner copies `values` to ``run.json``."""
    json_values = json.loads(json.dumps(values, default=repr))
    display({"text/html": ""}, raw=True, metadata={chapters.RESOLVED_KEY: json_values})


def begin(name: str, namespace: dict[str, Any]) -> Chapter:
    """Start a chapter: validate its parameters, and create its output directory.

    Args:
        name: The name of the chapter that the notebook is, or is a copy of.
        namespace: The notebook's ``globals()``. Its parameters are replaced by typed values.

    Returns:
        The object through which the chapter shows and saves its results.

    Raises:
        InputError: If a parameter is unknown or invalid, under plain papermill too, or if
            ``out_dir`` holds results of the ``wordcues`` command.
    """
    defaults = catalog.read_defaults(catalog.find_notebook(name))
    injected_names, cell_names = _find_parameter_names(namespace.get("In", []), name)
    extra_defaults = {key: namespace[key] for key in cell_names - set(defaults) if key in namespace}
    raw_values = {key: namespace.get(key, default) for key, default in defaults.items()}
    raw_values |= extra_defaults | {key: namespace[key] for key in injected_names}
    values = catalog.validate_parameters(name, raw_values, extra_defaults)
    typed_defaults = catalog.validate_parameters(name, defaults)
    changed_names = {
        key for key in values if key not in typed_defaults or values[key] != typed_defaults[key]
    }
    changes = {key: value for key, value in values.items() if key in changed_names | injected_names}
    quick = values["preset"] == "quick"
    if quick:
        changes = CHAPTERS[name].quick_values | changes
    values |= {key: value for key, value in changes.items() if key in defaults}
    namespace.update(dict.fromkeys(defaults) | values)
    _record_resolved(parameters=values | {"workers": None})

    changed_names -= {"workers", "out_dir", "results_dir"}  # these do not affect the results
    if quick:
        remark = "a small-scale run without verdicts. The prose describes the full run."
        display(widgets.render_notice(f"Quick preset: {remark}"))
    if name_list := ", ".join(sorted(changed_names - {"preset"})):
        remark = f"This run changes {name_list}. The prose describes the defaults."
        display(widgets.render_notice(remark))
    _install_warning_handler()
    apply_style()
    out_dir = Path(values.get("out_dir") or Path("results", name))
    if read_result_manifest(out_dir):  # the command itself always passes an empty directory
        raise InputError(f"{out_dir} holds results of the wordcues command; change out_dir")
    out_dir.mkdir(parents=True, exist_ok=True)
    configuration = values.get("configuration", "a_priori")
    return Chapter(name, out_dir, changes, quick, not changed_names, configuration)


def _find_parameter_names(cells: list[str], chapter: str) -> tuple[set[str], set[str]]:
    """Return the names that papermill injects in `cells`, and those of the last parameters cell."""
    injected_names: set[str] = set()
    cell_names: set[str] = set()
    for cell in cells:
        if cell.startswith("# Parameters\n"):  # the first line of papermill's cell
            injected_names |= set(catalog.parse_parameters(cell))
        elif re.search(r"^preset *=", cell, re.MULTILINE) and f'"{chapter}", globals' not in cell:
            cell_names = set(catalog.parse_parameters(cell))
    return injected_names, cell_names


def _install_warning_handler() -> None:
    """Show each `InputWarning` on the page, with metadata from which the command repeats it."""
    default_handler = getattr(warnings.showwarning, "default_handler", warnings.showwarning)

    def show_warning(message: Any, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if category is InputWarning:
            display(widgets.render_notice(str(message)), metadata={chapters.NOTE_KEY: str(message)})
        else:
            default_handler(message, category, *args, **kwargs)

    show_warning.default_handler = default_handler  # type: ignore[attr-defined]
    warnings.showwarning = show_warning
    warnings.simplefilter("always", InputWarning)
    warnings.filterwarnings("ignore", "IProgress not found")  # from importing librosa
