"""Generate the Markdown that replaces each ``<!-- name -->`` line in the manual's pages."""

import inspect
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name, walk_packages
from typing import NamedTuple

import wordcues
from wordcues import settings
from wordcues.core.config import Config, Estimator
from wordcues.features.mfcc import FeatureConfig
from wordcues.files.results import read_result_table
from wordcues.learners.registry import BUILT_IN_LEARNERS, parse_learner
from wordcues.learners.srn import SRNConfig
from wordcues.learners.syllables import SyllableModel
from wordcues.learners.udla import LagConfig, UDLAConfig
from wordcues.settings import duration, gaps, scaling
from wordcues.stimuli.sequences import SequenceConfig
from wordcues.synthesis.voice import Voice

ROOT = Path(__file__).parents[1]


class Section(NamedTuple):
    """A section of the page "What we had to decide".

    Attributes:
        heading: Its title.
        config_classes: The classes whose marked fields it lists, without inherited fields.
        extra_chapters: Chapters that it links to, besides those that use `config_classes`.
    """

    heading: str
    config_classes: tuple[type[Config], ...]
    extra_chapters: tuple[str, ...] = ()


DECISION_SECTIONS = (
    Section(
        "Settings of the acoustic study",
        (FeatureConfig, LagConfig, UDLAConfig, gaps.GapConfig, settings.BootstrapConfig),
    ),
    Section("How the synthesizer speaks", (Voice,)),
    Section("Settings of Laakso and Calvo's network", (settings.SyllableNetworkConfig,)),
    Section(
        "Settings of Davis's simulations",
        (SequenceConfig, SRNConfig, duration.Training, duration.Duration),
    ),
    Section(
        "Settings for other languages, and for a reader's own language or recordings",
        (settings.OtherLanguagesConfig,),
        extra_chapters=("your_language", "your_recordings"),
    ),
    Section("Settings of the gated network", (scaling.GatedTraining, scaling.SpokenTraining)),
)
#: The classes whose fields the page on learners lists, by heading.
LEARNER_SECTIONS: dict[str, type[Config]] = {
    "All learners of syllables": SyllableModel,
    **{f"`{name}`": parse_learner(name).load_class() for name in BUILT_IN_LEARNERS},
}
_HEADING_BY_ORIGIN = {
    "chosen": "Chosen by us",
    "inferred": "Inferred",
    "stated": "Stated in the source",
}
#: What a copied chapter imports, besides the names at the top of the package.
_CHAPTER_API_NAMES = (
    "experiment.loop.run",
    "experiment.listener.Listener",
    "experiment.listener.Recordings",
    "stimuli.language.Script",
    "studies.gaps.run",
    "studies.gaps.generalization",
    "studies.duration.Study",
    "studies.scaling.train",
    "studies.trials.priming",
    "studies.trials.time_course",
    "studies.trials.context_effect",
    "studies.anova.f_tests",
    "files.wordlists.read_language",
    "files.audio.read_recordings",
    "files.lexicons.read_lexicon",
    "stats.summarize",
    "stats.headline",
    "verdicts.claims.greater",
    "verdicts.claims.absent",
    "chapters.page.begin",
    "chapters.page.Chapter",
)
#: Matches a remote's URL without its user and password. It does not match a local path.
_REMOTE_URL = re.compile(
    r"(?:https://(?:[^/]*@)?|(?:ssh://)?git@)(?P<host>[\w.-]+)[:/](?P<path>[\w./-]+?)(?:\.git)?/?"
)


def generate_replacements(results_directory: Path) -> dict[str, str]:
    """Return the Markdown for each placeholder line, with the results in `results_directory`.

    Raises:
        LookupError: If a class with a marked field is on no page.
    """
    check_documented_classes()
    blocks_by_name = {
        "decisions": generate_decisions(results_directory),
        "learners": generate_learner_parameters(),
        "source": [format_source_notice()],
        "api": generate_api_reference(),
        "timings": [format_timing_table()],
        "benchmark": generate_benchmark_tables(),
    }
    return {f"<!-- {name} -->": "\n\n".join(blocks) for name, blocks in blocks_by_name.items()}


def replace_placeholders(text: str, replacements: dict[str, str]) -> str:
    """Return `text` with each line that is a key of `replacements` replaced by its value."""
    return "\n".join(replacements.get(line, line) for line in text.split("\n"))


