"""Execute a notebook with papermill, and detect the failures that papermill ignores."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbformat import NotebookNode
from traitlets import Int
from traitlets.config import Config

from wordcues.core.hashing import READ_LOG_VARIABLE
from wordcues.core.parallel import PROGRESS_LOG_VARIABLE
from wordcues.core.process import POLL_INTERVAL_S
from wordcues.errors import RunError

READ_LOG_FILE = "reads.jsonl"  # in the temporary directory
_PROGRESS_LOG_FILE = "progress.txt"
_EXCLUDED_VARIABLES = (
    "MPLBACKEND",  # any backend but the notebook's drops the figures
    "MALLOC_TRIM_THRESHOLD_",  # set by Dask; it makes large arrays slow
    "PYTHONSTARTUP",
    "JPY_PARENT_PID",
)
_ERROR_NOTE = re.compile(r"^Raised (?:by|in) the .*\.$", re.MULTILINE)  # added by the library
_MAX_SOCKET_PATH_BYTES = 100  # on the strictest system


class _IsolatedKernelManager(AsyncKernelManager):
    """Starts the current interpreter, and ignores the user's kernels and IPython profile."""

    log_descriptor = Int(config=True, help="The file descriptor for the kernel's output.")

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        directory = Path(self.connection_file).parent
        environment = {name: os.environ[name] for name in os.environ.keys() - _EXCLUDED_VARIABLES}
        for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
            environment[f"{library}_NUM_THREADS"] = "1"
        # Otherwise glibc returns each listener's arrays to the system, and page faults cost 7%.
        environment["MALLOC_TOP_PAD_"] = str(64 * 2**20)
        environment["IPYTHONDIR"] = str(directory)
        environment[PROGRESS_LOG_VARIABLE] = str(directory / _PROGRESS_LOG_FILE)
        environment[READ_LOG_VARIABLE] = str(directory / READ_LOG_FILE)
        # A dependent kernel also exits with its parent, but leaves its temporary directory.
        options.update(stdout=self.log_descriptor, stderr=self.log_descriptor, independent=True)
        await super().start_kernel(**options, env=environment)


def execute_notebook(
    notebook: Path,
    parameters: dict[str, Any],
    cwd: Path,
    temporary_directory: Path,
    report_progress: Callable[[str], object],
    is_cancelled: Callable[[], bool],
) -> NotebookNode:
    """Return `notebook` executed in `cwd` with `parameters`, up to the first cell that fails.

    Calls `report_progress` with each line of progress, and raises RunError once `is_cancelled`.
    The kernel exits when `temporary_directory` is removed. The function is thread-safe.
    """
    output_path = temporary_directory / "executed.ipynb"
    progress_path = temporary_directory / _PROGRESS_LOG_FILE
    socket_path = str(temporary_directory / "kernel")
    config = Config(KernelManager={"connection_file": f"{socket_path}.json"})
    if os.name == "posix" and len(os.fsencode(socket_path)) <= _MAX_SOCKET_PATH_BYTES:
        # Kernels that start together can race for a TCP port, but not for a socket file.
        config.KernelManager.update(transport="ipc", ip=socket_path)
    watcher = f"watch_parent_process({os.getpid()}, {str(temporary_directory)!r})"
    startup_code = f"import wordcues.core.process; wordcues.core.process.{watcher}"
    # The exit messages of the kernel and of joblib are shown only if the kernel died.
    with TemporaryFile() as kernel_log, progress_path.open("a+", encoding="utf-8") as progress_log:
        config.KernelManager.log_descriptor = kernel_log.fileno()
        # In the main thread, papermill's client would report Ctrl-C as a dead kernel.
        future = ThreadPoolExecutor(1).submit(
            papermill.execute_notebook,
            nbformat.read(notebook, as_version=4),  # papermill reads a path as a template
            str(output_path).replace("{", "{{").replace("}", "}}"),
            parameters,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            request_save_on_cell_execute=False,
            start_timeout=300,
            extra_arguments=[f"--IPKernelApp.exec_lines={startup_code}"],
            kernel_manager_class=_IsolatedKernelManager,
            config=config,
            resources={"metadata": {"path": str(cwd)}},
        )
        while not wait([future], POLL_INTERVAL_S).done:
            for line in progress_log.readlines():
                report_progress(line.rstrip())
            if is_cancelled():
                raise RunError("the command has ended")
        try:
            with suppress(papermill.PapermillExecutionError):  # the notebook contains the error
                future.result()
        except RuntimeError:  # how nbclient and jupyter_client report a dead kernel
            kernel_log.seek(0)
            tail = kernel_log.read()[-1000:].decode(errors="replace")
            raise RunError(f"the kernel died, perhaps for lack of memory\n{tail}".strip()) from None
    return nbformat.read(output_path, as_version=4)


def describe_failure(notebook: NotebookNode) -> str | None:
    """Return why the executed `notebook` stopped early, even by ``sys.exit(0)``, or None."""
    for cell in notebook.cells:
        if cell.metadata.get("papermill", {}).get("exception"):
            prefix = f"cell [{cell.execution_count}] failed with"
            errors = [output for output in cell.outputs if output.output_type == "error"]
            if not errors:
                return f"{prefix} an error"
            name, message = errors[-1].ename, errors[-1].evalue
            notes = dict.fromkeys(_ERROR_NOTE.findall("\n".join(errors[-1].traceback)))
            summary = message if name == "InputError" else f"{prefix} {name}: {message}"
            return "\n".join([summary, *notes])
    return None
