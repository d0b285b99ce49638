import json
import subprocess
from pathlib import Path

import nbformat
import pytest

from wordcues.chapters import catalog
from wordcues.errors import InputError, RunError
from wordcues.runner import jobs

OUTPUT_DIRECTORY = Path("out {x}")
OUTPUT_FILES = ["run.json", "toy.csv", "toy.html", "toy.ipynb"]
PROGRESS_SOURCE = """from wordcues.core import parallel
parallel.PROGRESS_INTERVAL_S = -1
list(parallel.track_progress("abc", 3, "Job"))
time.sleep(0.5)"""


def list_visible_files(directory):
    return sorted(path.name for path in directory.iterdir() if not path.name.startswith("."))


def test_run_writes_its_outputs_with_typed_parameters(toy_notebook, monkeypatch):
    broken_kernel_directory = Path("jupyter/kernels/python3")  # the run must ignore this kernel
    broken_kernel_directory.mkdir(parents=True)
    kernel_spec = {"argv": ["false"], "language": "python"}
    (broken_kernel_directory / "kernel.json").write_text(json.dumps(kernel_spec))
    monkeypatch.setenv("JUPYTER_PATH", str(Path("jupyter").resolve()))
    word = "'+__import__(\"os\").abort()+'{x}"  # must stay a string literal
    parameters = {"x": "1e-3", "lags": "[1,2,3]", "enabled": "false", "word": word}

    jobs.run_notebook(toy_notebook, parameters, OUTPUT_DIRECTORY)

    assert list_visible_files(OUTPUT_DIRECTORY) == OUTPUT_FILES
    assert (OUTPUT_DIRECTORY / "toy.csv").read_text().splitlines()[1] == f"{word},0.002,6,False"
    record = json.loads((OUTPUT_DIRECTORY / "run.json").read_text())
    expected = {"x": 0.001, "lags": [1, 2, 3], "enabled": False, "word": word, "seed": 0}
    assert record["parameters"] == expected
    assert record["seed"] == 0
    assert {"python", "wordcues", "numpy"} <= set(record["versions"])
    assert "wrote to out {x}" in (OUTPUT_DIRECTORY / "toy.html").read_text()


def test_failed_run_names_its_cell_and_preserves_previous_results(toy_notebook):
    default_job = jobs.create_job(toy_notebook, {})
    jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY)
    with pytest.raises(RunError, match=r"cell \[3\] failed with AssertionError: x must not be -1"):
        jobs.run_notebook(toy_notebook, {"x": -1}, OUTPUT_DIRECTORY)
    assert jobs.is_job_complete(default_job, OUTPUT_DIRECTORY)
    assert "toy.failed.ipynb" in list_visible_files(OUTPUT_DIRECTORY)

    jobs.run_notebook(toy_notebook, {"x": 5}, OUTPUT_DIRECTORY)
    assert list_visible_files(OUTPUT_DIRECTORY) == OUTPUT_FILES
    assert not jobs.is_job_complete(default_job, OUTPUT_DIRECTORY)


def test_sys_exit_in_a_cell_fails_the_run(toy_notebook):
    with pytest.raises(RunError, match="SystemExit"):
        jobs.run_notebook(toy_notebook, {"x": -2}, OUTPUT_DIRECTORY)
    assert list_visible_files(OUTPUT_DIRECTORY) == ["toy.failed.ipynb"]


def test_parameters_require_a_tagged_cell(toy_notebook):
    notebook = nbformat.read(toy_notebook, as_version=4)
    notebook.cells[1].metadata.clear()
    nbformat.write(notebook, toy_notebook)
    with pytest.raises(InputError, match="no cell tagged 'parameters'"):
        jobs.create_job(toy_notebook, {"x": 2})


def test_name_conflict_preserves_the_user_file_and_the_new_results(toy_notebook):
    with pytest.raises(InputError, match="toy.ipynb: wordcues did not write this"):
        jobs.run_notebook(toy_notebook, {}, Path())
    assert not Path("starts.log").exists()

    OUTPUT_DIRECTORY.mkdir()
    (OUTPUT_DIRECTORY / "toy.csv").write_text("user data")
    with pytest.raises(InputError, match="This run's results are in"):
        jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY)
    assert (OUTPUT_DIRECTORY / "toy.csv").read_text() == "user data"
    fallback_directory = next(OUTPUT_DIRECTORY.glob("set-aside-*"))
    assert jobs.is_job_complete(jobs.create_job(toy_notebook, {}), fallback_directory)


def test_job_is_rejected_if_the_notebook_changed_after_its_creation(toy_notebook):
    job = jobs.create_job(toy_notebook, {})
    toy_notebook.write_text(toy_notebook.read_text().replace("2 * x", "3 * x"))
    with pytest.raises(RunError, match="changed since the command started: the notebook"):
        jobs.execute_job(job, OUTPUT_DIRECTORY)
    assert jobs.create_job(toy_notebook, {}).key != job.key


def test_digests_cover_the_recordings_listed_in_the_probe_table(toy_notebook):
    notebook = catalog.find_notebook("your_recordings")
    Path("set").mkdir()
    Path("set/probes.csv").write_text("File;Type\ncafé.wav;word\n")
    digests = []
    for content in ["one", "two", "one"]:
        Path("set/cafe\u0301.wav").write_text(content)  # NFD, where the table has NFC
        digests.append(jobs.create_job(notebook, {"probes": "set/probes.csv"}).digests)
    assert digests[0] == digests[2] != digests[1]


def test_plain_papermill_rejects_an_unknown_parameter(tmp_path):
    command = ["papermill", catalog.find_notebook("scorecard"), "out.ipynb", "-p", "sead", "1"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "unknown parameter 'sead': did you mean 'seed'?" in result.stderr


def test_job_key_covers_the_sibling_modules_that_a_learner_imports(toy_notebook):
    notebook = catalog.find_notebook("your_language")
    Path("custom.py").write_text("import numpy, helper")
    keys = []
    for source in ("x = 1", "x = 2", "x = 1"):
        Path("helper.py").write_text(source)
        keys.append(jobs.create_job(notebook, {"learners": "udla,custom.py:Custom"}).key)
    assert keys[0] == keys[2] != keys[1]


def test_progress_is_reported_to_the_callback_and_omitted_from_the_page(toy_notebook):
    notebook = nbformat.read(toy_notebook, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(PROGRESS_SOURCE))
    nbformat.write(notebook, toy_notebook)
    progress_lines = []
    jobs.run_notebook(toy_notebook, {}, OUTPUT_DIRECTORY, report_progress=progress_lines.append)
    assert progress_lines == ["Job: 67% done, about 0 s to go"]
    assert "67% done" not in (OUTPUT_DIRECTORY / "toy.html").read_text()
