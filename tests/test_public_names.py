"""The names that the top-level package exports."""

import subprocess
import sys

import pytest

import wordcues
from wordcues import InputError


def test_import_is_lazy_and_every_public_name_is_documented():
    script = "import sys, wordcues; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    assert all(getattr(wordcues, name).__doc__ for name in wordcues.__all__)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gap_ms": 25, "minutes": 1}, "not accept gap_ms, minutes"),
        ({"findings": "safran"}, "did you mean 'saffran'"),
    ],
)
def test_compare_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        wordcues.compare("parser", **arguments)
