"""Backward compatibility with the files of releases 0.1 (commit 6e08076) and 0.2 (befc247).

The archives contain the output of those commits. In 0.2's notebooks a temporary path was removed,
and their digests were recomputed.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import wordcues
from wordcues.errors import InputError, RunError
from wordcues.files.lexicons import read_lexicon
from wordcues.files.output_directory import find_intact_files, read_manifest
from wordcues.files.wordlists import read_language
from wordcues.runner import jobs, sweep

DATA_DIRECTORY = Path(__file__).parent / "data"


def is_intact(directory):
    names = set(read_manifest(directory))
    return bool(names) and find_intact_files(directory, names) == names


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_released_runs_and_sweeps_stay_intact_until_replaced(toy_notebook, release):
    shutil.unpack_archive(DATA_DIRECTORY / f"release-{release}.zip")
    run_directory = Path("run")
    with pytest.raises(RunError, match="x must not be -1"):
        jobs.run_notebook(toy_notebook, {"x": -1}, run_directory)
    assert is_intact(run_directory)
    assert jobs.read_run_record(run_directory)["versions"]["wordcues"].startswith(release)
    jobs.run_notebook(toy_notebook, {"x": 4}, run_directory)
    assert is_intact(run_directory)
    assert jobs.read_run_record(run_directory)["parameters"]["x"] == 4

    sweep_directory = Path("sweep")
    old_run_directories = sorted(sweep_directory.glob("x=*"))
    sweep.run_sweep(toy_notebook, sweep.Grid({"x": [3]}, {}), sweep_directory)
    assert len(old_run_directories) == 2
    assert all(map(is_intact, [sweep_directory, *old_run_directories]))
    assert (sweep_directory / "toy.csv").read_text().splitlines()[1:] == ["3,no,6,3,True"]


@pytest.mark.parametrize(
    "name", ["srn_lexicon", "gru_lexicon", "srn_sequences", "gru_sequences", "srn_simulation_3"]
)
def test_network_saved_by_0_2_reproduces_its_recorded_outputs(tmp_path, name):
    # 0.2 labelled srn_simulation_3 as Simulation 4. Its expected outputs use its true coding.
    shutil.unpack_archive(DATA_DIRECTORY / "release-0.2.zip", tmp_path)
    expected = json.loads((tmp_path / "networks" / "expected.json").read_text())[name]
    network = wordcues.load(tmp_path / "networks" / f"{name}.npz")
    assert type(network).__name__ == name[:3].upper()
    if name.endswith("sequences"):
        outputs = [network.score("pu-li-ki"), network.score("pu-li-ga")]
    else:
        outputs = network.activations("lid | k æ p")
    np.testing.assert_allclose(outputs, expected, atol=1e-5)


@pytest.mark.parametrize(("column", "cell"), [("following", "tucked"), ("freq", "3")])
def test_lexicon_of_0_1_loads_after_its_reserved_column_is_renamed(tmp_path, column, cell):
    rows = ["cap,k æ p", "captain,k æ p t ɪ n", "tap,t æ p", "lid,l ɪ d"]
    body = "".join(f"{row},{cell}\n" for row in rows)
    path = tmp_path / "words.csv"
    path.write_text(f"word,phones,{column}\n{body}", encoding="utf-8")
    with pytest.raises(InputError, match="rename the column|give it a name"):
        read_lexicon(path)
    path.write_text(f"word,phones,notes\n{body}", encoding="utf-8")
    lexicon = read_lexicon(path)
    assert lexicon.find_pairs() == [("cap", "captain", "tap", True)]
    assert not lexicon.frequencies


def test_language_of_0_1_loads_unversioned_after_its_version_column_is_renamed(tmp_path):
    body = "tu-pi,word,1\ngo-la,word,2\npi-go,part-word,1\n"
    path = tmp_path / "words.csv"
    path.write_text(f"item,type,version\n{body}")
    with pytest.raises(InputError, match="if the column version does not .* rename it"):
        read_language(path, syllable_ms=232, shortest_ms=80)
    path.write_text(f"item,type,notes\n{body}")
    table = read_language(path, syllable_ms=232, shortest_ms=80)
    assert list(table) == ["item", "type", "frequency"]
    assert len(table) == 3
