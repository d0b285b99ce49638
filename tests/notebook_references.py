"""Load the chapters' reference implementations, against which the tests check the library."""

import ast
from functools import cache
from types import SimpleNamespace

import nbformat

from wordcues.chapters import catalog


def _is_definition(node):
    """Return whether `node` is an import, a function, a class or an UPPER_CASE constant."""
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0]).isupper()
    return isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


@cache
def load_chapter_code(chapter):
    """Return the top-level definitions of all code cells of `chapter` as a namespace."""
    definitions = []
    for cell in nbformat.read(catalog.find_notebook(chapter), as_version=4).cells:
        if cell.cell_type == "code":
            definitions.extend(filter(_is_definition, ast.parse(cell.source).body))
    module = ast.Module(definitions, type_ignores=[])
    namespace = {"__name__": "__main__"}
    exec(compile(module, chapter, "exec"), namespace)
    return SimpleNamespace(**namespace)
