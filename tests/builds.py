"""Locate a rendered book and its results."""

from tools import book


def find_latest_build():
    """Return the build directory with the newest HTML, or the full preset's if none has any."""
    directories = [book.ROOT / directory for directory in book.BUILD_DIRECTORIES.values()]
    rendered = [path for path in directories if (path / "html").exists()]
    return max(rendered, key=lambda path: (path / "html").stat().st_mtime, default=directories[0])
