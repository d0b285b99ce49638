"""The licences of the dependencies and of the packaged data match the README."""

import re
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def test_no_runtime_dependency_is_gpl_licensed():
    pending_names = ["wordcues"]
    licences = {}
    while pending_names:
        name = pending_names.pop()
        if name in licences:
            continue
        metadata = distribution(name).metadata
        licence_fields = [
            metadata.get("License-Expression", ""),
            metadata.get("License", "")[:60],  # the full text may mention other licences
            *metadata.get_all("Classifier", []),
        ]
        licences[name] = " ".join(licence_fields)
        for requirement in map(Requirement, metadata.get_all("Requires-Dist", [])):
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                pending_names.append(requirement.name)
    assert "BSD" in licences["pandas"]
    assert len(licences) > 50
    assert [name for name, text in licences.items() if re.search(r"\bA?GPL", text)] == []


def test_readme_and_metadata_list_every_packaged_notice():
    data_directory = ROOT / "lib" / "wordcues" / "data"
    readme = (ROOT / "README.md").read_text("utf-8")
    notices = {path.relative_to(ROOT).as_posix() for path in data_directory.rglob("*.txt")}
    assert notices == set(distribution("wordcues").metadata.get_all("License-File")) - {"LICENSE"}
    assert [notice for notice in notices if notice not in readme] == []
