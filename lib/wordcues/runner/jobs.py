"""One run of a notebook: validate it, execute it on any machine, and save its outputs."""

import errno
import hashlib
import html
import json
import platform
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import nbformat

from wordcues import chapters
from wordcues.chapters import FIGURE_DIRECTORY, catalog
from wordcues.core import hashing
from wordcues.core.storage import PACKAGE_DIRECTORY, create_temporary_directory, read_file_state
from wordcues.errors import InputError, RunError
from wordcues.files import output_directory
from wordcues.files.output_directory import FAILED_SUFFIX, RECORD_FILE, find_intact_files
from wordcues.learners.registry import parse_learner, split_values
from wordcues.runner import export, kernel
from wordcues.settings import FILE_PARAMETERS
from wordcues.synthesis.voice import TRACT

_SOURCE_SUFFIXES = {".py", ".csv", ".json", ".gz", ".ogg", ".html", ".js"}  # and no backup files
SWEEP_INDEX_FILE = "sweep-runs.csv"


class Job(NamedTuple):
    """A validated run, with the `digests`, `cwd` and dependency `versions` at its creation."""

    notebook: Path
    parameters: dict[str, Any]
    digests: dict[str, Any]
    cwd: Path
    versions: dict[str, str]

    @property
    def key(self) -> str:
        """A digest of everything that the results depend on."""
        parameters = {name: value for name, value in self.parameters.items() if name != "workers"}
        serialized = json.dumps([parameters, self.digests], sort_keys=True)
        return hashlib.sha256(serialized.encode()).hexdigest()[:12]


class JobOutputs(NamedTuple):
    """The content of a job's `files` by name, and the message of its `failure`, if any."""

    files: dict[str, bytes]
    failure: str | None = None


def run_notebook(
    notebook: Path,
    parameters: Mapping[str, Any],
    directory: Path,
    report_progress: Callable[[str], object] = lambda line: None,
) -> None:
    """Execute `notebook` with `parameters`, and commit its outputs to `directory`."""
    if catalog.find_source_chapter(notebook) and "results_dir" in catalog.read_parameters(notebook):
        parameters = {"results_dir": str(directory.resolve().parent), **parameters}
    job = create_job(notebook, parameters)
    with output_directory.lock_output_directory(directory):
        validate_output_directory(job, directory)
        save_job_outputs(execute_job(job, directory, report_progress=report_progress), directory)


def check_unique_names(names: list[str]) -> None:
    """Raise InputError if a parameter occurs more than once in `names`."""
    if duplicates := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"given twice: {', '.join(duplicates)}")


def create_job(
    notebook: Path, parameters: Mapping[str, Any], digest_cache: dict[tuple, Any] | None = None
) -> Job:
    """Validate `parameters` for `notebook`. Jobs that share a `digest_cache` hash inputs once."""
    if "out_dir" in parameters:
        raise InputError("out_dir is set by --out")
    typed_values = catalog.validate_notebook_parameters(notebook, parameters)
    values = json.loads(json.dumps(typed_values))  # tuples become lists
    cwd = Path.cwd()
    if chapter := catalog.find_source_chapter(notebook):
        names = [name for name in FILE_PARAMETERS.get(chapter, ()) if values.get(name)]
        if missing := [name for name in names if not Path(values[name]).is_file()]:
            problems = (f"{name} = {values[name]!r}: no such file" for name in missing)
            raise InputError("\n".join(problems))
        if "learners" in values:
            for learner in split_values(values["learners"]):
                parse_learner(learner)
        if values.get("voice", TRACT) != TRACT:
            _locate_voice(values["voice"], cwd)
    input_paths = tuple(_find_input_paths(values, cwd))
    digest_cache = {} if digest_cache is None else digest_cache
    if input_paths not in digest_cache:
        digest_cache[input_paths] = _hash_inputs(notebook, input_paths)
    return Job(notebook, values, digest_cache[input_paths], cwd, hashing.get_dependency_versions())


def _locate_voice(voice: str, cwd: Path) -> Path:
    from wordcues.synthesis import mbrola  # slow to import

    return mbrola.locate_voice(voice, cwd)


def _find_input_paths(parameters: Mapping[str, Any], cwd: Path) -> Iterator[tuple[str, Path]]:
    """Yield each name in `parameters` with each existing path, from `cwd`, in its value."""
    for name, value in sorted(parameters.items()):
        candidates = value if isinstance(value, list) else [value]
        if name == "learners" and isinstance(value, str):
            candidates = []
            for learner in split_values(value):
                if ".py:" in learner:  # FILE.py:CLASS(...), whose quoted arguments may be paths
                    stem, call = learner.split(".py:", 1)
                    candidates += [f"{stem}.py", *re.findall(r"""['"]([^'"]+)['"]""", call)]
        if name == "voice" and isinstance(value, str):
            with suppress(InputError):
                candidates = [str(_locate_voice(value, cwd))]
        for candidate in candidates:
            with suppress(OSError):  # too long to be a path
                if isinstance(candidate, str) and (cwd / candidate).exists():
                    yield name, cwd / candidate


