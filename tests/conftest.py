import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

TOY_PARAMETERS = """x = 1.0  # a number
lags = [1, 2]  # a list
enabled = True  # a boolean
word = "no"  # a string
seed = 0  # the seed
out_dir = None  # the output directory"""

# Logs each start, blocks while the file hold-{x} exists, raises at x = -1 and exits at x = -2.
TOY_SOURCE = """import os, pathlib, sys, time
with open("starts.log", "a") as log:
    print(f"{x:g}", os.getppid(), file=log)
while os.path.exists(f"hold-{x:g}"):
    time.sleep(0.05)
if x == -2:
    sys.exit(0)
assert x != -1, "x must not be -1"
row = f"{word},{2 * x + seed},{sum(lags)},{enabled}"
pathlib.Path(out_dir, "toy.csv").write_text(f"text,y,total,switch\\n{row}\\n")
print("wrote to", out_dir)"""


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    """Use a temporary cache directory, and put this interpreter's scripts first on PATH."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORDCUES_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture
def toy_notebook(tmp_path, monkeypatch):
    """A small notebook in the working directory, whose name papermill would parse as a template."""
    cells = [
        new_markdown_cell("# Toy"),
        new_code_cell(TOY_PARAMETERS, metadata={"tags": ["parameters"]}),
        new_code_cell(TOY_SOURCE),
    ]
    directory = tmp_path / "my {work}"
    directory.mkdir()
    monkeypatch.chdir(directory)
    nbformat.write(new_notebook(cells=cells), directory / "toy.ipynb")
    return directory / "toy.ipynb"


@pytest.fixture
def run_command():
    """A function that runs `wordcues` in a subprocess and returns the `CompletedProcess`."""

    def run_wordcues(*arguments):
        return subprocess.run(["wordcues", *map(str, arguments)], capture_output=True, text=True)

    return run_wordcues


@pytest.fixture
def unprivileged_prefix():
    """A command prefix that enforces file permissions on the command, even for root."""
    if os.name != "posix" or (os.geteuid() == 0 and not shutil.which("setpriv")):
        pytest.skip("file permissions cannot be enforced for this user")
    drop_capability_options = ["--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    return ["setpriv", *drop_capability_options] if os.geteuid() == 0 else []