def format_timing_table() -> str:
    """Return the table of ``benchmarks/timings.csv``."""
    lines = ["| Case | After `wordcues` | Seconds | GB |", "|---|---|--:|--:|"]
    for row in read_result_table(ROOT / "benchmarks" / "timings.csv").itertuples():
        lines.append(f"| {row.case} | `{row.command}` | {row.seconds:.3g} | {row.peak_gb:.1f} |")
    return "\n".join(lines)


def generate_benchmark_tables() -> Iterator[str]:
    """Yield a heading and a table for each job in ``benchmarks/recorded.csv``."""
    table = read_result_table(ROOT / "benchmarks" / "recorded.csv")
    for job, rows in table.groupby("job", sort=False):
        lines = [
            "| Size | Case | Peer | Ours (s) | Peer (s) | Ratio |",
            "|---|---|---|--:|--:|--:|",
        ]
        for row in rows.itertuples():
            numbers = f"{row.ours_s:.3g} | {row.peer_s:,.5g} | {row.ratio:,.1f}"
            lines.append(f"| {row.size} | {row.case} | {row.peer} | {numbers} |")
        yield f"### `{job}`"
        yield "\n".join(lines)


def check_documented_classes() -> None:
    """Raise LookupError if a class of the library declares a marked field and is on no page."""
    for module in walk_packages(wordcues.__path__, "wordcues."):
        import_module(module.name)
    documented_classes = set(LEARNER_SECTIONS.values())
    for section in DECISION_SECTIONS:
        documented_classes.update(section.config_classes)
    missing_names = sorted(
        f"{config_class.__module__}.{config_class.__qualname__}"
        for config_class in set(_find_subclasses(Config)) - documented_classes
        if config_class.__module__.startswith("wordcues.")
        and any(
            get_field_origin(config_class, name) for name in _list_declared_fields(config_class)
        )
    )
    if missing_names:
        raise LookupError(
            f"classes with marked fields are on no page: {', '.join(missing_names)}; "
            "add them to DECISION_SECTIONS in tools/pages.py"
        )


def _find_subclasses(base_class: type[Config]) -> Iterator[type[Config]]:
    for subclass in base_class.__subclasses__():
        yield subclass
        yield from _find_subclasses(subclass)


def _list_declared_fields(config_class: type[Config]) -> list[str]:
    """Return the names of the fields in the body of `config_class`, without inherited ones."""
    annotations = inspect.get_annotations(config_class)
    return [name for name in annotations if name in config_class.model_fields]


def get_field_origin(config_class: type[Config], name: str) -> str | None:
    """Return the mark of the field `name` of `config_class`, such as ``chosen``, or None."""
    extra = config_class.model_fields[name].json_schema_extra
    return str(extra["origin"]) if isinstance(extra, dict) and "origin" in extra else None


def generate_decisions(results_directory: Path) -> Iterator[str]:
    """Yield the blocks of `DECISION_SECTIONS`, with the effects in `results_directory`."""
    for section in DECISION_SECTIONS:
        yield f"## {section.heading}"
        chapters = set(section.extra_chapters)
        for config_class in section.config_classes:
            chapters.update(_find_chapters(config_class))
        links = [f"[`{name}`](../notebooks/{name}.ipynb)" for name in _sort_chapters(chapters)]
        yield f"Used in {', '.join(links)}."
        for origin, heading in _HEADING_BY_ORIGIN.items():
            entries = [
                _format_field(config_class, name, results_directory)
                for config_class in section.config_classes
                for name in _list_declared_fields(config_class)
                if get_field_origin(config_class, name) == origin
            ]
            if entries:
                yield f"### {heading}"
                yield from dict.fromkeys(entries)


def generate_learner_parameters() -> Iterator[str]:
    """Yield the blocks of `LEARNER_SECTIONS`: the parameters that only a learner has."""
    for heading, learner_class in LEARNER_SECTIONS.items():
        if names := _list_declared_fields(learner_class):
            yield f"### {heading}"
            yield from (_format_field(learner_class, name) for name in names)


def _sort_chapters(chapters: set[str]) -> list[str]:
    """Return `chapters` in the order of the table of contents."""
    book_order = re.findall(r"notebooks/(\w+)", (ROOT / "_toc.yml").read_text())
    return sorted(chapters, key=book_order.index)


def _find_chapters(config_class: type[Config]) -> list[str]:
    """Return the chapters whose parameters include the fields of `config_class`."""
    return [
        name
        for name, chapter in settings.CHAPTERS.items()
        if any(issubclass(chapter_class, config_class) for chapter_class in chapter.config_classes)
    ]


