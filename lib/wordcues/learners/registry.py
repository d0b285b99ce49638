"""Find learners by name or in a user's file, and isolate a user's learner from all others."""

import ast
import copy
import json
import os
import random
import re
import sys
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from inspect import signature
from numbers import Real
from os.path import isfile  # unlike Path.is_file, it accepts an unreadable directory
from pathlib import Path
from pkgutil import resolve_name
from runpy import run_path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from wordcues.core import hashing
from wordcues.core.config import Config
from wordcues.core.storage import read_file_state
from wordcues.errors import InputError, format_unknown_name
from wordcues.learners.model import Learner, Model

#: Each name, with its module in this package and its class.
BUILT_IN_LEARNERS = {
    "udla": "udla:UDLA",
    "udla_summed": "udla:SummedUDLA",
    "acoustic_tp": "transitions:AcousticTP",
    "acoustic_tp_long": "transitions:LongAcousticTP",
    "syllable_tp": "transitions:SyllableTP",
    "syllable_srn": "syllable_srn:SyllableSRN",
    "parser": "parser:PARSER",
    "tracx": "tracx:TRACX",
    "retention": "retention:RetentionRecognition",
    "ngram": "ngram:NGramCounter",
}
INPUT_TYPES = ("syllables", "codes", "sound")
_INSTALLED_DIRECTORIES = (
    Path(os.__file__).parent,
    Path(np.__file__).parents[1],
    Path(__file__).parents[1],
)
_INSTALLED_PREFIXES = ("<frozen", *(f"{path}{os.sep}" for path in _INSTALLED_DIRECTORIES))
_read_logs: list[str] = []  # not empty while a learner's code runs under the command


class LearnerSpec(NamedTuple):
    """A learner as it is typed: ``parser``, ``parser(gain=1)`` or ``mine.py:MyLearner``."""

    label: str
    name: str
    file: Path | None
    options: dict[str, object]

    def load_class(self) -> Any:
        """Return the learner's class. A user's file is executed anew, so it keeps no state."""
        if self.file is None:
            return resolve_name(f"wordcues.learners.{BUILT_IN_LEARNERS[self.name]}")
        namespace = run_path(str(self.file))
        if self.name not in namespace:
            message = format_unknown_name("class", self.name, namespace)
            raise InputError(f"{self.file.name}: {message}")
        return namespace[self.name]


#: What `create_instance` makes a learner from.
Template: TypeAlias = Learner | type[Learner] | LearnerSpec
#: Names separated by commas, a learner, a sequence of either, or a mapping from their labels.
Learners: TypeAlias = str | Template | Iterable[str | Template] | Mapping[str, str | Template]


def split_values(text: str) -> list[str]:
    """Split `text` at the commas that are outside brackets."""
    values, depth = [""], 0
    for character in text:
        depth += (character in "[(") - (character in "])")
        if character == "," and depth == 0:
            values.append("")
        else:
            values[-1] += character
    return [value.strip() for value in values]


