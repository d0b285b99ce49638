"""The arguments and messages of the ``wordcues`` command. Slow imports wait until they are used."""

import io
import re
import signal
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from wordcues.chapters import catalog
from wordcues.errors import InputError, RunError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`. Return 0, 1 for a failed run, or 2 for invalid input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows cannot encode IPA
    options = _create_parser().parse_args(arguments)
    try:
        with handle_interrupts():
            options.command(options)
    except (InputError, RunError, OSError) as error:
        _print_to_stderr(f"wordcues: {error}", *getattr(error, "__notes__", ()))
        return 2 if isinstance(error, InputError) else 1
    return 0


@contextmanager
def handle_interrupts() -> Iterator[None]:
    """On Ctrl-C or SIGTERM, unwind the block, then terminate this process and its kernels."""

    def raise_interrupt(signal_number: int, _: object) -> NoReturn:
        raise KeyboardInterrupt(signal_number)

    previous_handler = signal.signal(signal.SIGTERM, raise_interrupt)
    try:
        yield
    except KeyboardInterrupt as error:
        from wordcues.core.process import terminate_process_tree

        try:
            notes = getattr(error, "__notes__", ())
            _print_to_stderr("\nInterrupted. Runs that had finished are kept.", *notes)
        finally:
            terminate_process_tree(128 + (error.args[0] if error.args else signal.SIGINT))
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _print_to_stderr(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)


class _VersionAction(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print("wordcues", version("wordcues"))
        parser.exit()


def _create_parser() -> ArgumentParser:
    description = "Re-run two studies of how listeners find words in speech."
    parser = ArgumentParser(prog="wordcues", description=description)
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="print the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    listing = commands.add_parser("list", help="list the chapters, or one chapter's parameters")
    listing.add_argument("chapter", nargs="?", metavar="CHAPTER")
    listing.set_defaults(command=_print_catalog)
    run = commands.add_parser("run", help="execute one chapter")
    sweep = commands.add_parser("sweep", help="execute a chapter over a grid of parameters")
    for command in (run, sweep):
        command.set_defaults(command=_execute_chapter, grid=None)
        command._negative_number_matcher = re.compile(r"-\.?\d")  # so that -1e-3 is a value
        command.add_argument("chapter", metavar="CHAPTER", help="a chapter name or a notebook path")
        command.add_argument(
            "-p",
            dest="parameters",
            nargs=2,
            action="append",
            default=[],
            metavar=("NAME", "VALUE"),
            help="set a parameter; 'wordcues list CHAPTER' shows them",
        )
        command.add_argument("--out", required=True, metavar="DIR", help="the output directory")
    sweep.add_argument(
        "--grid",
        required=True,
        nargs="+",
        action="extend",
        metavar="NAME=V1,V2",
        help="a parameter's values, or the path of a .toml file of grids",
    )
    sweep.add_argument("--jobs", type=int, metavar="N", help="parallel runs (default: 1 per core)")
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="send the runs to a Dask cluster")
    return parser


def _print_catalog(options: Namespace) -> None:
    if options.chapter:
        parameters = catalog.read_parameters(catalog.find_notebook(options.chapter)).items()
        rows = {f"{name} = {entry.default!r}": entry.description for name, entry in parameters}
    else:
        rows = {name: catalog.read_title(path) for name, path in catalog.list_chapters().items()}
    width = min(32, max(map(len, rows), default=0))
    for label, description in rows.items():
        print(f"{label:{width}}  {description}".rstrip())


def _execute_chapter(options: Namespace) -> None:
    """Execute the run or sweep in `options`, and repeat its pages' notes on the user's files."""
    notebook = catalog.find_notebook(options.chapter)
    if not options.out.strip():
        raise InputError("--out is empty")
    directory = Path(options.out)
    from wordcues.runner import jobs

    jobs.check_unique_names([name for name, _ in options.parameters])
    if options.grid:
        from wordcues.runner import sweep

        grid = sweep.read_grid(notebook, options.grid, dict(options.parameters))
        runs = sweep.run_sweep(notebook, grid, directory, options.jobs, options.scheduler)
        message = f"Wrote the joined tables and the summary to {directory}."
    else:
        jobs.run_notebook(notebook, dict(options.parameters), directory, _print_to_stderr)
        runs = [directory]
        page_path = directory / f"{notebook.stem}.html"
        message = f"Wrote {page_path}, with the notebook and its tables beside it."
    notes = (note for run in runs for note in jobs.read_run_record(run).get("notes", []))
    for note in dict.fromkeys(notes):
        print(f"Note: {note}")
    print(message)