def _hash_inputs(notebook: Path, input_paths: Iterable[tuple[str, Path]]) -> dict[str, Any]:
    """Return digests of the library, `notebook`, `input_paths` and the files that those name."""
    file_digests: dict[str, list[str]] = {}
    for name, path in input_paths:
        files = [path]
        with suppress(SyntaxError, InputError):  # the chapter reports these
            if name == "learners" and path.suffix == ".py":
                files = hashing.find_imported_files(path)
            elif name == "results_dir":
                evidence = [*path.glob("*/evidence.csv"), *path.glob("*/prediction_evidence.csv")]
                files += sorted(evidence)
            elif name == "probes":
                from wordcues.files import audio, tables  # slow to import

                table = tables.read_table(path, ["file"], ["familiarization"])
                file_names = dict.fromkeys(table.rows.to_numpy().flat)
                files += [audio.locate_file(path.parent, file_name) for file_name in file_names]
        for file in filter(Path.is_file, files):
            file_digests.setdefault(name, []).append(hashing.hash_file(file))
    notebook_digest = hashing.hash_file(notebook)
    return {"library": hash_library(), "notebook": notebook_digest, "files": file_digests}


def hash_library() -> str:
    """Return a digest of the library's source and data, and of its dependencies' versions."""
    digest = hashlib.sha256(" ".join(hashing.get_dependency_versions().values()).encode())
    paths = (path for path in PACKAGE_DIRECTORY.rglob("*") if path.suffix in _SOURCE_SUFFIXES)
    for name in sorted(path.relative_to(PACKAGE_DIRECTORY).as_posix() for path in paths):
        if "/." not in f"/{name}":
            digest.update(name.encode() + (PACKAGE_DIRECTORY / name).read_bytes())
    return digest.hexdigest()[:16]


def read_run_record(directory: Path) -> dict[str, Any]:
    """Return the ``run.json`` in `directory`, or an empty dict if it is missing or edited."""
    is_intact = find_intact_files(directory, [RECORD_FILE])
    return json.loads((directory / RECORD_FILE).read_bytes()) if is_intact else {}


def list_tables(directory: Path) -> list[str]:
    """Return the names of the CSV files in the manifest of `directory`."""
    return [name for name in output_directory.read_manifest(directory) if name.endswith(".csv")]


def is_job_complete(job: Job, directory: Path) -> bool:
    """Return whether `directory` has the unedited tables of `job`, from unchanged input files."""
    record = read_run_record(directory)
    for path, state in record.get("learner_reads", []):
        if read_file_state(Path(path)) != (tuple(state) if state else None):
            return False
    tables = set(list_tables(directory))
    return record.get("key") == job.key and find_intact_files(directory, tables) == tables


def validate_output_directory(job: Job, directory: Path) -> None:
    """Raise InputError if `directory` has a sweep, another chapter's run, or a conflicting file."""
    name = job.notebook.stem
    manifest = output_directory.read_manifest(directory)
    file_names = [RECORD_FILE, f"{name}.ipynb", f"{name}.html", *manifest]
    output_directory.check_overwrite(directory, file_names)
    if SWEEP_INDEX_FILE in manifest:
        raise InputError(f"{directory} holds a sweep; change --out")
    if (previous_chapter := read_run_record(directory).get("chapter", name)) != name:
        raise InputError(f"{directory} holds a run of {previous_chapter}; change --out")


