"""Commit results to a directory without losing any, and without overwriting a user's file.

The manifest lists the digest of each file written. An unlisted or edited file is the user's.

A commit only renames, and a subdirectory has a visible name only while it is complete. A kill at
any step therefore leaves visible results, and `recover_pending_commit` resumes from that step:

1. The new results are written to `_DRAFT`, which becomes `NEW_RESULTS`.
2. The old results move to `_OUTGOING`, which becomes `OLD_RESULTS`.
3. `NEW_RESULTS` becomes `_INCOMING`, and its files move into the directory.
4. `OLD_RESULTS` becomes `_DRAFT`, which is deleted.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from wordcues.core.hashing import hash_file
from wordcues.core.storage import write_atomically
from wordcues.errors import InputError, RunError

MANIFEST_FILE = ".wordcues.json"
LOCK_FILE = ".wordcues.lock"
RECORD_FILE = "run.json"
FAILED_SUFFIX = ".failed.ipynb"  # of a failed run's notebook, which is not a result
NEW_RESULTS, OLD_RESULTS = "wordcues-new", "wordcues-old"
_DRAFT, _OUTGOING, _INCOMING = ".wordcues-draft", ".wordcues-leaving", ".wordcues-arriving"


def read_manifest(directory: Path) -> dict[str, list[str]]:
    """Return the name of each file written to `directory`, with the digests that it may have."""
    path = directory / MANIFEST_FILE
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError:
        raise InputError(f"{path} is damaged, so no file there is known; change --out") from None


def read_result_manifest(directory: Path) -> dict[str, list[str]]:
    """Return the manifest of `directory` without the notebooks of failed runs."""
    entries = read_manifest(directory).items()
    return {name: digests for name, digests in entries if not name.endswith(FAILED_SUFFIX)}


def find_intact_files(directory: Path, names: Iterable[str]) -> set[str]:
    """Return the `names` of files in `directory` whose digests match its manifest."""
    manifest = read_manifest(directory)
    tracked_names = (name for name in names if name in manifest and (directory / name).is_file())
    return {name for name in tracked_names if hash_file(directory / name) in manifest[name]}


def check_overwrite(directory: Path, names: Iterable[str]) -> None:
    """Raise InputError if one of `names` in `directory` is an untracked or edited file."""
    existing_names = {name for name in names if os.path.lexists(directory / name)}
    if conflicts := sorted(existing_names - find_intact_files(directory, existing_names)):
        cause = "wordcues did not write this, or it was edited since; move it or change --out"
        raise InputError("\n".join(f"{directory / name}: {cause}" for name in conflicts))


def read_files(directory: Path) -> dict[str, bytes]:
    """Return the content of every file under `directory`, by its relative path."""
    return {name: (directory / name).read_bytes() for name in _list_files(directory)}


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[None]:
    """Exclude other commands from `directory`. An exception gains a note on the results in it."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file, not a directory")
    with ExitStack() as stack:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(directory / LOCK_FILE, timeout=0))
            (directory / _DRAFT).mkdir(exist_ok=True)  # tests write access before the run
        except Timeout:
            raise InputError(f"{directory} is in use by another wordcues command") from None
        except OSError as error:
            message = f"cannot write to {directory}: {error.strerror}; change --out"
            raise InputError(message) from None
        recover_pending_commit(directory)
        initial_manifest = read_result_manifest(directory)
        try:
            yield
        except BaseException as error:
            if pending := [n for n in (OLD_RESULTS, NEW_RESULTS) if (directory / n).exists()]:
                error.add_note(f"The results in {directory / pending[0]} are complete.")
            elif manifest := read_result_manifest(directory):
                is_unchanged = manifest == initial_manifest
                state = "earlier results are unchanged" if is_unchanged else "new results are"
                error.add_note(f"The {state} in {directory}.")
            raise


def commit_outputs(files: Mapping[str, bytes], directory: Path) -> None:
    """Replace the results in `directory` with `files`, or raise an error that locates `files`."""
    try:
        _write_directory(files, directory / _DRAFT, directory / NEW_RESULTS)
    except OSError as error:
        outcome = "could not be saved"
        with suppress(OSError):
            draft = Path(tempfile.mkdtemp(prefix="set-aside-", suffix=".draft"))
            _write_directory(files, draft, draft.with_suffix(""))
            outcome = f"are in {draft.with_suffix('')}"
        cause = f"cannot write to {directory}: {error.strerror}"
        raise RunError(f"{cause}\nThis run's results {outcome}") from None
    try:
        recover_pending_commit(directory)
    except KeyboardInterrupt:
        recover_pending_commit(directory)
        raise


