"""Helpers for tests that start and interrupt subprocesses."""

import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

TIMEOUT_S = 120
POLL_INTERVAL_S = 0.05


class RunStart(NamedTuple):
    """One line of the toy notebook's starts.log."""

    x: str
    parent_pid: int


def read_start_log():
    """Return a `RunStart` for each run of the toy notebook in the working directory."""
    log_path = Path("starts.log")
    if not log_path.exists():
        return []
    rows = [line.split() for line in log_path.read_text().splitlines()]
    return [RunStart(x, int(parent_pid)) for x, parent_pid in rows]


def wait_until(condition):
    """Poll `condition` and return its first truthy result."""
    for _ in range(round(TIMEOUT_S / POLL_INTERVAL_S)):
        if result := condition():
            return result
        time.sleep(POLL_INTERVAL_S)
    raise TimeoutError(f"condition is still false after {TIMEOUT_S} s")


@contextmanager
def start_process(*command, stderr=subprocess.DEVNULL):
    """Yield a process that runs `command`, and kill it on exit."""
    # A shell's background job ignores SIGINT, and its children inherit that disposition.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr)
    signal.signal(signal.SIGINT, previous_handler)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


def has_exited(process):
    """Return whether `process` has terminated, reaped or not."""
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True
