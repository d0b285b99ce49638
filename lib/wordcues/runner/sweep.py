"""Run a notebook over a grid of parameters, locally or on a Dask cluster, and join the results."""

import json
import math
import re
import sys
import textwrap
import tomllib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

from wordcues.chapters import FIGURE_DIRECTORY, catalog
from wordcues.core.storage import create_temporary_directory
from wordcues.errors import InputError, RunError
from wordcues.files import output_directory
from wordcues.files.results import join_tables, read_result_table, write_table
from wordcues.files.tables import read_text
from wordcues.learners.registry import split_values
from wordcues.runner import jobs
from wordcues.settings import FILE_PARAMETERS, MAX_WORKERS
from wordcues.stats import HEADLINE_COLUMNS, compute_error_bars
from wordcues.synthesis.voice import MBROLA_PREFIX

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_RUNS = 10_000
MAX_PANELS = 12
MAX_LINES = 8  # in a panel: the number of colours
SUMMARY_FIGURE_FILE = "sweep-summary.png"
WORKER_POLL_INTERVAL_S = 30  # between two reports that a cluster has no worker


class Grid(NamedTuple):
    """The values of each `swept` parameter, and the `fixed` parameters that all runs share."""

    swept: dict[str, list[Any]]
    fixed: dict[str, Any]


class GridPoint(NamedTuple):
    """One run of a sweep: its `job`, and the text of each swept value in `labels`."""

    labels: dict[str, str]
    job: jobs.Job

    @property
    def name(self) -> str:
        """The swept values, as in ``gap_ms=25 seed=1``."""
        return " ".join(f"{name}={text}" for name, text in self.labels.items())

    @property
    def subdirectory(self) -> str:
        """The name of the run's directory, which no run with different results shares."""
        return f"{re.sub(r'[^A-Za-z0-9=.-]+', '_', self.name)[:80]}_{self.job.key}"


def read_grid(notebook: Path, flags: Sequence[str], parameters: Mapping[str, Any]) -> Grid:
    """Merge `flags` (``NAME=V1,V2`` or a TOML file) with the fixed `parameters` of `notebook`."""
    grid = Grid({}, dict(parameters))
    names = list(parameters)
    for flag in flags:
        name, separator, values = flag.partition("=")
        if flag.lower().endswith(".toml") and (not separator or Path(flag).is_file()):
            swept, fixed = _read_grid_file(Path(flag), notebook)
        elif separator:
            swept, fixed = Grid({name.strip(): split_values(values)}, {})
        else:
            raise InputError(f"--grid {flag}: write NAME=V1,V2 without spaces, or a .toml file")
        names += [*swept, *fixed]
        grid.swept.update(swept)
        grid.fixed.update(fixed)
    jobs.check_unique_names(names)
    if incomplete := [name for name, values in grid.swept.items() if not values or "" in values]:
        raise InputError("\n".join(f"{name}: a value is missing" for name in incomplete))
    return grid


def _read_grid_file(path: Path, notebook: Path) -> Grid:
    """Read the TOML file `path`. Relative paths in it start from its directory."""
    try:
        sections = tomllib.loads(read_text(path))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    swept, fixed = sections.pop("grid", None), sections.pop("parameters", {})
    if sections or not swept or not isinstance(swept, dict) or not isinstance(fixed, dict):
        raise InputError(f"{path}: put lists of values under [grid], the rest under [parameters]")
    if scalars := [name for name, values in swept.items() if not isinstance(values, list)]:
        raise InputError(f"{path}: under [grid], give a list of values for {', '.join(scalars)}")
    file_parameters = FILE_PARAMETERS.get(catalog.find_source_chapter(notebook) or "", ())

    def resolve_path(name: str, value: Any) -> Any:
        if name == "learners":
            learners = split_values(value) if isinstance(value, str) else map(str, value)
            return [str(path.parent / text) if ".py:" in text else text for text in learners]
        if name == "voice" and str(value).startswith(MBROLA_PREFIX):
            database = path.parent / value.removeprefix(MBROLA_PREFIX)
            return f"{MBROLA_PREFIX}{database}" if database.exists() else value
        is_path = name in file_parameters and isinstance(value, str) and value not in ("", "None")
        return str(path.parent / value) if is_path else value

    return Grid(
        {name: [resolve_path(name, value) for value in values] for name, values in swept.items()},
        {name: resolve_path(name, value) for name, value in fixed.items()},
    )


def expand_grid(notebook: Path, grid: Grid) -> list[GridPoint]:
    """Return the distinct runs of `notebook` in `grid`. One InputError lists every problem."""
    if (run_count := math.prod(map(len, grid.swept.values()))) > MAX_RUNS:
        raise InputError(f"the grid has {run_count:,} runs; a sweep takes at most {MAX_RUNS:,}")
    points = {}
    problems = []
    digest_cache: dict[tuple, Any] = {}
    for values in product(*grid.swept.values()):
        parameters = grid.fixed | dict(zip(grid.swept, values, strict=True))
        try:
            job = jobs.create_job(notebook, parameters, digest_cache)
        except InputError as error:
            problems += str(error).splitlines()
        else:
            labels = {name: _format_value(job.parameters.get(name)) for name in grid.swept}
            point = GridPoint(labels, job)
            points[point.subdirectory] = point  # 25 and 25.0 are one run
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))
    return list(points.values())


