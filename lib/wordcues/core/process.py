"""Terminate child processes and remove temporary directories when a command ends."""

import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from wordcues.core.storage import temporary_directories

POLL_INTERVAL_S = 0.1


def terminate_process_tree(exit_status: int) -> NoReturn:
    """Terminate all descendants without waiting for their work, and exit with `exit_status`."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.terminate()  # joblib's resource tracker ignores this, and frees its semaphores
    for directory in list(temporary_directories):
        with suppress(OSError):  # renamed first, so that no process writes to it any more
            directory = str(Path(directory).rename(f"{directory}-ended"))
        shutil.rmtree(directory, ignore_errors=True)
    os._exit(exit_status)


def watch_parent_process(parent_pid: int, *directories: str) -> None:
    """Terminate this process once `parent_pid`, or one of its temporary `directories`, is gone."""

    def poll_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                if not all(map(os.path.exists, directories)):
                    break
                time.sleep(POLL_INTERVAL_S)
        terminate_process_tree(1)

    temporary_directories.update(directories)
    threading.Thread(target=poll_parent, daemon=True).start()
