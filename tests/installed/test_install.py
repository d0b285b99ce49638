"""Each installation method provides a working command outside the checkout."""

import shutil

import pandas as pd
import pytest

from wordcues.chapters import catalog

pytestmark = pytest.mark.installed
SWEEP_COMMAND = "wordcues sweep priming --grid seed=0,1 -p preset quick --out swept"


def read_swept_seeds(directory):
    return set(pd.read_csv(directory / "swept" / "activations.csv")["seed"])


def test_wheel_install_runs_every_chapter(run_shell, clone_directory, tmp_path):
    # The first test to use the empty environment, so the wheel's own requirements must suffice.
    run_shell(f"pip wheel -q --no-deps '{clone_directory}'", tmp_path)
    run_shell("pip install -q --only-binary :all: --force-reinstall ./*.whl", tmp_path)
    for name in catalog.list_chapters():
        run_shell(f"wordcues run {name} -p preset quick -p workers 1 --out {name}", tmp_path)
        html = (tmp_path / name / f"{name}.html").read_text()
        assert "<img" in html
        assert "{glue" not in html
        assert '"name": "stderr"' not in (tmp_path / name / f"{name}.ipynb").read_text()
    run_shell(SWEEP_COMMAND, tmp_path)
    assert read_swept_seeds(tmp_path) == {0, 1}


def test_git_url_install_runs_a_sweep(run_shell, clone_directory, tmp_path):
    install_command = f"pip install -q 'git+{clone_directory.as_uri()}'"
    run_shell(f"pip uninstall -qy wordcues; {install_command}; {SWEEP_COMMAND}", tmp_path)
    assert read_swept_seeds(tmp_path) == {0, 1}


@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not on the PATH")
def test_conda_environment_runs_a_sweep(run_shell, clone_directory, tmp_path):
    run_shell(
        f"micromamba env create -qy --prefix '{tmp_path}/env' --file environment.yml",
        clone_directory,
    )
    run_shell(f"env/bin/{SWEEP_COMMAND}", tmp_path)
    assert read_swept_seeds(tmp_path) == {0, 1}