def _format_value(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def run_sweep(
    notebook: Path,
    grid: Grid,
    directory: Path,
    max_concurrent_runs: int | None = None,
    scheduler: str | None = None,
) -> list[Path]:
    """Run `notebook` at each point of `grid` that `directory` lacks, and join the tables.

    Only this process writes to `directory`, so the same call resumes after any interruption.
    Returns the runs' directories, or raises RunError at the end if a run failed.
    """
    if max_concurrent_runs is not None and not 1 <= max_concurrent_runs <= MAX_WORKERS:
        raise InputError(f"--jobs {max_concurrent_runs}: must be from 1 to {MAX_WORKERS:,}")
    if scheduler == "":
        raise InputError("--scheduler is empty")
    points = {directory / point.subdirectory: point for point in expand_grid(notebook, grid)}
    with output_directory.lock_output_directory(directory):
        _validate_sweep_directory(notebook.stem, directory)
        pending_jobs = {}
        for path, point in points.items():
            output_directory.recover_pending_commit(path)
            if not jobs.is_job_complete(point.job, path):
                jobs.validate_output_directory(point.job, path)
                pending_jobs[path] = point.job
        allocation = allocate_cores(pending_jobs.values(), max_concurrent_runs, joblib.cpu_count())
        failures = {}
        with (
            _connect_cluster(scheduler) if scheduler else _start_threads(*allocation) as submit_job,
            tqdm(total=len(points), initial=len(points) - len(pending_jobs), unit="run") as bar,
        ):
            futures = {submit_job(job, path): path for path, job in pending_jobs.items()}
            for future in as_completed(futures):
                path = futures.pop(future)  # frees the outputs once they are saved
                try:
                    jobs.save_job_outputs(future.result(), path)
                except Exception as error:  # the remaining runs continue after any failure
                    failures[path] = str(error) or type(error).__name__
                    bar.write(f"{points[path].name} failed: {failures[path]}", file=sys.stderr)
                bar.update()
        # If every run failed, the earlier joined tables stay.
        if len(failures) < len(points) or not output_directory.read_manifest(directory):
            _join_runs(points, failures, directory)
        if failures:
            names = "".join(f"\n  {points[path].name}" for path in points if path in failures)
            count = f"{len(failures)} of {len(points)}"
            raise RunError(f"{count} runs failed and are not joined:{names}")
    return list(points)


def allocate_cores(
    pending_jobs: Collection[jobs.Job], max_concurrent_runs: int | None, core_count: int
) -> tuple[int, int]:
    """Divide `core_count` among `pending_jobs`: return concurrent runs, and workers per run."""
    workers = max((job.parameters.get("workers") or 1 for job in pending_jobs), default=1)
    run_count = max(1, min(len(pending_jobs), max_concurrent_runs or core_count // workers))
    return run_count, max(1, core_count // run_count)


def _validate_sweep_directory(chapter: str, directory: Path) -> None:
    index_path = directory / jobs.SWEEP_INDEX_FILE
    manifest = output_directory.read_manifest(directory)
    output_directory.check_overwrite(directory, [index_path.name, SUMMARY_FIGURE_FILE, *manifest])
    if jobs.read_run_record(directory):
        raise InputError(f"{directory} holds a single run; change --out")
    if index_path.exists():
        run_names = read_result_table(index_path, dtype=str)["run_folder"]
        chapters = (jobs.read_run_record(directory / name).get("chapter") for name in run_names)
        if (previous_chapter := next(filter(None, chapters), chapter)) != chapter:
            raise InputError(f"{directory} holds a sweep of {previous_chapter}; change --out")


@contextmanager
def _start_threads(run_count: int, workers: int) -> Iterator[Callable[..., Future]]:
    """Yield a function that submits a job to one of `run_count` threads, to await its kernel."""
    executor = ThreadPoolExecutor(run_count)
    try:
        yield lambda job, directory: executor.submit(jobs.execute_job, job, directory, workers)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _connect_cluster(address: str) -> Iterator[Callable[..., Future]]:
    """Yield a function that submits a job to the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs the extra: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: {error}") from None
    stopped = Event()

    def report_missing_workers() -> None:
        while not stopped.wait(WORKER_POLL_INTERVAL_S):
            if client.status == "running" and not client.nthreads():
                message = f"No worker is connected to {address}. Start one, or stop with Ctrl-C."
                tqdm.write(message, file=sys.stderr)

    with client:
        Thread(target=report_missing_workers, daemon=True).start()
        try:
            yield partial(client.get_executor(pure=False).submit, _execute_on_worker)
        finally:
            stopped.set()


def _execute_on_worker(job: jobs.Job, directory: Path) -> jobs.JobOutputs:
    """Execute `job` until its task is cancelled. Dask itself does not stop a running task."""
    from distributed import get_worker

    task = get_worker().state.tasks[get_worker().get_current_task()]
    return jobs.execute_job(job, directory, 1, is_cancelled=lambda: task.state == "cancelled")


def _join_runs(points: dict[Path, GridPoint], failures: dict[Path, str], directory: Path) -> None:
    """Commit the joined tables of `points` not in `failures`, their index and their figure."""
    tables = defaultdict(list)
    index_rows = []
    for path, point in points.items():
        failure = failures.get(path)
        index_rows.append({**point.labels, "run_folder": path.name, "run_failure": failure})
        if failure is None:
            for name in jobs.list_tables(path):
                if not name.startswith(f"{FIGURE_DIRECTORY}/"):
                    tables[name].append((point.labels, path / name))
    with create_temporary_directory() as draft:
        for name in sorted(tables):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            join_tables(tables[name], draft / name)
        write_table(pd.DataFrame(index_rows), draft / jobs.SWEEP_INDEX_FILE)
        swept_names = list(next(iter(points.values())).labels)
        plot_summary(draft / "summary.csv", swept_names).savefig(draft / SUMMARY_FIGURE_FILE)
        output_directory.commit_outputs(output_directory.read_files(draft), directory)


def plot_summary(path: Path, swept_names: list[str]) -> "Figure":
    """Plot each measure of the joined table `path` against the first of `swept_names` but seed."""
    from matplotlib.figure import Figure  # slow to import

    from wordcues import plots

    plots.apply_style()
    x_name = next((name for name in swept_names if name != "seed"), "seed")
    text_columns = [*swept_names, *(f"swept_{name}" for name in swept_names), "condition"]
    dtypes = dict.fromkeys(text_columns, str)
    table = read_result_table(path, dtype=dtypes) if path.exists() else pd.DataFrame()
    panels = []
    if set(HEADLINE_COLUMNS) <= set(table):
        for measure, rows in _pool_seeds(table, swept_names, x_name).groupby("measure", sort=False):
            panel_indices = pd.factorize(rows["line"])[0] // MAX_LINES
            panels += [(str(measure), panel_rows) for _, panel_rows in rows.groupby(panel_indices)]
    title = "Means with 95% intervals"
    if not panels:
        title = "Nothing to draw: these runs name no measures in summary.csv"
    elif len(panels) > MAX_PANELS:
        title += f" (the first {MAX_PANELS} of {len(panels)} panels)"
        panels = panels[:MAX_PANELS]
    figure = Figure(figsize=(plots.FIGURE_WIDTH * 1.5, 0.6 + 2.8 * len(panels)))
    figure.suptitle(title)
    for number, (measure, rows) in enumerate(panels, 1):
        ax = figure.add_subplot(len(panels), 1, number)
        _plot_lines(ax, rows, plots.COLOUR_CYCLE)
        for chance in rows["chance"].dropna().unique():
            ax.axhline(chance, color=plots.GREY, linestyle=":")
        ax.set(xlabel=x_name, ylabel=textwrap.fill(measure, 30, break_on_hyphens=False))
    return figure


def _pool_seeds(table: pd.DataFrame, swept_names: list[str], x_name: str) -> pd.DataFrame:
    """Average `table` over seeds only, as independent samples of equal size."""
    values = {name: table.get(f"swept_{name}", table[name]) for name in swept_names}
    labels = table["condition"].fillna("")
    for name in swept_names:
        if name not in (x_name, "seed"):
            labels += f"; {name} = " + values[name]
    table = table.assign(line=labels.str.lstrip("; "), x=values[x_name])
    keys = ["measure", "line", "x", "chance"]
    rows = []
    for key, seeds in table.groupby(keys, sort=False, dropna=False):
        mean = seeds["ours"].mean()
        below, above = np.hypot.reduce(compute_error_bars(seeds), axis=1) / len(seeds)
        rows.append((*key, mean, mean - below, mean + above))
    return pd.DataFrame(rows, columns=[*keys, "ours", "low", "high"])


def _plot_lines(ax: "Axes", rows: pd.DataFrame, colours: Sequence[str]) -> None:
    positions = pd.to_numeric(rows["x"], errors="coerce")
    is_numeric = positions.notna().all()
    if not is_numeric:
        codes, labels = pd.factorize(rows["x"])
        positions = pd.Series(codes, rows.index)
        ax.set_xticks(range(len(labels)), [textwrap.fill(text, 18) for text in labels])
    lines = rows.assign(position=positions).groupby("line", sort=False)
    # Each line has a horizontal offset, so that no error bar hides another.
    offset = 0.006 * (np.ptp(positions.to_numpy()) or 1) * (1 if is_numeric else 6)
    for index, (name, line) in enumerate(lines):
        line = line.sort_values("position")
        x = line["position"] + offset * (index - (len(lines) - 1) / 2)
        label = textwrap.fill(str(name), 40)
        fmt = "o-" if is_numeric else "o"
        ax.errorbar(
            x, line["ours"], compute_error_bars(line), fmt=fmt, color=colours[index], label=label
        )
    if rows["line"].any():
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