def _format_field(
    config_class: type[Config], name: str, results_directory: Path | None = None
) -> str:
    """Return the definition of the field `name`, with its effects in `results_directory`."""
    field = config_class.model_fields[name]
    chapters = _find_chapters(config_class)
    term = f"`{name}` = `{_format_value(field.default)}`"
    calibrated_value = _get_calibrated_values(config_class).get(name, field.default)
    if calibrated_value != field.default:
        term += f" a priori, `{_format_value(calibrated_value)}` after calibration"
    is_override = any(name in getattr(base, "model_fields", ()) for base in config_class.__bases__)
    if is_override and chapters:
        term += " in " + ", ".join(f"`{chapter}`" for chapter in chapters)
    paragraphs = [f"{term}\n: {_escape_markdown(str(field.description))}"]
    if results_directory and not is_override:
        paragraphs += _format_effects(name, chapters, results_directory)
    return "\n\n  ".join(paragraphs)


def _get_calibrated_values(config_class: type[Config]) -> dict[str, object]:
    """Return the fields of the calibrated configuration that is a `config_class`, if any is."""
    for config in (gaps.CONFIGURATIONS["calibrated"], duration.CONFIGURATIONS["calibrated"]):
        if isinstance(config, config_class):
            return dict(config)
    return {}


def _format_effects(name: str, chapters: list[str], results_directory: Path) -> Iterator[str]:
    """Yield each effect of the field `name` that one of `chapters` measured, with a link."""
    for chapter in chapters:
        path = results_directory / chapter / "effects.csv"
        if path.exists():
            link = f"[Measured effect](../notebooks/{chapter}.ipynb)"
            for row in read_result_table(path).itertuples():
                if row.setting == name:
                    yield f"{link}: {_escape_markdown(row.effect)}"


def _format_value(value: object) -> str:
    if isinstance(value, tuple):
        if len(value) > 4 and value == tuple(range(1, len(value) + 1)):
            return f"1 to {len(value)}"
        return f"({', '.join(map(_format_value, value))})"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _escape_markdown(text: str) -> str:
    """Escape markup in `text`, and remove the apostrophe that `write_table` may have prefixed."""
    return re.sub(r"([\\*_\[\]<>$#{}])", r"\\\1", text.removeprefix("'"))


def generate_api_reference() -> Iterator[str]:
    """Yield the entries of the public names, and then of those that a copied chapter needs."""
    yield "## The public names"
    yield from map(_format_api_entry, wordcues.__all__)
    yield _format_api_entry("studies.prediction.Prediction")
    yield "## A learner of your own"
    yield _format_api_entry("learners.model.Learner")
    yield "## For a copied chapter"
    yield from map(_format_api_entry, _CHAPTER_API_NAMES)


def _format_api_entry(name: str) -> str:
    """Return the heading and the autodoc directive for `name`, which is relative to the package."""
    qualified_name = f"wordcues.{name}"
    member = resolve_name(qualified_name)
    directive = "autoclass" if isinstance(member, type) else "autofunction"
    lines = [f".. {directive}:: {qualified_name}"]
    if isinstance(member, type) and issubclass(member, Estimator):
        if issubclass(member, Config):
            # `inherited-members` would add pydantic's methods. Its cut-off at BaseModel would drop
            # `set_params` too, because Estimator follows BaseModel in the method resolution order.
            for method in ("get_params", "set_params"):
                if method not in vars(member):
                    lines += ["", f"   .. automethod:: {method}"]
        else:
            lines.append("   :inherited-members:")
    return "\n".join([f"### `{qualified_name}`", "", "```{eval-rst}", *lines, "```"])


def get_repository_url() -> str | None:
    """Return the repository's web URL, if GitHub Actions or the clone's remote gives one."""
    if repository := os.environ.get("GITHUB_REPOSITORY"):
        return f"{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/{repository}"
    with suppress(OSError):
        command = ["git", "-C", str(ROOT), "remote", "get-url", "origin"]
        remote = subprocess.run(command, capture_output=True, text=True).stdout.strip()
        if match := _REMOTE_URL.fullmatch(remote):
            return f"https://{match['host']}/{match['path']}"
    return None


def format_source_notice() -> str:
    """Return the paragraph that says how to get the code."""
    if url := get_repository_url():
        return f"The code is at <{url}>. Get it with `git clone {url}`."
    return (
        "This copy of the book was built without the address of its repository. Ask whoever "
        "gave it to you for the `wordcues` directory that it was built from."
    )
