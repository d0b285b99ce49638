"""The library's three tiers: the direction of imports, and the size of the four models."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "lib" / "wordcues"
#: A module or package may import only itself and those listed before it.
IMPORT_ORDER = [
    *("errors", "core", "__init__"),
    *("synthesis", "features", "learners"),
    *("stats", "stimuli", "settings", "files", "verdicts", "experiment", "studies", "estimators"),
    *("plots", "chapters", "runner"),
]
MODEL_SCRIPT = """
import sys
import numpy as np
import wordcues
from wordcues.learners import srn

codes = wordcues.Codebook(8).fit_transform(wordcues.synthesize("pu-li-ki be-ra-ga"))
wordcues.UDLA().fit(codes).score(codes)
task = srn.Task(np.eye(2), np.ones((2, 2)), word_count=0, offsets=(1,))
srn.create_network(task, srn.SRNConfig(), np.random.default_rng(0)).compute_activations([0, 1])
"""


def find_imported_parts(source):
    """Return the top-level parts of the library that `source` imports, in function bodies too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports must be absolute"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("wordcues.")}


def list_loaded_modules(script):
    """Run `script` in a new interpreter, and return the file of each loaded module by name."""
    report = "print({n: getattr(m, '__file__', None) for n, m in list(sys.modules.items())})"
    output = subprocess.check_output([sys.executable, "-c", f"{script}\n{report}"], text=True)
    return ast.literal_eval(output)


def test_every_form_of_import_is_detected():
    source = "import wordcues.a.x\nfrom wordcues import b\ndef f():\n from wordcues.c.y import z"
    assert find_imported_parts(source) == {"a", "b", "c"}


@pytest.mark.parametrize("part", IMPORT_ORDER)
def test_imports_follow_the_order_of_the_tiers(part):
    allowed_parts = set(IMPORT_ORDER[: IMPORT_ORDER.index(part) + 1])
    paths = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    assert paths
    for path in paths:
        assert find_imported_parts(path.read_text(encoding="utf-8")) <= allowed_parts, path


def test_every_part_has_a_tier():
    parts = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {part.removesuffix(".py") for part in parts} == set(IMPORT_ORDER)


def test_the_four_models_load_at_most_3000_lines_and_no_heavy_library():
    modules = list_loaded_modules(MODEL_SCRIPT)
    assert not modules.keys() & {"pandas", "matplotlib", "papermill", "sklearn"}
    paths = [Path(file) for name, file in modules.items() if name.split(".")[0] == "wordcues"]
    assert sum(path.read_bytes().count(b"\n") for path in paths) <= 3000


def test_training_the_srn_estimator_loads_no_heavy_library():
    modules = list_loaded_modules("import sys, wordcues; wordcues.SRN(sequences=10).fit()")
    assert not modules.keys() & {"pandas", "matplotlib", "papermill"}
