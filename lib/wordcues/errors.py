"""The library's exceptions and its warning."""

from collections.abc import Collection
from difflib import get_close_matches


class InputError(ValueError):
    """A parameter or a file is invalid. The message names it and the constraint."""


class InputWarning(UserWarning):
    """A part of a user's file is ignored, or is replaced by a default."""


class RunError(RuntimeError):
    """A run did not finish, or its results could not be saved."""


def format_unknown_name(category: str, name: str, choices: Collection[str]) -> str:
    """Return the error message for a `name` that is not among `choices`."""
    matches = get_close_matches(name, list(choices), n=1, cutoff=0.5)
    hint = f"did you mean {matches[0]!r}?" if matches else f"choose from {', '.join(choices)}"
    return f"unknown {category} {name!r}: {hint}"
