"""Run the ``bash`` blocks of each page as one script, in a fresh checkout, at the quick preset."""

import re
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHELL_BLOCK = re.compile(r"^```(?:bash|sh|shell)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A code block whose caption is a file name provides the content of that file.
FILE_BLOCK = re.compile(
    r"^```\{code-block\}.*?\n:caption: (\S+)\n\n(.*?)^```", re.MULTILINE | re.DOTALL
)
PAGES = [
    path.relative_to(ROOT).as_posix()
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("book/*.md")])
    if SHELL_BLOCK.search(path.read_text())
]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.mark.installed
@pytest.mark.parametrize("page", PAGES)
def test_shell_blocks_succeed(run_shell, clone_directory, page):
    text = (ROOT / page).read_text()
    run_shell(
        "git clean -qfd; rm -rf results; command -v wordcues || pip install -q .", clone_directory
    )
    for name, content in FILE_BLOCK.findall(text):
        (clone_directory / name).write_text(content)
    commands = "".join(SHELL_BLOCK.findall(text)).replace("8786", find_free_port())
    run_shell(f"source tests/installed/quick_preset.sh\nset -x\n{commands}", clone_directory)
