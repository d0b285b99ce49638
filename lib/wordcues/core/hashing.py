"""Digests that detect changes to code and data."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from wordcues.core.storage import PACKAGE_DIRECTORY, SOURCE_STATES, read_file_state

#: The environment variable that names the log of the files which a user's learner reads.
READ_LOG_VARIABLE = "WORDCUES_READ_LOG"
_DEPENDENCIES = "numpy scipy pandas numba scikit-learn statsmodels librosa soundfile soxr"
_RESULT_INDEPENDENT_MODULES = {"errors", "hashing", "parallel", "process", "storage"}


@cache
def get_dependency_versions() -> dict[str, str]:
    """Return the version of each dependency that can change a result."""
    from importlib.metadata import version  # slow to import

    return {name: version(name) for name in _DEPENDENCIES.split()}


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the content of `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_imported_files(*source_files: Path) -> list[Path]:
    """Return `source_files`, and all that they import from the library or from beside them."""
    paths = list(source_files)
    user_roots = [path.parent for path in paths if PACKAGE_DIRECTORY not in path.parents]
    for path in paths:  # a breadth-first search: the loop appends to `paths`
        for name in _parse_source(path.read_bytes())[0]:
            roots = [] if PACKAGE_DIRECTORY in path.parents else [*user_roots, path.parent]
            stems = [root.joinpath(*name.split(".")) for root in roots]
            candidates = [stem / "__init__.py" for stem in stems]
            if name.startswith("wordcues.") and _RESULT_INDEPENDENT_MODULES.isdisjoint(
                name.split(".")
            ):
                stems.append(PACKAGE_DIRECTORY.parent.joinpath(*name.split(".")))
            candidates += [stem.with_suffix(".py") for stem in stems]
            paths += [
                file for file in dict.fromkeys(candidates) if file not in paths and file.is_file()
            ]
    return paths


def hash_loaded_code(*source_files: Path) -> str | None:
    """Return a digest of the library's `source_files` and their imports, without their prose.

    Returns None if one of the files has changed since the library was imported, because it may
    then differ from the code that this process runs.
    """
    try:
        paths, digest = _hash_source_files(*source_files)
    except (OSError, SyntaxError):  # the files were valid at import
        return None
    is_unchanged = all(read_file_state(path) == SOURCE_STATES.get(path) for path in paths)
    return digest if is_unchanged else None


@cache
def _hash_source_files(*source_files: Path) -> tuple[list[Path], str]:
    paths = find_imported_files(*source_files)
    trees = sorted(_parse_source(path.read_bytes())[1] for path in paths)
    digest = hashlib.sha256(" ".join([*get_dependency_versions().values(), *trees]).encode())
    return paths, digest.hexdigest()[:16]


@cache
def _parse_source(source: bytes) -> tuple[list[str], str]:
    """Return the names that `source` imports, and its syntax tree without the prose."""
    tree = ast.parse(source)
    names = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                names += [alias.name for alias in aliases]
            case ast.ImportFrom(module, aliases):
                names.append(module or "__init__")
                names += [f"{module or ''}.{alias.name}" for alias in aliases]
            case ast.Expr(ast.Constant(str()) as docstring):
                docstring.value = ""
            case ast.Raise(ast.Call() as error):
                error.args = []
            case ast.Call(ast.Name("stated" | "inferred" | "chosen")):
                node.args, node.keywords = node.args[:1], []
    return names, ast.dump(tree)
