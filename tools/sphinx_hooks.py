"""The book's Sphinx extension, which ``_config.yml`` loads."""

import re
from base64 import b64decode
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError

_UNLINKED_TERMS = ("Word", "Listener")  # glossary terms that mostly have their ordinary sense


def _apply_preset(app: Sphinx, config: Config) -> None:
    """Require staged sources, and announce the quick preset on every page."""
    preset_path = Path(app.srcdir, "preset.txt")
    if not preset_path.exists():
        raise ConfigError("These chapters hold no outputs yet. Run `make book` instead.")
    if preset_path.read_text() == "quick":
        notice = "Quick preset: a small-scale build, which gives no verdicts."
        config.html_theme_options["announcement"] = notice


@cache
def _read_alt_texts(source_directory: Path) -> dict[str, str]:
    """Return each figure's alt text by its digest, which MyST-NB uses as the file name."""
    alt_texts = {}
    for path in source_directory.glob("notebooks/*.ipynb"):
        for cell in nbformat.read(path, as_version=4).cells:
            for output in cell.get("outputs", []):
                image_metadata = output.get("metadata", {}).get("image/png", {})
                if "alt" in image_metadata:
                    digest = sha256(b64decode(output["data"]["image/png"])).hexdigest()
                    alt_texts[digest] = image_metadata["alt"]
    return alt_texts


def _restore_alt_texts(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Set the alt text of each figure in `doctree`, which MyST-NB drops."""
    for image in doctree.findall(nodes.image):
        if alt_text := _read_alt_texts(app.srcdir).get(Path(image["uri"]).stem):
            image["alt"] = alt_text


@cache
def _read_glossary_terms(source_directory: Path) -> list[str]:
    text = (source_directory / "book" / "glossary.md").read_text(encoding="utf-8")
    entries = "".join(re.findall(r"```\{glossary\}\n(.*?)```", text, re.DOTALL))
    terms = re.findall(r"^\S.*", entries, re.MULTILINE)
    return [term for term in terms if term not in _UNLINKED_TERMS]


def _is_linkable(text: nodes.Text) -> bool:
    """Return whether `text` is prose outside any link or title."""
    is_prose = isinstance(text.parent, nodes.paragraph | nodes.emphasis | nodes.strong)
    is_excluded = isinstance(text.parent.parent, nodes.reference | nodes.inline | nodes.title)
    return is_prose and not is_excluded


def _link_glossary_terms(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Link the first occurrence of each glossary term in `doctree`, if `page` is a chapter."""
    if not page.startswith("notebooks/"):
        return
    for term in _read_glossary_terms(app.srcdir):
        pattern = re.compile(rf"(?<![\w-]){re.escape(term)}s?(?![\w-])", re.IGNORECASE)
        for text in filter(_is_linkable, doctree.findall(nodes.Text)):
            if match := pattern.search(text):
                url = f"../book/glossary.html#term-{re.sub(r'[^A-Za-z0-9]+', '-', term)}"
                link = nodes.reference("", match[0], refuri=url, classes=["wordcues-term"])
                prefix = nodes.Text(text[: match.start()])
                suffix = nodes.Text(text[match.end() :])
                text.parent.replace(text, [prefix, link, suffix])
                break


def _skip_generated_members(
    app: Sphinx, object_type: str, name: str, member: object, *_: object
) -> bool | None:
    """Skip a named tuple's field and pydantic's hook. None leaves `member` to autodoc."""
    is_tuple_field = str(getattr(member, "__doc__", "")).startswith("Alias for field")
    return True if is_tuple_field or name == "model_post_init" else None


def _hide_positional_arguments(
    app: Sphinx,
    object_type: str,
    name: str,
    member: object,
    options: object,
    signature: str | None,
    return_annotation: str | None,
) -> tuple[str | None, str | None]:
    """Remove ``*arguments`` from `signature`: a `Config` accepts them only to reject them."""
    return signature and signature.replace("(*arguments,", "(*,"), return_annotation


def _remove_thebe_assets(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: nodes.document | None
) -> None:
    """Remove Thebe from `context`. It is disabled but added twice, which browsers log as errors."""
    for key in ("script_files", "css_files"):
        context[key][:] = [
            asset
            for asset in context[key]
            if "thebe" not in f"{asset.filename}{asset.attributes.get('body')}".lower()
        ]


def _truncate_icon_script(app: Sphinx, error: Exception | None) -> None:
    """Empty Font Awesome's script of 1.5 MB. The theme's web font draws the same icons."""
    if error is None:
        Path(app.outdir, "_static", "scripts", "fontawesome.js").write_text("")


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the event handlers with `app`, and return the extension's metadata."""
    app.connect("config-inited", _apply_preset)
    app.connect("doctree-resolved", _restore_alt_texts)
    app.connect("doctree-resolved", _link_glossary_terms)
    app.connect("autodoc-skip-member", _skip_generated_members)
    app.connect("autodoc-process-signature", _hide_positional_arguments)
    app.connect("html-page-context", _remove_thebe_assets, priority=900)
    app.connect("build-finished", _truncate_icon_script)
    return {"parallel_read_safe": True}
