import shutil

import pytest

from wordcues.core import hashing
from wordcues.core.storage import DATA_DIRECTORY, PACKAGE_DIRECTORY
from wordcues.runner import jobs

NETWORK_MODULE = "studies/duration.py"
LISTENER_MODULE = "experiment/loop.py"


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("edited_file", "old_text", "new_text", "expected_modules"),
    [
        ("plots.py", "#0072B2", "#0072B3", []),
        ("files/tables.py", "this column appears twice", "twice", []),
        ("learners/srn.py", "must be in the range", "must be within", []),
        ("learners/srn.py", "Weights and state.", "State.", []),
        ("features/mfcc.py", "The number of acoustic events.", "Codes.", []),
        ("synthesis/mbrola.py", "needs MBROLA", "requires MBROLA", []),
        ("learners/gru.py", "WARM_UP_SHARE = 0.1", "WARM_UP_SHARE = 0.2", []),
        ("learners/srn.py", "ACTIVATION = 0.5", "ACTIVATION = 0.4", [NETWORK_MODULE]),
        ("synthesis/tract.py", "_GAIN = 0.4", "_GAIN = 0.5", [LISTENER_MODULE]),
        ("core/simd.py", "(1 / 120)", "(1 / 121)", [NETWORK_MODULE, LISTENER_MODULE]),
        ("core/rng.py", "digest[:16]", "digest[:8]", [NETWORK_MODULE, LISTENER_MODULE]),
    ],
)
def test_code_digest_changes_only_with_the_logic_of_imported_modules(
    tmp_path, monkeypatch, edited_file, old_text, new_text, expected_modules
):
    package_copy = tmp_path / "wordcues"
    ignore = shutil.ignore_patterns("data", "__pycache__")
    shutil.copytree(PACKAGE_DIRECTORY, package_copy, ignore=ignore)
    monkeypatch.setattr(hashing, "PACKAGE_DIRECTORY", package_copy)

    def hash_module(module):
        _paths, digest = hashing._hash_source_files.__wrapped__(package_copy / module)  # uncached
        return digest

    old_digests = {module: hash_module(module) for module in (NETWORK_MODULE, LISTENER_MODULE)}
    source = (package_copy / edited_file).read_text("utf-8")
    assert old_text in source
    (package_copy / edited_file).write_text(source.replace(old_text, new_text), "utf-8")
    changed = [module for module, digest in old_digests.items() if hash_module(module) != digest]
    assert changed == expected_modules


def test_library_digest_changes_with_source_and_data_files(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "PACKAGE_DIRECTORY", tmp_path)
    digests = {jobs.hash_library()}
    for name, text in [("a/b.py", "1"), ("a/b.py", "2"), ("data/c/d.csv", "1")]:
        write_file(tmp_path / name, text)
        digests.add(jobs.hash_library())
    assert len(digests) == 4


def test_library_digest_ignores_hidden_and_backup_files(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "PACKAGE_DIRECTORY", tmp_path)
    expected = jobs.hash_library()
    for name in [".DS_Store", "Thumbs.db", "._a.csv", "a.csv~", ".ipynb_checkpoints/a.py"]:
        write_file(tmp_path / "data" / name, "1")
    assert jobs.hash_library() == expected


def test_library_digest_covers_every_suffix_of_the_packaged_data():
    suffixes = {path.suffix for path in DATA_DIRECTORY.rglob("[!.]*.*")}
    assert suffixes <= {*jobs._SOURCE_SUFFIXES, ".txt"}
