"""Report how many chapters of a build are done, and estimate the remaining time."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

RECORDED_TIMES = Path(__file__).parents[1] / "benchmarks" / "build_times.csv"
RENDERING = "rendering"  # the step that follows the chapters
REPORT_INTERVAL_S = 60
#: The weight of the recorded speed in the estimate, as a share of the whole build.
_PRIOR_SHARE = 0.1


def read_expected_seconds(preset: str, steps: list[str]) -> dict[str, float]:
    """Return the recorded seconds of `steps` under `preset`; the median for an unrecorded step."""
    table = pd.read_csv(RECORDED_TIMES)
    recorded = table[table["preset"] == preset].set_index("step")["seconds"]
    return {step: float(recorded.get(step, recorded.median())) for step in steps}


def format_duration(seconds: float) -> str:
    """Return `seconds` as ``40 s``, or from 100 s on as ``2 min``."""
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


class BuildProgress:
    """The state of a build whose steps run in several threads.

    Steps that run at the same time share the elapsed time equally, so the `measured_seconds` of all
    steps add up to the duration of the build.

    Args:
        expected_seconds: each step still to run, with its share of a recorded cold build.
        chapter_count: all chapters of the build, including those that are up to date.
        clock: returns the time in seconds.
    """

    def __init__(
        self,
        expected_seconds: Mapping[str, float],
        chapter_count: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.expected_seconds = expected_seconds
        self.chapter_count = chapter_count
        self.measured_seconds = dict.fromkeys(expected_seconds, 0.0)
        self._running: list[str] = []
        self._finished: set[str] = set()
        self._clock = clock
        self._last_update_s = clock()
        self._lock = threading.RLock()

    def _update_measurements(self) -> None:
        now_s = self._clock()
        for step in self._running:
            self.measured_seconds[step] += (now_s - self._last_update_s) / len(self._running)
        self._last_update_s = now_s

    @contextmanager
    def track_step(self, step: str) -> Iterator[None]:
        """Count `step` as running during the block, and as finished unless the block raises."""
        with self._lock:
            self._update_measurements()
            self._running.append(step)
        try:
            yield
        finally:
            with self._lock:
                self._update_measurements()
                self._running.remove(step)
        with self._lock:
            self._finished.add(step)

    def estimate_remaining_seconds(self) -> float:
        """Return the unfinished steps' expected time, scaled by the speed of the finished ones."""
        with self._lock:
            self._update_measurements()
            expected = self.expected_seconds
            measured = self.measured_seconds
            prior_s = _PRIOR_SHARE * sum(expected.values())
            measured_s = prior_s + sum(measured[step] for step in self._finished)
            expected_s = prior_s + sum(expected[step] for step in self._finished)
            slowdown = measured_s / expected_s
            # A step that is overdue is assumed to need another tenth of its time so far.
            return sum(
                max(slowdown * expected[step] - measured[step], 0.1 * measured[step])
                for step in expected.keys() - self._finished
            )

    def print_status(self, event: str) -> None:
        """Print `event`, with the number of chapters done and the estimate."""
        with self._lock:
            pending = self.expected_seconds.keys() - self._finished - {RENDERING}
            done_count = self.chapter_count - len(pending)
            summary = f"{done_count} of {self.chapter_count} chapters done"
            remaining = format_duration(self.estimate_remaining_seconds())
            print(f"[{summary}, about {remaining} left] {event}", flush=True)

    @contextmanager
    def report_periodically(self) -> Iterator[None]:
        """Report the running steps every `REPORT_INTERVAL_S` during the block."""
        stop_event = threading.Event()

        def report_until_stopped() -> None:
            while not stop_event.wait(REPORT_INTERVAL_S):
                self.print_status(f"running: {', '.join(self._running)}")

        threading.Thread(target=report_until_stopped, daemon=True).start()
        try:
            yield
        finally:
            stop_event.set()

    def write_measurements(self, preset: str, path: Path) -> None:
        """Write `measured_seconds` for `preset` to `path`, in the format of `RECORDED_TIMES`."""
        rows = [(preset, step, round(value, 1)) for step, value in self.measured_seconds.items()]
        pd.DataFrame(rows, columns=["preset", "step", "seconds"]).to_csv(path, index=False)
