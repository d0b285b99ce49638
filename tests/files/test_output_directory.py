import errno
import itertools
import os
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from wordcues.errors import InputError, RunError
from wordcues.files.output_directory import (
    LOCK_FILE,
    MANIFEST_FILE,
    NEW_RESULTS,
    OLD_RESULTS,
    commit_outputs,
    find_intact_files,
    lock_output_directory,
    read_files,
)

OLD_FILES = {"a.csv": b"1", "old/c.csv": b"1", "run.json": b"1"}
NEW_FILES = {"a.csv": b"2", "sounds/b.wav": b"2", "run.json": b"2"}
USER_FILES = {"notes.txt": b"user"}
RESULT_NAMES = {*OLD_FILES, *NEW_FILES}


def read_contents(directory):
    """Return all files under `directory` except its manifest and its lock file."""
    files = read_files(directory).items()
    return {name: content for name, content in files if name not in (MANIFEST_FILE, LOCK_FILE)}


def read_results(directory):
    """Return the files under `directory` whose relative paths are in `RESULT_NAMES`."""
    return {
        name: content for name, content in read_files(directory).items() if name in RESULT_NAMES
    }


def parse_fallback_directory(error):
    """Return the directory in which `error` says that the new results were saved."""
    return Path(str(error).rpartition(" are in ")[2])


def inject_failure(monkeypatch, function_name, call_index, error):
    """Make call number `call_index` of `function_name` in `os` raise `error`."""
    original_function = getattr(os, function_name)
    counter = itertools.count()

    def call_or_raise(*args):
        if next(counter) == call_index:
            raise error
        return original_function(*args)

    monkeypatch.setattr(os, function_name, call_or_raise)


@pytest.fixture
def directory(tmp_path):
    """An output directory that contains `OLD_FILES` and `USER_FILES`."""
    commit_outputs(OLD_FILES, tmp_path / "out")
    (tmp_path / "out" / "notes.txt").write_bytes(USER_FILES["notes.txt"])
    return tmp_path / "out"


def test_commit_preserves_untracked_and_edited_files(directory):
    (directory / "old/c.csv").write_bytes(b"user")
    commit_outputs(NEW_FILES, directory)
    user_files = USER_FILES | {"old/c.csv": b"user"}
    assert read_contents(directory) == NEW_FILES | user_files
    for name in user_files:
        with pytest.raises(InputError, match=f"{Path(name).name}: wordcues did not write") as error:
            commit_outputs({"a.csv": b"3", name: b"3"}, directory)
        fallback_directory = parse_fallback_directory(error.value)
        assert read_contents(fallback_directory) == {"a.csv": b"3", name: b"3"}
        shutil.rmtree(fallback_directory)
    assert read_contents(directory) == NEW_FILES | user_files


@pytest.mark.parametrize("rename_fails", [False, True], ids=["commit", "rollback"])
def test_kill_at_any_step_leaves_complete_results_visible(
    directory, tmp_path, monkeypatch, rename_fails
):
    snapshots = []
    original_mkdir = os.mkdir

    def wrap_with_snapshot(function):
        def call_after_snapshot(*args, **kwargs):
            with monkeypatch.context() as copy_patch:  # copytree calls os.mkdir
                copy_patch.setattr(os, "mkdir", original_mkdir)
                snapshots.append(shutil.copytree(directory, tmp_path / str(len(snapshots))))
            return function(*args, **kwargs)

        return call_after_snapshot

    with monkeypatch.context() as patch:
        for name in ("rename", "unlink", "rmdir", "mkdir", "fsync"):
            patch.setattr(os, name, wrap_with_snapshot(getattr(os, name)))
        if rename_fails:
            inject_failure(patch, "rename", 10, PermissionError(errno.EACCES, "denied"))
        with pytest.raises(RunError) if rename_fails else nullcontext():
            commit_outputs(NEW_FILES, directory)
    assert len(snapshots) > 25
    complete_runs = (OLD_FILES, NEW_FILES)
    for snapshot in snapshots:
        top_level_results = read_results(snapshot)
        staged_results = [read_results(snapshot / name) for name in (OLD_RESULTS, NEW_RESULTS)]
        assert all(results in ({}, *complete_runs) for results in staged_results)
        assert any(results in complete_runs for results in [top_level_results, *staged_results])
        assert "run.json" not in top_level_results or top_level_results in complete_runs
        with lock_output_directory(snapshot):  # recovers, as the next command would
            assert read_contents(snapshot) in (OLD_FILES | USER_FILES, NEW_FILES | USER_FILES)
            assert find_intact_files(snapshot, RESULT_NAMES) == set(read_results(snapshot))


@pytest.mark.parametrize("call_index", range(1, 12))
def test_rename_failure_preserves_old_and_new_results(directory, monkeypatch, call_index):
    inject_failure(
        monkeypatch, "rename", call_index, PermissionError(errno.EACCES, "denied", "a.csv")
    )
    with (
        pytest.raises(RunError, match="a.csv: denied; is it open") as error,
        lock_output_directory(directory),
    ):
        commit_outputs(NEW_FILES, directory)
    (fallback_directory,) = directory.glob("set-aside-*")
    assert read_results(directory) == OLD_FILES
    assert read_contents(fallback_directory) == NEW_FILES
    assert str(error.value).endswith(f"results are in {fallback_directory}")
    assert error.value.__notes__ == [f"The earlier results are unchanged in {directory}."]


@pytest.mark.parametrize("call_index", range(12))
def test_keyboard_interrupt_note_identifies_current_results(directory, monkeypatch, call_index):
    inject_failure(monkeypatch, "rename", call_index, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt) as error, lock_output_directory(directory):
        commit_outputs(NEW_FILES, directory)
    is_committed = call_index > 0
    assert read_contents(directory) == (NEW_FILES if is_committed else OLD_FILES) | USER_FILES
    assert error.value.__notes__[0].startswith("The new" if is_committed else "The earlier")


@pytest.mark.parametrize("call_index", range(4))
def test_full_disk_keeps_old_results_and_saves_new_results_to_fallback(
    directory, tmp_path, monkeypatch, call_index
):
    inject_failure(
        monkeypatch, "fsync", call_index, OSError(errno.ENOSPC, "No space left on device")
    )
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(RunError, match="out: No space left") as error:
        commit_outputs(NEW_FILES, directory)
    assert read_contents(directory) == OLD_FILES | USER_FILES
    assert read_contents(parse_fallback_directory(error.value)) == NEW_FILES


def test_recovery_restores_old_results_if_new_results_were_removed(directory, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        inject_failure(patch, "rename", 3, SystemExit())
        commit_outputs(NEW_FILES, directory)
    shutil.rmtree(directory / NEW_RESULTS)
    with lock_output_directory(directory):
        assert read_contents(directory) == OLD_FILES | USER_FILES


def test_corrupt_manifest_raises_input_error(directory):
    (directory / MANIFEST_FILE).write_bytes(b"")
    with pytest.raises(InputError, match="json is damaged"), lock_output_directory(directory):
        pass
