import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Environment variables with these prefixes would configure the clone like this checkout.
EXCLUDED_PREFIXES = (
    "MAKE",
    "MFLAGS",
    "UV_PROJECT",
    "VIRTUAL_ENV",
    "VENV",
    "PRESET",
    "ONLY",
    "PYTHON",
)


@pytest.fixture(scope="session")
def run_shell(tmp_path_factory):
    """A function that runs a bash script in an empty virtual environment, without this checkout."""
    venv_directory = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", venv_directory], check=True)
    paths = [
        path for path in os.environ["PATH"].split(os.pathsep) if not path.startswith(str(ROOT))
    ]
    environment = {
        key: value for key, value in os.environ.items() if not key.startswith(EXCLUDED_PREFIXES)
    }
    environment["PATH"] = os.pathsep.join([str(venv_directory / "bin"), *paths])
    environment["MAMBA_ROOT_PREFIX"] = str(tmp_path_factory.mktemp("mamba"))

    def run_script(script, cwd):
        subprocess.run(["bash", "-euc", script], cwd=cwd, env=environment, check=True)

    return run_script


@pytest.fixture(scope="session")
def clone_directory(tmp_path_factory, run_shell):
    """A new repository of this checkout's files, including uncommitted changes."""
    clone_directory = tmp_path_factory.mktemp("clone") / "wordcues"
    list_command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(list_command, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (clone_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone_directory / name)
    run_shell(
        "git init -q; git add .; git -c user.name=t -c user.email=t commit -qm t", clone_directory
    )
    return clone_directory