def execute_job(
    job: Job,
    directory: Path,
    workers: int | None = None,
    report_progress: Callable[[str], object] = lambda line: None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> JobOutputs:
    """Execute `job` with `workers` processes. Its outputs refer to `directory`, but are unsaved."""
    start_time = time.monotonic()
    name = job.notebook.stem
    if not job.notebook.exists():  # a cluster's worker may have the package at another path
        job = job._replace(notebook=catalog.find_notebook(name))
    declared_parameters = catalog.read_parameters(job.notebook)
    _check_inputs_unchanged(job)
    try:
        with create_temporary_directory() as run_directory:
            out_dir = run_directory / "out"
            out_dir.mkdir()
            parameters: dict[str, Any] = {}
            if "out_dir" in declared_parameters:
                parameters["out_dir"] = str(out_dir)
            if workers and "workers" in declared_parameters:
                parameters["workers"] = workers
            parameters |= job.parameters
            notebook = kernel.execute_notebook(
                job.notebook, parameters, job.cwd, run_directory, report_progress, is_cancelled
            )
            for chapter_manifest in out_dir.glob(f"{chapters.CHAPTER_MANIFEST_PREFIX}*"):
                chapter_manifest.unlink()  # the output directory's manifest replaces it
            files = output_directory.read_files(out_dir)
            read_log = run_directory / kernel.READ_LOG_FILE
            learner_reads = set(read_log.read_text().splitlines()) if read_log.exists() else set()
    except OSError as error:
        raise RunError(_add_full_disk_advice(str(error))) from None
    _check_inputs_unchanged(job)
    figure_url = f"{quote(out_dir.as_posix())}/{FIGURE_DIRECTORY}/"
    notebook = _replace_path(notebook, figure_url, f"{FIGURE_DIRECTORY}/")
    notebook = _replace_path(notebook, str(out_dir), str(directory))
    notebook_bytes = nbformat.writes(notebook).encode()
    if failure := kernel.describe_failure(notebook):
        return JobOutputs({name + FAILED_SUFFIX: notebook_bytes}, _add_full_disk_advice(failure))
    record = _create_run_record(job, notebook)
    record["learner_reads"] = [json.loads(line) for line in sorted(learner_reads)]
    record["seconds"] = round(time.monotonic() - start_time, 1)
    files[f"{name}.ipynb"] = notebook_bytes
    methods = export.format_methods(record)
    files[f"{name}.html"] = export.render_page(notebook, name, methods).encode()
    files[RECORD_FILE] = json.dumps(record, indent=2, default=repr).encode()
    return JobOutputs(files)


def save_job_outputs(outputs: JobOutputs, directory: Path) -> None:
    """Commit `outputs` to `directory`. For a failed job, add its notebook and raise RunError."""
    if outputs.failure is None:
        output_directory.commit_outputs(outputs.files, directory)
        return
    try:
        output_directory.add_outputs(outputs.files, directory)
        outcome = f"is in {directory / next(iter(outputs.files))}"
    except (InputError, OSError) as error:
        outcome = f"could not be saved: {error}"
    raise RunError(f"{outputs.failure}\nThe run so far {outcome}")


def _check_inputs_unchanged(job: Job) -> None:
    if mismatches := [
        f"{name} {installed_version} where the command has {job.versions.get(name)}"
        for name, installed_version in hashing.get_dependency_versions().items()
        if installed_version != job.versions.get(name)
    ]:
        raise RunError(f"this worker has {', and '.join(mismatches)}; install the same versions")
    digests = _hash_inputs(job.notebook, _find_input_paths(job.parameters, job.cwd))
    if not catalog.is_chapter(job.notebook):
        del digests["files"]  # a user's notebook may write to a file that a parameter names
    if changed := " and the ".join(name for name in digests if digests[name] != job.digests[name]):
        raise RunError(f"changed since the command started: the {changed} (or differs on a worker)")


def _add_full_disk_advice(message: str) -> str:
    if any(f"[Errno {code}]" in message for code in (errno.ENOSPC, errno.EDQUOT)):
        message += f"\nRuns work in the temporary directory {tempfile.gettempdir()}"
        message += ": free space there, or set TMPDIR to another."
    return message


def _replace_path(node: Any, old_path: str, new_path: str) -> Any:
    """Return the notebook's `node` with `old_path` replaced by `new_path`. Mutates its dicts."""
    if isinstance(node, dict):
        escaped_paths = {
            "text/html": html.escape(new_path),
            "source": json.dumps(new_path, ensure_ascii=False)[1:-1],  # without its quotes
        }
        for key, child in node.items():
            node[key] = _replace_path(child, old_path, escaped_paths.get(key, new_path))
    if isinstance(node, list):
        return [_replace_path(child, old_path, new_path) for child in node]
    return node.replace(old_path, new_path) if isinstance(node, str) else node


def _create_run_record(job: Job, notebook: nbformat.NotebookNode) -> dict[str, Any]:
    """Return the content of ``run.json``, from `job` and the outputs of its executed `notebook`.

    A parameter stays ``null`` only if no configuration sets it, or two configurations differ on it.
    """
    values = {name: entry.default for name, entry in catalog.read_parameters(job.notebook).items()}
    settings, learners, methods, notes = {}, {}, [], []
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            metadata = output.get("metadata", {})
            resolved = metadata.get(chapters.RESOLVED_KEY, {})
            values.update(resolved.get("parameters", {}))
            settings.update(resolved.get("settings", {}))
            learners.update(resolved.get("learners", {}))
            methods.extend(resolved.get("methods", []))
            if chapters.NOTE_KEY in metadata:
                notes.append(metadata[chapters.NOTE_KEY])
    for name, value in values.items():
        candidates = [config[name] for config in settings.values() if name in config]
        if value is None and candidates and candidates.count(candidates[0]) == len(candidates):
            values[name] = candidates[0]
    values |= job.parameters
    values.pop("out_dir", None)
    versions = {name: version(name) for name in ("wordcues", "papermill")}
    return {
        "chapter": job.notebook.stem,
        "parameters": values,
        "settings": settings,
        "learners": learners,
        "methods": methods,
        "seed": values.get("seed"),
        "versions": {"python": platform.python_version(), **versions, **job.versions},
        "digests": job.digests,
        "key": job.key,
        "notes": notes,
    }
