"""No supported platform requires a compiler. These tests only resolve dependencies."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = shutil.which("uv") or ROOT / ".tools" / "bin" / "uv"
PLATFORMS = {
    "Linux": "x86_64-manylinux_2_28",
    "Linux on ARM": "aarch64-manylinux_2_28",
    "Windows": "x86_64-pc-windows-msvc",
    "Apple silicon": "aarch64-apple-darwin",
    "Intel Mac": "x86_64-apple-darwin",
}
pytestmark = [
    pytest.mark.installed,
    pytest.mark.parametrize("python_version", ["3.11", "3.12", "3.13", "3.14"]),
    pytest.mark.parametrize("platform", PLATFORMS),
]


def run_uv(*arguments):
    environment = {key: value for key, value in os.environ.items() if key != "UV_PYTHON"}
    result = subprocess.run(
        [UV, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def resolve_requirements(requirements, platform, python_version, *options):
    target = ["--python-platform", PLATFORMS[platform], "--python-version", python_version]
    command = ["pip", "compile", requirements, *target, "--no-header", "--no-annotate", *options]
    with suppress(AssertionError):  # ten times as fast, where `fresh_index` has fetched enough
        return run_uv(*command, "--offline")
    return run_uv(*command)


@pytest.fixture(scope="module", autouse=True)
def fresh_index():
    run_uv("pip", "compile", "pyproject.toml", "--extra", "cluster", "--universal")


def test_newest_dependency_versions_have_wheels(platform, python_version):
    # pip takes the newest version even if that is source only, so an older wheel is not enough.
    arguments = ["pyproject.toml", platform, python_version, "--extra", "cluster"]
    binary_resolution = resolve_requirements(*arguments, "--only-binary", ":all:")
    assert binary_resolution == resolve_requirements(*arguments)


def test_locked_dependency_versions_have_wheels(platform, python_version, tmp_path):
    # Praat, in the test group, has no wheel for Linux on ARM.
    group_options = ["--no-group", "test"] if platform == "Linux on ARM" else []
    locked = run_uv(
        "export", "--locked", "--no-emit-project", "--no-hashes", "--group", "lab", *group_options
    )
    (tmp_path / "locked.txt").write_text(locked)
    resolution = resolve_requirements(
        tmp_path / "locked.txt", platform, python_version, "--only-binary", ":all:"
    )
    assert "numba==" in resolution
    assert "jupyter-book==" in resolution
