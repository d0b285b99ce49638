"""``make book``: execute the chapters that are out of date, render them, check the verdicts."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

import joblib
import matplotlib.font_manager  # noqa: F401  (builds the font cache before a chapter would)
import pandas as pd
import yaml

from tools.build_progress import RENDERING, BuildProgress, read_expected_seconds
from tools.render import render_book
from wordcues.chapters import catalog
from wordcues.errors import InputError, RunError, format_unknown_name
from wordcues.files.output_directory import lock_output_directory
from wordcues.files.results import read_result_table
from wordcues.runner import jobs
from wordcues.runner.cli import handle_interrupts

ROOT = Path(__file__).parents[1]
#: Each preset's directory, which contains its ``results`` and its ``html``.
BUILD_DIRECTORIES = {"full": Path("_build"), "quick": Path("_build", "quick")}


def read_parts() -> list[list[str]]:
    """Return the chapter names of each part in ``_toc.yml``, without the scorecard."""
    table_of_contents = yaml.safe_load((ROOT / "_toc.yml").read_text())
    parts = []
    for part in table_of_contents["parts"]:
        paths = [Path(page["file"]) for page in part["chapters"]]
        names = [path.name for path in paths if path.parent.name == "notebooks"]
        if names and names != ["scorecard"]:
            parts.append(names)
    return parts


def create_job(name: str, preset: str) -> tuple[jobs.Job, Path]:
    """Return the job of the chapter `name` under `preset`, and its output directory."""
    results_directory = BUILD_DIRECTORIES[preset] / "results"
    parameters = {"preset": preset}
    if name == "scorecard":
        parameters["results_dir"] = str(results_directory)
    return jobs.create_job(catalog.find_notebook(name), parameters), results_directory / name


def is_up_to_date(name: str, preset: str) -> bool:
    """Return whether the results of the chapter `name` under `preset` match its current inputs."""
    try:
        job, directory = create_job(name, preset)
    except InputError:  # `execute_chapter` reports it
        return False
    return jobs.is_job_complete(job, directory) and (directory / f"{name}.ipynb").exists()


def find_outdated_chapters(names: list[str], preset: str) -> list[str]:
    """Return the chapters in `names` that must be executed under `preset`."""
    outdated = [name for name in names if not is_up_to_date(name, preset)]
    if outdated and "scorecard" in names and "scorecard" not in outdated:
        outdated.append("scorecard")  # it reads the other chapters' results
    return outdated


def execute_chapter(name: str, preset: str, workers: int | None, progress: BuildProgress) -> bool:
    """Execute the chapter `name` on `workers` cores, and return whether that succeeded."""
    try:
        job, directory = create_job(name, preset)
        with lock_output_directory(directory), progress.track_step(name):
            progress.print_status(f"{name}: executing")
            jobs.validate_output_directory(job, directory)
            jobs.save_job_outputs(jobs.execute_job(job, directory, workers), directory)
    except (InputError, RunError) as error:
        print(f"{name} failed: {error}", file=sys.stderr, flush=True)
        return False
    progress.print_status(f"{name}: done in {jobs.read_run_record(directory)['seconds']:.0f} s")
    return True


def execute_chapters(names: list[str], preset: str, progress: BuildProgress) -> list[str]:
    """Execute the chapters in `names` concurrently, and return those that failed.

    The chapters of a part share compiled kernels and cached results, so concurrent chapters come
    from different parts. A quick chapter is mostly start-up, and gets one core. At full scale two
    parts run at once, each with a worker per core, so that one computes while the other plots. The
    longest parts start first, so that both cores stay busy until the end.
    """
    queues = [[name for name in part if name in names] for part in read_parts()]
    if preset == "quick":
        queues = [[name] for batch in zip_longest(*queues) for name in batch if name]
        thread_count = joblib.cpu_count()
        workers = 1
    else:
        queues.sort(key=lambda queue: -sum(progress.expected_seconds[name] for name in queue))
        thread_count = min(2, joblib.cpu_count())
        workers = None

    def execute_queue(queue: list[str]) -> list[str]:
        """Execute the chapters in `queue` in order, and return those that failed."""
        return [name for name in queue if not execute_chapter(name, preset, workers, progress)]

    executor = ThreadPoolExecutor(thread_count)
    failed_names = [name for failures in executor.map(execute_queue, queues) for name in failures]
    if "scorecard" in names and not failed_names:
        return execute_queue(["scorecard"])
    return failed_names


def find_changed_verdicts(results_directory: Path) -> list[str]:
    """Return a message for each verdict in `results_directory` that is not the recorded one."""
    paths = [results_directory / "scorecard" / name for name in ("claims.csv", "predictions.csv")]
    claims = pd.concat([read_result_table(path, dtype=str) for path in paths]).fillna("")
    return [
        f"{row.id}: {row.verdict or 'no verdict'}, but recorded as {row.recorded or 'nothing'}"
        for row in claims.itertuples()
        if not row.verdict or row.verdict not in row.recorded.split("|")
    ]


def build_book(preset: str, preview_chapters: list[str]) -> None:
    """Build the book under `preset`, or only a preview if there are `preview_chapters`."""
    all_chapters = [name for part in read_parts() for name in part] + ["scorecard"]
    if unknown_names := [name for name in preview_chapters if name not in all_chapters]:
        sys.exit(format_unknown_name("chapter", unknown_names[0], all_chapters))
    if not os.environ.get("WORDCUES_CACHE"):
        os.environ["WORDCUES_CACHE"] = str(ROOT / "_build" / "cache")
    is_preview = bool(preview_chapters)
    chapters = preview_chapters or all_chapters
    build_directory = BUILD_DIRECTORIES[preset]
    html_directory = Path("_build", "preview") if is_preview else build_directory / "html"
    outdated = find_outdated_chapters(chapters, preset)
    progress = BuildProgress(read_expected_seconds(preset, [*outdated, RENDERING]), len(chapters))
    if outdated:
        progress.print_status("results that are in the cache will shorten this")
    with progress.report_periodically():
        if failed_names := execute_chapters(outdated, preset, progress):
            sys.exit(f"These chapters failed: {', '.join(failed_names)}")
        with progress.track_step(RENDERING):
            progress.print_status(RENDERING)
            render_book(
                ROOT,
                ROOT / build_directory,
                ROOT / html_directory,
                chapters,
                preset,
                preview=is_preview,
            )
    if outdated == all_chapters:
        progress.write_measurements(preset, build_directory / "results" / "build_times.csv")
    print(f"The book is at {html_directory / 'index.html'}")
    if preset == "full" and not is_preview:
        messages = find_changed_verdicts(build_directory / "results")
        if messages:
            sys.exit("\n".join(["Verdicts differ from lib/wordcues/data/claims:", *messages]))


def main() -> None:
    """Parse the command line, and build the book."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=list(BUILD_DIRECTORIES), default="full")
    parser.add_argument("only", nargs="*", help="preview these chapters alone")
    arguments = parser.parse_args()
    with handle_interrupts():
        build_book(arguments.preset, arguments.only)


if __name__ == "__main__":
    main()
