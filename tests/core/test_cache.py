import hashlib
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import wordcues
from wordcues.core import parallel, rng

MODULE_TEMPLATE = "def compute_result(index):\n    return {value}\n"
SCRIPT_TEMPLATE = """
from wordcues import example
from wordcues.core.parallel import map_parallel
print(*map_parallel(example.compute_result, [(0,), (1,)], workers={workers}, cache=True))
"""


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCUES_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def computed_names(monkeypatch):
    """The stream names for which `create_rng` was executed, that is, the cache misses."""
    names = []

    def record_and_hash(data):
        names.append(data.decode())
        return hashlib.sha256(data)

    monkeypatch.setattr(rng, "hashlib", SimpleNamespace(sha256=record_and_hash))
    return names


def draw_numbers(names):
    jobs = [(0, name) for name in names]
    generators = parallel.map_parallel(rng.create_rng, jobs, workers=1, cache=True)
    return [generator.random() for generator in generators]


def list_entries(cache_directory):
    return [path for path in cache_directory.rglob("*") if path.is_file()]


def test_result_is_cached_until_the_code_digest_changes(computed_names, monkeypatch):
    expected = draw_numbers("abc")
    assert draw_numbers("cba") == expected[::-1]
    assert computed_names == list("abc")
    monkeypatch.setattr(parallel, "hash_loaded_code", lambda *_: "edited")
    assert draw_numbers("abc") == expected
    assert computed_names == list("abcabc")


def test_cache_key_depends_on_argument_values_not_identity(cache_directory):
    word = tuple("pa")
    entry_counts = []
    for second_word in [word, tuple("pa"), tuple("pi")]:
        parallel.call_cached(rng.create_rng, 0, word, second_word)
        entry_counts.append(len(list_entries(cache_directory)))
    assert entry_counts == [1, 1, 2]


class UserParser(wordcues.PARSER):
    pass


@pytest.mark.parametrize(
    "argument", [lambda: 0, draw_numbers, partial(draw_numbers), UserParser, [UserParser()]]
)
def test_call_that_refers_to_user_code_is_not_cached(cache_directory, argument):
    parallel.call_cached(rng.create_rng, 0, argument)
    assert list_entries(cache_directory) == []
    parallel.call_cached(rng.create_rng, 0, wordcues.PARSER())
    assert len(list_entries(cache_directory)) == 1


@pytest.mark.filterwarnings("error")
def test_corrupt_or_unwritable_cache_causes_silent_recomputation(
    cache_directory, computed_names, monkeypatch, capfd
):
    expected = draw_numbers("a")
    (entry_path,) = list_entries(cache_directory)
    intact = entry_path.read_bytes()
    truncated = intact[:-3]
    bit_flipped = bytearray(intact)
    bit_flipped[-8] ^= 1
    for corrupt in (b"", truncated, bit_flipped):
        entry_path.write_bytes(corrupt)
        assert draw_numbers("a") == expected
        assert entry_path.read_bytes() == intact
    monkeypatch.setenv("WORDCUES_CACHE", str(entry_path))  # a file, so mkdir fails
    assert draw_numbers("a") == expected
    assert computed_names == ["a"] * 5
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("import_statement", "workers"),
    [
        ("import wordcues.example", 1),  # the old code runs, while the file contains the new
        ("import wordcues", 1),  # the new code runs, since the module is imported later
        ("import wordcues.example", 2),  # the workers import the new code
    ],
)
def test_source_edit_after_import_stores_no_result_under_the_wrong_digest(
    tmp_path, cache_directory, import_statement, workers
):
    package_directory = tmp_path / "wordcues"
    ignore = shutil.ignore_patterns("data", "__pycache__")
    shutil.copytree(Path(wordcues.__file__).parent, package_directory, ignore=ignore)
    module_path = package_directory / "example.py"

    def run_script(preamble=""):
        command = [sys.executable, "-c", preamble + SCRIPT_TEMPLATE.format(workers=workers)]
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output(command, env=environment, text=True).split()

    original_source = MODULE_TEMPLATE.format(value=1)
    edited_source = MODULE_TEMPLATE.format(value=2)
    module_path.write_text(original_source)
    edit_statement = f"pathlib.Path({str(module_path)!r}).write_text({edited_source!r})"
    run_script(f"{import_statement}, pathlib; {edit_statement}")
    assert run_script() == ["2", "2"]
    module_path.write_text(original_source)
    assert run_script() == ["1", "1"]
    assert len(list_entries(cache_directory)) == 4


def test_result_is_not_stored_if_the_digest_differs_between_lookup_and_store(
    cache_directory, monkeypatch
):
    digests = ["parent", "worker"]
    monkeypatch.setattr(parallel, "hash_loaded_code", lambda *_: digests.pop(0))
    parallel.call_cached(rng.create_rng, 0)
    assert digests == []
    assert not cache_directory.exists()