def parse_learner(text: str) -> LearnerSpec:
    """Parse `text`, which names one learner, or raise `InputError`."""
    if not (match := re.fullmatch(r"(?:(.+\.py):)?((\w+)(\(.*\))?)", text.strip())):
        choices = ", ".join(BUILT_IN_LEARNERS)
        raise InputError(f"{text!r}: a learner is one of {choices}, or FILE.py:CLASS")
    file, label, name, arguments = match.groups()
    if file and not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    if not file and name not in BUILT_IN_LEARNERS:
        raise InputError(format_unknown_name("learner", name, BUILT_IN_LEARNERS))
    with suppress(SyntaxError, ValueError):
        call = ast.parse(f"f{arguments or '()'}", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            options = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
            return LearnerSpec(label, name, Path(file).resolve() if file else None, options)
    raise InputError(f"{text!r}: write its parameters as in parser(gain=1.0)")


def resolve_learners(learners: Learners, config: Config | None = None) -> dict[str, Template]:
    """Validate `learners`, and return them by label.

    A built-in learner that is given by name takes those of its parameters that `config` has.
    """
    arguments: Any = split_values(learners) if isinstance(learners, str) else learners
    if not isinstance(arguments, Iterable) or isinstance(arguments, Config | LearnerSpec):
        arguments = [arguments]
    arguments = list(arguments.values() if isinstance(arguments, Mapping) else arguments)
    if not arguments:
        raise InputError("learners is empty; give at least one learner")
    templates = [parse_learner(value) if isinstance(value, str) else value for value in arguments]
    labels = (
        list(learners) if isinstance(learners, Mapping) else _create_labels(arguments, templates)
    )
    resolved = {}
    for label, template in zip(labels, templates, strict=True):
        if isinstance(template, LearnerSpec) and not template.file:
            template = template.load_class().from_config(config or Config(), **template.options)
        with isolate_learner(template, {}):
            _check_members(create_instance(template), label)
        resolved[label] = template
    return resolved


def _create_labels(arguments: list[Any], templates: list[Any]) -> list[str]:
    """Label each learner by its class, and add its file if another learner has that name."""
    labels = list(map(_get_label, templates))
    counts = Counter([*labels, *BUILT_IN_LEARNERS])
    for index, (argument, template) in enumerate(zip(arguments, templates, strict=True)):
        if isinstance(argument, str) and template.file and counts[template.label] > 1:
            labels[index] = argument.strip()
    for argument, label in zip(arguments, labels, strict=True):
        if labels.count(label) > 1:
            is_name = isinstance(argument, str)
            advice = "list it once" if is_name else "give a dict of labels and learners"
            raise InputError(f"two learners are called {label}; {advice}")
    return labels


def _get_label(template: Template) -> str:
    if isinstance(template, LearnerSpec):
        return template.label
    return (template if isinstance(template, type) else type(template)).__name__


def _check_members(model: object, label: str) -> None:
    if (hears := getattr(model, "hears", None)) not in INPUT_TYPES:
        raise InputError(f"{label}.hears must be one of {INPUT_TYPES}, got {hears!r}")
    for name in ("fit", "score"):
        if not hasattr(model, name):
            raise InputError(f"{label} has no method {name}")
    audible_ms = getattr(model, "audible_ms", 0)
    if not isinstance(audible_ms, Real) or not float(audible_ms) >= 0:
        raise InputError(f"{label}.audible_ms must be a number >= 0, got {audible_ms!r}")


def is_built_in(template: Template) -> bool:
    """Return whether `template` is an instance of one of the library's classes, and no subclass."""
    is_spec = isinstance(template, LearnerSpec)
    return not is_spec and type(template).__module__.startswith("wordcues.")


def create_instance(template: Template) -> Any:
    """Return a learner that shares no state with another. Call this inside `isolate_learner`."""
    if isinstance(template, LearnerSpec):
        learner_class = template.load_class()
        try:
            with suppress(ValueError):  # a subclass of dict, for instance, has no signature
                signature(learner_class).bind(**template.options)
        except TypeError as error:
            raise InputError(f"{template.label}: {error}") from None
        model = learner_class(**copy.deepcopy(template.options))
    else:
        model = template() if isinstance(template, type) else copy.deepcopy(template)
    if not is_built_in(model) and hasattr(model, "__dict__"):
        # Instances would share what they learn through the mutable attributes of their class.
        attributes = {k: v for base in reversed(type(model).__mro__) for k, v in vars(base).items()}
        for name, value in attributes.items():
            is_mutable = hasattr(value, "__setitem__") or isinstance(value, set)
            is_reserved = name.startswith("__") or hasattr(Config, name) or callable(value)
            if is_mutable and not is_reserved:
                vars(model).setdefault(name, copy.deepcopy(value))
    return model


def describe_learner(template: Template) -> dict[str, Any]:
    """Return what `template` ``hears``, and its ``parameters`` as far as they are declared."""
    with isolate_learner(template, {}):
        model = create_instance(template)
    options = template.options if isinstance(template, LearnerSpec) else {}
    parameters = model.get_params() if isinstance(model, Model) else options
    return {"hears": model.hears, "parameters": parameters}


@contextmanager
def isolate_learner(template: Template, modules: dict[str, ModuleType], seed: int = 0) -> Iterator:
    """Run a user's code with its own `modules`, and with the global generators set to `seed`.

    `modules` holds those imported from beside its file, and is updated in place. An exception keeps
    its type, and gets a note that names the learner, the file and the line.
    """
    if is_built_in(template):
        yield
        return
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if isinstance(template, LearnerSpec) and template.file:
            stack.enter_context(_use_local_modules(template.file.parent, modules))
        if log_path := os.environ.get(hashing.READ_LOG_VARIABLE):
            _install_audit_hook()
            _read_logs.append(log_path)
            stack.callback(_read_logs.pop)
        try:
            yield
        except Exception as error:
            for frame in reversed(traceback.extract_tb(error.__traceback__)):
                if not frame.filename.startswith(_INSTALLED_PREFIXES):
                    location = f"{frame.filename}, line {frame.lineno}, in {frame.name}"
                    error.add_note(f"Raised by the learner {_get_label(template)}: {location}.")
                    break
            raise


@contextmanager
def _use_local_modules(directory: Path, modules: dict[str, ModuleType]) -> Iterator[None]:
    """Import from `directory` first, and keep its modules in `modules` between uses."""
    with os.scandir(directory) as entries:
        names = {entry.name for entry in entries if entry.name.endswith(".py") or entry.is_dir()}
    stems = {name.removesuffix(".py") for name in names}
    stems -= {*sys.stdlib_module_names, "__main__", "wordcues"}
    packages = {s for s in stems if f"{s}.py" in names or isfile(directory / s / "__init__.py")}  # noqa: PTH113
    shadowed_modules = _pop_modules(packages)
    unimported_stems = stems - sys.modules.keys()
    sys.modules.update(modules)
    sys.path.insert(0, str(directory))
    # A bytecode file can hide an edit that is made within the same second.
    dont_write_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        # A directory without __init__.py is imported as a package whose __file__ is None.
        for stem in unimported_stems:
            if getattr(sys.modules.get(stem), "__file__", "") is None:
                packages.add(stem)
        modules.update(_pop_modules(packages))
        sys.modules.update(shadowed_modules)
        sys.path.remove(str(directory))
        sys.dont_write_bytecode = dont_write_bytecode


def _pop_modules(packages: set[str]) -> dict[str, ModuleType]:
    """Remove `packages` and their submodules from ``sys.modules``, and return them."""
    if packages.isdisjoint(sys.modules):
        return {}
    names = [name for name in sys.modules if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


@cache
def _install_audit_hook() -> None:
    sys.addaudithook(_log_read)


def _log_read(event: str, arguments: tuple[Any, ...]) -> None:
    """Log each file that a learner opens for reading, so that a sweep can detect its change."""
    if event != "open" or not _read_logs:
        return
    file, _, flags = arguments
    if isinstance(file, int) or flags & (os.O_WRONLY | os.O_RDWR):
        return
    path = Path(os.fsdecode(file)).absolute()
    if not str(path).startswith(_INSTALLED_PREFIXES) and path.suffix != ".pyc":
        with Path(_read_logs[-1]).open("a", encoding="utf-8") as log:
            log.write(json.dumps([str(path), read_file_state(path)]) + "\n")