def add_outputs(files: Mapping[str, bytes], directory: Path) -> None:
    """Write `files` to `directory` and its manifest, and keep the results that it contains."""
    check_overwrite(directory, files)
    directory.mkdir(parents=True, exist_ok=True)
    manifest = read_manifest(directory)
    for name, content in files.items():
        manifest.setdefault(name, []).append(sha256(content).hexdigest())
    for name, content in {MANIFEST_FILE: json.dumps(manifest).encode(), **files}.items():
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_bytes(content)


def recover_pending_commit(directory: Path) -> None:
    """Finish a commit in `directory`. On failure, roll it back and set the new results aside."""
    shutil.rmtree(directory / _DRAFT, ignore_errors=True)
    if not (directory / NEW_RESULTS).exists() and not (directory / _INCOMING).exists():
        _roll_back_commit(directory)  # the user may have removed the new results after a kill
        return
    try:
        _swap_results(directory)
    except (InputError, OSError) as error:
        _roll_back_commit(directory)
        fallback = (directory / NEW_RESULTS).rename(directory / f"set-aside-{uuid4().hex[:8]}")
        location = f"This run's results are in {fallback}"
        if isinstance(error, InputError):
            raise InputError(f"{error}\n{location}") from None
        cause = f"cannot move {error.filename}: {error.strerror}; is it open in another program?"
        raise RunError(f"{cause}\n{location}") from None
    for name in (_INCOMING, _DRAFT):
        shutil.rmtree(directory / name, ignore_errors=True)


def _swap_results(directory: Path) -> None:
    if (directory / NEW_RESULTS).exists():
        check_overwrite(directory, read_manifest(directory / NEW_RESULTS))
        if not (directory / OLD_RESULTS).exists():
            _move_results_out(directory, directory / _OUTGOING)
            (directory / _OUTGOING).rename(directory / OLD_RESULTS)
        (directory / NEW_RESULTS).rename(directory / _INCOMING)
    _move_results_in(directory / _INCOMING, directory)
    if (directory / OLD_RESULTS).exists():
        (directory / OLD_RESULTS).rename(directory / _DRAFT)


def _roll_back_commit(directory: Path) -> None:
    if (directory / _INCOMING).exists():
        _move_results_out(directory, directory / _INCOMING)
        (directory / _INCOMING).rename(directory / NEW_RESULTS)
    if (directory / OLD_RESULTS).exists():
        (directory / OLD_RESULTS).rename(directory / _OUTGOING)
    if (directory / _OUTGOING).exists():
        _move_results_in(directory / _OUTGOING, directory)
        shutil.rmtree(directory / _OUTGOING)


def _move_results_out(source: Path, target: Path) -> None:
    """Move the intact files of `source` to `target`: the record first, and the manifest last."""
    target.mkdir(exist_ok=True)
    intact_names = find_intact_files(source, read_manifest(source))
    names = sorted(intact_names, key=lambda name: name != RECORD_FILE)
    _move_files([*names, MANIFEST_FILE], source, target)
    subdirectories = {parent for name in names for parent in Path(name).parents if parent.name}
    for subdirectory in sorted(subdirectories, reverse=True):
        with suppress(OSError):  # it contains a user's file
            (source / subdirectory).rmdir()


def _move_results_in(source: Path, target: Path) -> None:
    """Move all files of `source` to `target`: the manifest first, and the record last."""
    names = _list_files(source)
    names.sort(key=lambda name: (name != MANIFEST_FILE, name == RECORD_FILE))
    _move_files(names, source, target)


def _move_files(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        if (source / name).exists():
            if os.path.lexists(target / name):
                raise InputError(f"{target / name} already exists; move it")
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).rename(target / name)


def _list_files(root: Path) -> list[str]:
    return [path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()]


def _write_directory(files: Mapping[str, bytes], draft: Path, target: Path) -> None:
    """Create `target` atomically, by writing `files` and their manifest to `draft`."""
    manifest = {name: [sha256(content).hexdigest()] for name, content in files.items()}
    try:
        for name, content in {**files, MANIFEST_FILE: json.dumps(manifest).encode()}.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            with (draft / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # some file systems report a full disk only here
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
