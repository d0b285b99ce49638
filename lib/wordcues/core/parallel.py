"""Run jobs in worker processes, with a disk cache for those that use only the library's code."""

import hashlib
import io
import os
import pickle
import platform
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

import joblib
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

from wordcues.core.config import Config
from wordcues.core.hashing import hash_loaded_code
from wordcues.core.process import watch_parent_process
from wordcues.core.storage import write_atomically

T = TypeVar("T")
PROGRESS_INTERVAL_S = 15
#: The environment variable that names a file to receive progress lines, in place of stderr.
PROGRESS_LOG_VARIABLE = "WORDCUES_PROGRESS"
_CACHE_MISS: Any = object()
_CACHEABLE_PACKAGES = {*sys.stdlib_module_names, "numpy", "pandas", "wordcues"}


class _CacheEntry(NamedTuple):
    """The `path` of a result, and the digest of the `source_files` that its call refers to."""

    path: Path
    source_files: tuple[Path, ...]
    code_digest: str


class _CallPickler(pickle.Pickler):
    """Serializes a call, and collects the source file of each class and function in it."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # no memo: equal values give equal bytes, whether or not they are shared
        self.source_files: set[Path] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Config):  # equal settings share a key, whichever fields were given
            return type(value), (), (vars(value), value.__pydantic_private__)
        if isinstance(value, type | FunctionType):
            package = value.__module__.partition(".")[0]
            if package not in _CACHEABLE_PACKAGES or "<" in value.__qualname__:
                raise pickle.PicklingError(f"{value!r} is not part of the library")
            if package == "wordcues":
                self.source_files.add(Path(str(sys.modules[value.__module__].__file__)))
        return NotImplemented


def _locate_cache_entry(function: Callable, arguments: tuple) -> _CacheEntry | None:
    """Return None if the call refers to a user's code, or to code edited since its import."""
    buffer = io.BytesIO()
    pickler = _CallPickler(buffer)
    try:
        pickler.dump((function, arguments))
    except pickle.PicklingError:
        return None
    source_files = tuple(sorted(pickler.source_files))
    if (code_digest := hash_loaded_code(*source_files)) is None:
        return None
    root = Path(os.environ.get("WORDCUES_CACHE") or user_cache_path("wordcues")).absolute()
    call_digest = hashlib.sha256(buffer.getbuffer()).hexdigest()[:32]
    path = root / f"{platform.machine()}-{code_digest}" / call_digest
    return _CacheEntry(path, source_files, code_digest)


def _load_cached_result(entry: _CacheEntry | None) -> Any:
    if entry:
        with suppress(OSError, zlib.error):  # zlib's checksum detects a damaged file
            return pickle.loads(zlib.decompress(entry.path.read_bytes()))
    return _CACHE_MISS


def _compute_and_cache(
    entry: _CacheEntry | None, function: Callable[..., T], arguments: tuple
) -> T:
    result = function(*arguments)
    # Checked again, because a worker imports the library later than the process that made `entry`.
    if entry and hash_loaded_code(*entry.source_files) == entry.code_digest:
        with suppress(OSError):
            entry.path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(entry.path) as temporary_path:
                temporary_path.write_bytes(zlib.compress(pickle.dumps(result), level=1))
    return result


def call_cached(function: Callable[..., T], *arguments: object) -> T:
    """Return ``function(*arguments)``, through the cache in ``WORDCUES_CACHE`` or the user's."""
    entry = _locate_cache_entry(function, arguments)
    result = _load_cached_result(entry)
    return _compute_and_cache(entry, function, arguments) if result is _CACHE_MISS else result


def map_parallel(
    function: Callable[..., T],
    jobs: Iterable[tuple],
    *,
    workers: int | None = None,
    cache: bool = False,
    description: str = "Working",
) -> list[T]:
    """Return ``[function(*job) for job in jobs]``, computed on `workers` cores (default: all).

    Each job has one thread, so its rounding does not depend on `workers`. With `cache`, results go
    through the disk cache. A long run reports its progress under `description`.
    """
    jobs = list(jobs)
    entries = [_locate_cache_entry(function, job) if cache else None for job in jobs]
    results = list(map(_load_cached_result, entries))
    pending = [index for index, result in enumerate(results) if result is _CACHE_MISS]
    if not pending:
        return results
    worker_count = min(workers or joblib.cpu_count(), joblib.cpu_count()) if len(pending) > 1 else 1
    backend = joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=watch_parent_process, initargs=(os.getpid(),)
    )
    with backend, threadpool_limits(1):
        calls = (joblib.delayed(_compute_and_cache)(entries[i], function, jobs[i]) for i in pending)
        outputs = joblib.Parallel(worker_count, return_as="generator", max_nbytes="4M")(calls)
        for index, output in zip(
            pending, track_progress(outputs, len(pending), description), strict=True
        ):
            results[index] = output
    return results


def track_progress(steps: Iterable[T], total: int, description: str) -> Iterator[T]:
    """Yield `steps`, and report the share of `total` that is done every `PROGRESS_INTERVAL_S`.

    The rate is measured from the end of the first step, which includes start-up and compilation.
    """
    for count, step in enumerate(steps, 1):
        yield step
        now = time.monotonic()
        if count == 1:
            start_time = report_time = now
        elif now - report_time > PROGRESS_INTERVAL_S and count < total:
            report_time = now
            remaining_s = (now - start_time) * (total - count) / (count - 1)
            line = f"{description}: {count / total:.0%} done, about {remaining_s:,.0f} s to go"
            if log_path := os.environ.get(PROGRESS_LOG_VARIABLE):
                with Path(log_path).open("a", encoding="utf-8") as file:
                    print(line, file=file)
            else:
                print(line, file=sys.stderr, flush=True)
