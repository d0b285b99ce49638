import json
import shlex
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.processes import has_exited, read_start_log, start_process, wait_until
from wordcues.chapters import catalog
from wordcues.errors import InputError, RunError
from wordcues.runner import jobs, sweep

OUTPUT_DIRECTORY = Path("out")
JOINED_TABLE = OUTPUT_DIRECTORY / "toy.csv"
EXPECTED_CSV = "x,text,y,total,switch\n1,no,2,3,True\n2,no,4,3,True\n3,no,6,3,True\n"
SCHEDULER_FILE = Path("scheduler.json")


def create_sweep_arguments(grid_flag):
    return ["sweep", "toy.ipynb", "--grid", grid_flag, "--out", OUTPUT_DIRECTORY]


@pytest.mark.parametrize(
    ("signal_number", "exit_status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)]
)
def test_interrupted_sweep_resumes_after_its_completed_runs(
    toy_notebook, run_command, signal_number, exit_status
):
    arguments = create_sweep_arguments("x=1,2,3")
    Path("hold-2").touch()
    with start_process("wordcues", *arguments, "--jobs", "1") as process:
        wait_until(lambda: len(read_start_log()) == 2 and any(OUTPUT_DIRECTORY.glob("*/run.json")))
        kernels = process.children()
        process.send_signal(signal_number)
        assert process.wait(timeout=60) == exit_status
    wait_until(lambda: all(map(has_exited, kernels)))
    assert len(list(OUTPUT_DIRECTORY.glob("*/"))) == 1

    Path("hold-2").unlink()
    assert run_command(*arguments).returncode == 0
    assert sorted(start.x for start in read_start_log()) == ["1", "2", "2", "3"]
    assert JOINED_TABLE.read_text() == EXPECTED_CSV
    assert (OUTPUT_DIRECTORY / "sweep-summary.png").read_bytes().startswith(b"\x89PNG")


def test_failed_run_is_reported_and_successful_runs_are_joined(toy_notebook, run_command):
    result = run_command(*create_sweep_arguments("x=1,-1,2,3"))
    assert result.returncode == 1
    assert "x=-1 failed: cell [3] failed with AssertionError: x must not be -1" in result.stderr
    assert JOINED_TABLE.read_text() == EXPECTED_CSV
    assert "x must not be -1" in (OUTPUT_DIRECTORY / "sweep-runs.csv").read_text()


def test_changed_parameters_or_input_files_invalidate_completed_runs(toy_notebook):
    def run_sweep(word):
        """Return the total number of executions so far, and the rows of the joined table."""
        sweep.run_sweep(toy_notebook, sweep.Grid({"x": [1]}, {"word": word}), OUTPUT_DIRECTORY)
        return len(read_start_log()), JOINED_TABLE.read_text().splitlines()[1:]

    Path("in.txt").write_text("one")
    assert run_sweep("in.txt") == (1, ["1,in.txt,2,3,True"])
    assert run_sweep("in.txt") == (1, ["1,in.txt,2,3,True"])
    Path("in.txt").write_text("two")
    assert run_sweep("in.txt") == (2, ["1,in.txt,2,3,True"])
    assert run_sweep("null") == (3, ["1,null,2,3,True"])

    JOINED_TABLE.write_text("user data")
    with pytest.raises(InputError, match="edited since"):
        run_sweep("other")
    assert len(read_start_log()) == 3
    assert JOINED_TABLE.read_text() == "user data"


@pytest.mark.parametrize(
    ("run_count", "fixed_parameters", "max_concurrent_runs", "expected"),
    [
        (20, {}, None, (8, 1)),
        (2, {}, None, (2, 4)),
        (20, {}, 3, (3, 2)),
        (20, {"workers": 4}, None, (2, 4)),
        (20, {"workers": 16}, None, (1, 8)),
    ],
)
def test_cores_are_divided_among_concurrent_runs(
    run_count, fixed_parameters, max_concurrent_runs, expected
):
    grid = sweep.Grid({"seed": list(range(run_count))}, fixed_parameters)
    points = sweep.expand_grid(catalog.find_notebook("scorecard"), grid)
    pending_jobs = [point.job for point in points]
    assert sweep.allocate_cores(pending_jobs, max_concurrent_runs, core_count=8) == expected


def test_joined_tables_survive_killed_failed_and_rejected_commands(toy_notebook):
    sweep.run_sweep(toy_notebook, sweep.Grid({"x": [1, 2, 3]}, {}), OUTPUT_DIRECTORY)
    Path("hold-4").touch()
    with start_process("wordcues", *create_sweep_arguments("x=4")):
        wait_until(lambda: len(read_start_log()) == 4)
    assert JOINED_TABLE.read_text() == EXPECTED_CSV

    with pytest.raises(RunError, match="1 of 1 runs failed"):
        sweep.run_sweep(toy_notebook, sweep.Grid({"x": [-1]}, {}), OUTPUT_DIRECTORY)
    with pytest.raises(InputError, match="holds a sweep;"):
        jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY)
    second_notebook = Path(shutil.copy(toy_notebook, "other.ipynb"))
    with pytest.raises(InputError, match="holds a sweep of toy"):
        sweep.run_sweep(second_notebook, sweep.Grid({"x": [1]}, {}), OUTPUT_DIRECTORY)
    assert JOINED_TABLE.read_text() == EXPECTED_CSV


