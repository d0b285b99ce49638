"""The command under signals, lock contention, unwritable directories and kernel crashes."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import nbformat
import pytest

import wordcues
from tests.processes import has_exited, read_start_log, start_process, wait_until
from wordcues.errors import InputError, RunError
from wordcues.files.output_directory import find_intact_files, read_manifest
from wordcues.runner import jobs, sweep

OUTPUT_DIRECTORY = Path("out")
BUSY_LOOP_SOURCE = """import os, pathlib
from wordcues.core.parallel import map_parallel
def loop_forever():
    pathlib.Path(f"busy-{os.getpid()}").touch()
    while True:
        pass
map_parallel(loop_forever, [(), ()], workers=2)"""


def append_cell(notebook_path, source):
    notebook = nbformat.read(notebook_path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(source))
    nbformat.write(notebook, notebook_path)


def assert_results_intact(directory):
    names = set(read_manifest(directory))
    assert names
    assert find_intact_files(directory, names) == names


def are_all_workers_busy():
    return len(list(Path().glob("busy-*"))) == min(2, joblib.cpu_count())


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_signal_leaves_no_child_process_or_temporary_file(
    toy_notebook, tmp_path_factory, monkeypatch, signal_name
):
    jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY)
    append_cell(toy_notebook, BUSY_LOOP_SOURCE)
    temporary_directory = tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    signal_number = getattr(signal, signal_name)
    command = ["wordcues", "run", toy_notebook, "--out", OUTPUT_DIRECTORY]
    with start_process(*command, stderr=subprocess.PIPE) as process:
        wait_until(are_all_workers_busy)
        descendants = process.children(recursive=True)
        process.send_signal(signal_number)
        exit_status = process.wait(timeout=60)
        wait_until(lambda: all(map(has_exited, descendants)))
        stderr = process.stderr.read().decode()
    assert list(temporary_directory.iterdir()) == []
    assert_results_intact(OUTPUT_DIRECTORY)
    if signal_name != "SIGKILL":
        assert exit_status == 128 + signal_number
        assert stderr.endswith("The earlier results are unchanged in out.\n")


def test_workers_exit_when_their_parent_script_is_killed(toy_notebook):
    with start_process(sys.executable, "-c", BUSY_LOOP_SOURCE) as script:
        wait_until(are_all_workers_busy)
        workers = script.children()
    assert wait_until(lambda: all(map(has_exited, workers)))


def test_locked_output_directory_rejects_a_second_command(toy_notebook):
    second_notebook = Path(shutil.copy(toy_notebook, "other.ipynb"))
    Path("hold-1").touch()
    with start_process("wordcues", "run", toy_notebook, "--out", OUTPUT_DIRECTORY) as process:
        wait_until(read_start_log)
        with pytest.raises(InputError, match="out is in use by another wordcues command"):
            jobs.run_notebook(second_notebook, {"x": 2}, OUTPUT_DIRECTORY)
        with pytest.raises(InputError, match="out is in use"):
            sweep.run_sweep(second_notebook, sweep.Grid({"x": [2]}, {}), OUTPUT_DIRECTORY)
        Path("hold-1").unlink()
        assert process.wait(timeout=60) == 0
    assert jobs.read_run_record(OUTPUT_DIRECTORY)["chapter"] == "toy"
    assert len(read_start_log()) == 1


@pytest.mark.parametrize("directory", ["out", "out/nested"])
def test_read_only_output_directory_is_rejected_before_execution(
    toy_notebook, unprivileged_prefix, directory
):
    jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY)
    OUTPUT_DIRECTORY.chmod(0o555)
    command = [*unprivileged_prefix, "wordcues", "run", toy_notebook, "--out", directory]
    result = subprocess.run(command, capture_output=True, text=True)
    OUTPUT_DIRECTORY.chmod(0o755)
    assert result.returncode == 2
    assert len(read_start_log()) == 1
    assert f"cannot write to {directory}: Permission denied" in result.stderr


def test_kernel_ignores_startup_files_and_dask_malloc_setting(toy_notebook, monkeypatch):
    ipython_directory = Path("ipython").resolve()
    startup_file = ipython_directory / "profile_default/startup/startup.py"
    startup_file.parent.mkdir(parents=True)
    startup_file.write_text("open('profile-ran', 'w')")
    monkeypatch.setenv("IPYTHONDIR", str(ipython_directory))
    monkeypatch.setenv("PYTHONSTARTUP", str(startup_file))
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    Path("sibling.py").write_text("import os; assert 'MALLOC_TRIM_THRESHOLD_' not in os.environ")
    append_cell(toy_notebook, "import sibling")
    jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY)
    assert not Path("profile-ran").exists()


def test_temporary_directory_path_may_exceed_the_socket_path_limit(toy_notebook, monkeypatch):
    temporary_directory = Path("é" * 60).resolve()
    temporary_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY)
    assert_results_intact(OUTPUT_DIRECTORY)
    assert list(temporary_directory.iterdir()) == []


def test_full_disk_error_names_the_temporary_directory(toy_notebook):
    source = "import errno; raise OSError(errno.ENOSPC, 'No space left on device')"
    append_cell(toy_notebook, source)
    with pytest.raises(RunError, match="temporary directory .* set TMPDIR"):
        jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY)


def test_dependency_version_mismatch_names_the_package(toy_notebook):
    job = jobs.create_job(toy_notebook, {})
    mismatched_job = job._replace(versions=job.versions | {"pandas": "1.0"})
    with pytest.raises(RunError, match=r"this worker has pandas \S+ where the command has 1.0;"):
        jobs.execute_job(mismatched_job, OUTPUT_DIRECTORY)


def test_import_succeeds_with_read_only_package_and_home(toy_notebook, unprivileged_prefix):
    package_directory = Path(wordcues.__file__).parent
    shutil.copytree(
        package_directory, "site/wordcues", ignore=shutil.ignore_patterns("__pycache__")
    )
    read_only_directories = [path for path in Path("site").rglob("*") if path.is_dir()]
    for directory in read_only_directories:
        directory.chmod(0o555)
    home = str(Path("site/wordcues").resolve())
    environment = {"PATH": os.environ["PATH"], "HOME": home, "PYTHONPATH": "site"}
    script = "import wordcues.learners.udla as udla, matplotlib.pyplot; print(udla.__file__)"
    command = [*unprivileged_prefix, sys.executable, "-c", script]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    for directory in read_only_directories:
        directory.chmod(0o755)
    assert result.stdout.startswith(home), result.stderr
    assert "MPLCONFIGDIR" not in result.stderr


def test_input_warning_appears_in_stdout_record_and_page(toy_notebook, run_command):
    Path("w.csv").write_text("item,type,<b>gloss\ntu-pi,word,cat\ngo-la,word,\npi-go,part,\n")
    options = shlex.split("-p language w.csv -p preset quick -p syllable_ms None -p listeners 1")
    result = run_command("run", "your_language", *options, "--out", OUTPUT_DIRECTORY)
    note = "w.csv: columns that are not used: '<b>gloss'."
    assert result.stderr == ""
    assert result.stdout.splitlines()[:-1] == [f"Note: {note}"]
    assert json.loads((OUTPUT_DIRECTORY / "run.json").read_text())["notes"] == [note]
    html = (OUTPUT_DIRECTORY / "your_language.html").read_text("utf-8")
    assert "not used: &#x27;&lt;b&gt;gloss" in html


def test_kernel_crash_error_includes_its_stderr(toy_notebook):
    source = "import sys; print('fatal error', file=sys.__stderr__, flush=True); os.abort()"
    append_cell(toy_notebook, source)
    with pytest.raises(RunError, match="(?s)the kernel died.*fatal error"):
        jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY)
