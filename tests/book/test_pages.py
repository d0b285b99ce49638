import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import wordcues
from tools import pages
from wordcues import settings
from wordcues.settings import duration
from wordcues.studies.prediction import read_predictor
from wordcues.synthesis.voice import Voice

BOOK_DIRECTORY = Path(__file__).parents[2] / "book"


def test_decisions_page_lists_every_marked_field_with_its_calibration_and_effect(tmp_path):
    (tmp_path / "duration_robustness").mkdir()
    effects_csv = "setting,effect\nlearning_rate,'-0.2 at <0.01\n"
    (tmp_path / "duration_robustness" / "effects.csv").write_text(effects_csv)

    entries = list(pages.generate_decisions(tmp_path))

    marked_fields = {
        name
        for chapter in settings.CHAPTERS.values()
        for config_class in chapter.config_classes
        for name in config_class.model_fields
        if pages.get_field_origin(config_class, name)
    }
    assert "learning_rate" in marked_fields
    assert marked_fields <= {entry.split("`")[1] for entry in entries if entry.startswith("`")}
    (rate_entry,) = (entry for entry in entries if "Measured effect" in entry)
    calibrated_rate = duration.CONFIGURATIONS["calibrated"].learning_rate
    expected_term = f"`learning_rate` = `0.02` a priori, `{calibrated_rate}` after calibration\n"
    assert rate_entry.startswith(expected_term)
    assert rate_entry.endswith(r"(../notebooks/duration_robustness.ipynb): -0.2 at \<0.01")


def test_undocumented_class_with_marked_fields_fails_the_build(tmp_path, monkeypatch):
    sections = [
        section for section in pages.DECISION_SECTIONS if Voice not in section.config_classes
    ]
    monkeypatch.setattr(pages, "DECISION_SECTIONS", sections)
    with pytest.raises(LookupError, match=r"on no page: wordcues\.synthesis\.voice\.Voice;"):
        pages.generate_replacements(tmp_path)


def test_every_replacement_has_exactly_one_placeholder(tmp_path):
    manual = "".join(path.read_text() for path in BOOK_DIRECTORY.glob("*.md"))
    placeholders = re.findall("<!-- .* -->", manual)
    assert sorted(placeholders) == sorted(pages.generate_replacements(tmp_path))


def test_api_page_examples_run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    markdown = (BOOK_DIRECTORY / "api.md").read_text("utf-8")
    *model_scripts, observer_script = re.findall(r"```python\n(.*?)```", markdown, re.DOTALL)
    assert len(model_scripts) == 4
    for script in model_scripts:
        exec(script, {})
    for name in ("word.wav", "codebook.npz", "udla.npz", "net.npz"):
        assert (tmp_path / name).exists()
    scores = re.findall(r"^\S+ (-?[\d.]+)$", capsys.readouterr().out, re.MULTILINE)
    word_score, part_word_score = map(float, scores[:2])
    assert word_score > part_word_score

    exec(observer_script, {})
    assert 0 < float(capsys.readouterr().out) < 1.05


@pytest.mark.parametrize(
    ("page", "expected"), [("planning", "tu-da-ro"), ("human_data", "baseline")]
)
def test_manual_script_runs(page, expected, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    markdown = (BOOK_DIRECTORY / f"{page}.md").read_text("utf-8")
    (script,) = re.findall(r"```python\n(.*?)```", markdown, re.DOTALL)
    exec(script, {})
    assert expected in capsys.readouterr().out


def test_planning_page_states_the_predictor_ranges():
    page = (BOOK_DIRECTORY / "planning.md").read_text("utf-8")
    for low, high in read_predictor()["ranges"].values():
        assert f"{low:,g} to {high:,g}" in page


def test_example_learner_is_short_and_replicates_saffran():
    markdown = (BOOK_DIRECTORY / "learners.md").read_text("utf-8")
    source = markdown.split(":caption: mine.py\n")[1].split("```")[0]
    namespace = {}
    exec(source, namespace)
    learner = namespace["Pairs"]()
    comparison = wordcues.compare([learner], findings="saffran", listeners=6, workers=1)
    assert len(source.strip().splitlines()) <= 20
    assert set(comparison["agrees"]) == {"yes"}


@pytest.mark.parametrize(
    ("remote", "expected_url"),
    [
        ("https://me:secret@example.org/a/b.git", "https://example.org/a/b"),
        ("git@example.org:a/b.git", "https://example.org/a/b"),
        ("/home/me/clone", None),
    ],
)
def test_repository_url_omits_credentials_and_local_paths(monkeypatch, remote, expected_url):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    monkeypatch.setattr(pages.subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=remote))
    assert pages.get_repository_url() == expected_url
