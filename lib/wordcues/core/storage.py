"""The package's data directory, file states, atomic writes and temporary directories."""

import atexit
import os
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

PACKAGE_DIRECTORY = Path(__file__).parents[1]
DATA_DIRECTORY = PACKAGE_DIRECTORY / "data"
#: The temporary directories in use, which `process.terminate_process_tree` removes.
temporary_directories: set[str] = set()


def read_file_state(path: Path) -> tuple[int, int, int] | None:
    """Return values that change with every write to `path`, or None if it does not exist."""
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size
    return None


#: The state of each source file at import, before any module that computes a result is loaded.
SOURCE_STATES = {path: read_file_state(path) for path in PACKAGE_DIRECTORY.rglob("*.py")}


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block raises no exception."""
    temporary_path = path.with_name(f".{os.urandom(6).hex()}{path.suffix}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Yield a directory that is removed after the block, or when the process is terminated."""
    with TemporaryDirectory(prefix="wordcues-", ignore_cleanup_errors=True) as directory:
        temporary_directories.add(directory)
        try:
            yield Path(directory)
        finally:
            temporary_directories.discard(directory)


def redirect_unwritable_caches() -> None:
    """Give numba and matplotlib a temporary cache if the home directory is read-only."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111  (Path.home raises if there is none)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    if os.access(cache if os.access(cache, os.F_OK) else home, os.W_OK):
        return
    variables = ["MPLCONFIGDIR"]
    if not all(
        os.access(path, os.W_OK) for path in (PACKAGE_DIRECTORY, sysconfig.get_path("purelib"))
    ):
        variables.append("NUMBA_CACHE_DIR")  # otherwise numba caches beside the source files
    if unset_variables := [name for name in variables if not os.environ.get(name)]:
        stack = ExitStack()
        directory = stack.enter_context(create_temporary_directory())
        os.environ.update(dict.fromkeys(unset_variables, str(directory)))
        atexit.register(stack.close)