@contextmanager
def start_cluster():
    """Yield the address of a Dask scheduler on the loopback interface, and two workers by PID."""
    options = shlex.split(
        "--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --no-dashboard"
        f" --scheduler-file {SCHEDULER_FILE}"
    )
    worker_command = ["dask", "worker", *options, "--nthreads", "1", "--no-nanny"]
    with (
        start_process("dask", "scheduler", *options, "--port", "0"),
        start_process(*worker_command) as first_worker,
        start_process(*worker_command) as second_worker,
    ):
        wait_until(lambda: SCHEDULER_FILE.exists() and SCHEDULER_FILE.read_text().endswith("}"))
        address = json.loads(SCHEDULER_FILE.read_text())["address"]
        yield address, {worker.pid: worker for worker in (first_worker, second_worker)}


def find_worker_pids(x):
    """Return the PID of the kernel's parent for each execution so far with the value `x`."""
    return [start.parent_pid for start in read_start_log() if start.x == x]


def test_dask_sweep_retries_the_run_of_a_killed_worker(toy_notebook):
    arguments = create_sweep_arguments("x=1,2,3")
    Path("hold-2").touch()
    with (
        start_cluster() as (address, workers),
        start_process("wordcues", *arguments, "--scheduler", address) as process,
    ):
        (worker_pid,) = wait_until(lambda: find_worker_pids("2"))
        workers[worker_pid].kill()
        wait_until(lambda: len(find_worker_pids("2")) == 2)
        Path("hold-2").unlink()
        assert process.wait(timeout=120) == 0
    assert JOINED_TABLE.read_text() == EXPECTED_CSV


def test_dask_worker_stops_its_kernel_when_the_sweep_is_killed(toy_notebook):
    Path("hold-2").touch()
    with start_cluster() as (address, workers):
        with start_process("wordcues", *create_sweep_arguments("x=2"), "--scheduler", address):
            (worker_pid,) = wait_until(lambda: find_worker_pids("2"))
            worker = workers[worker_pid]
            (kernel,) = (
                child for child in worker.children() if "ipykernel" in str(child.cmdline())
            )
        assert wait_until(lambda: has_exited(kernel))
        assert not has_exited(worker)


def test_user_learner_runs_on_a_dask_worker(toy_notebook, run_command):
    manual = (catalog.NOTEBOOK_DIRECTORY.parent / "book" / "learners.md").read_text("utf-8")
    learner_source = manual.split(":caption: mine.py\n")[1].split("```")[0]
    Path("mine.py").write_text(learner_source)
    options = shlex.split("-p learners mine.py:Pairs -p preset quick --grid seed=1 --out out")
    with start_cluster() as (address, _):
        result = run_command("sweep", "your_language", *options, "--scheduler", address)
    assert result.returncode == 0, result.stderr
    first_row = (OUTPUT_DIRECTORY / "summary.csv").read_text().splitlines()[1]
    assert first_row.startswith("1,Pairs,word,part-word,")


def test_cluster_without_workers_is_reported(toy_notebook, monkeypatch, capsys):
    monkeypatch.setattr(sweep, "WORKER_POLL_INTERVAL_S", 0.1)
    with start_cluster() as (address, workers), sweep._connect_cluster(address):
        for worker in workers.values():
            worker.kill()
        message = f"No worker is connected to {address}"
        assert wait_until(lambda: message in capsys.readouterr().err)
