import shlex
import subprocess
import sys
from importlib.metadata import version

import pytest

from wordcues.chapters import catalog
from wordcues.runner.cli import main


def test_list_prints_every_chapter_with_its_title(capsys):
    assert main(["list"]) == 0
    titles = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert list(titles) == list(catalog.list_chapters())
    assert titles["scorecard"] == "Scorecard: what replicated?"


def test_list_prints_parameter_defaults_and_descriptions(toy_notebook, capsys):
    main(["list", "toy.ipynb"])
    assert "lags = [1, 2]   a list\n" in capsys.readouterr().out


def test_version_option_prints_the_installed_version(run_command):
    assert run_command("--version").stdout == f"wordcues {version('wordcues')}\n"


def test_list_imports_no_slow_dependency():
    script = """import sys
from wordcues.runner.cli import main
main(["list"])
sys.exit(sorted({"numpy", "pydantic", "nbformat", "pandas"} & set(sys.modules)) or 0)"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run scorecrad", "unknown chapter 'scorecrad': did you mean 'scorecard'?"),
        ("run missing.ipynb", "missing.ipynb: no such notebook"),
        ("run scorecard -p sead 1", "unknown parameter 'sead': did you mean 'seed'?"),
        ("run scorecard -p seed 1.5", "seed = 1.5: Input should be a valid integer"),
        ("run scorecard -p seed -1e3", "seed = -1000.0: Input should be greater"),
        ("run scorecard -p preset fast", "preset = 'fast'"),
        ("run scorecard -p seed 1 -p seed 2", "given twice: seed"),
        ("run scorecard -p out_dir x", "out_dir is set by --out"),
        ("run your_recordings -p familiarization toy.ipynb", "probes is missing"),
        ("run your_language -p language ''", "language = '': the path is empty"),
        ("run your_lexicon -p lexicon ' '", "lexicon = ' ': the path is empty"),
        ("run your_lexicon -p notation sampa", "lexicon is missing"),
        ("run scorecard -p results_dir ''", "the path is empty"),
        ("run scorecard --out ''", "--out is empty"),
        ("sweep scorecard --grid seed=1 --scheduler ''", "--scheduler is empty"),
        ("run gap_effect -p listeners 1e9", "less than or equal to 10000"),
        ("run priming -p networks 1e9", "less than or equal to 10000"),
        ("run priming -p sequences 1e9", "less than or equal to 100000000"),
        ("run your_language -p learners udla,parsr", "did you mean 'parser'?"),
        ("run your_language -p learners missing.py:Custom", "missing.py: no such file"),
        ("run real_voices -p voice mbrola:zz9", "apt-get install mbrola mbrola-zz9"),
        ("run gap_effect -p frames loose", "'free' or 'locked'"),
        ("run toy.ipynb -p x many", "x = 'many': Input should be a number"),
        ("run toy.ipynb -p enabled 3", "enabled = '3': Input should be a bool"),
        ("sweep scorecard --grid seed=1,x", "seed = 'x'"),
        ("sweep scorecard --grid seed=1,,2", "seed: a value is missing"),
        ("sweep scorecard --grid seed=1, 2", "--grid 2: write NAME=V1,V2 without spaces"),
        ("sweep scorecard --grid seed=1 -p seed 2", "given twice: seed"),
        ("sweep scorecard --grid missing.toml", "missing.toml: No such file"),
        ("sweep scorecard --grid seed=1 --jobs 0", "--jobs 0"),
    ],
)
def test_invalid_arguments_exit_with_status_2_and_write_nothing(
    toy_notebook, capsys, arguments, message
):
    command, chapter, *options = shlex.split(arguments)
    assert main([command, chapter, "--out", "out", *options]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in toy_notebook.parent.iterdir()] == ["toy.ipynb"]
