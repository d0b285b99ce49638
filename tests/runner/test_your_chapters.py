"""End-to-end runs of the chapters that take a user's input files."""

import json
import re
from html import unescape
from pathlib import Path

import pandas as pd
import pytest

import wordcues
from wordcues.chapters import catalog
from wordcues.errors import RunError
from wordcues.runner import jobs, sweep

OUTPUT_DIRECTORY = Path("out")
LEARNER_SOURCE = """from pathlib import Path

class Signed:
    hears = "syllables"
    def __init__(self, path=""):
        self.path = path or Path(__file__).with_name("sign.txt")
    def fit(self, stream, rng):
        self.sign = {"up": 1, "down": -1}[Path(self.path).read_text()]
        self.text = " ".join(stream[0])
    def score(self, item):
        return self.sign * self.text.count(" ".join(item))
"""
LANGUAGE_CSV = """item,type,frequency,version
pa-bi-ku,word,3,A
ti-bu-do,word,1,A
go-la-tu,word,1,A
ku-ti-la,foil,,A
ku-ti-la,word,1,B
do-go-pa,word,1,B
bi-bu-tu,word,1,B
pa-bi-ku,foil,,B
"""


@pytest.fixture(autouse=True)
def _input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("custom.py").write_text(LEARNER_SOURCE)
    Path("sign.txt").write_text("up")
    Path("words.csv").write_text(LANGUAGE_CSV)


def run_chapter(name, **parameters):
    """Run the chapter `name` with `parameters`, and return its unescaped HTML."""
    jobs.run_notebook(catalog.find_notebook(name), parameters, OUTPUT_DIRECTORY)
    return unescape((OUTPUT_DIRECTORY / f"{name}.html").read_text("utf-8"))


def extract_methods(html):
    return re.search('id="methods">(.*?)</p>', html)[1]


@pytest.mark.parametrize("learner", ["custom.py:Signed", "custom.py:Signed(path='sign.txt')"])
def test_sweep_reruns_only_if_a_file_read_by_the_learner_changed(learner):
    notebook = catalog.find_notebook("your_language")
    fixed = {"preset": "quick", "workers": 1, "language": "words.csv", "learners": learner}
    grid = sweep.Grid({"seed": [0]}, fixed)

    def run_sweep():
        """Return the first preference in the summary, and the modification time of run.json."""
        (run_directory,) = sweep.run_sweep(notebook, grid, OUTPUT_DIRECTORY)
        summary = pd.read_csv(OUTPUT_DIRECTORY / "summary.csv")
        return summary["ours"][0], (run_directory / "run.json").stat().st_mtime_ns

    preference, mtime_ns = run_sweep()
    assert preference == 100
    assert run_sweep() == (preference, mtime_ns)
    Path("sign.txt").write_text("down")
    preference, _ = run_sweep()
    assert preference == 0


def test_learner_exception_keeps_its_type_and_reports_file_and_line():
    Path("sign.txt").write_text("invalid")
    expected = r"KeyError: 'invalid'\nRaised by the learner Signed: .*custom.py, line 8, in fit\."
    with pytest.raises(RunError, match=expected):
        run_chapter("your_language", preset="quick", workers=2, learners="custom.py:Signed")


def test_methods_report_the_resolved_learners_and_language():
    html = run_chapter(
        "your_language",
        preset="quick",
        workers=1,
        language="words.csv",
        learners="acoustic_tp_long,udla(lags=[1,30])",
        window_ms=600,
    )
    methods = extract_methods(html)
    for expected in [
        f"acoustic_tp_long (hears codes, lags = {list(range(1, 40, 2))}",
        "lags = [1, 30], ",
        "window_ms = 600",
        "a tie counted as a guess",
        "control, who heard the same syllables in a shuffled order",
        "Version A had 3 words, of relative frequencies of 1 to 3.",
        "versions A, B",
    ]:
        assert expected in methods
    assert "[1, 2, 3, 4, 5, 6, 7, 8]" not in methods


def test_own_pairs_give_a_prediction_an_audit_and_trial_lists():
    Path("words.csv").write_text(
        "item,type,frequency\npa-bi-ku,word,4\nti-bu-do,word,4\ngo-la-tu,word,1\nda-ro-pi,word,1\n"
        "ku-ti-bu,part-word,\npi-go-la,part-word,\ntu-pi-ro,part-word,\n"
    )
    Path("pairs.csv").write_text("target,foil\npa-bi-ku,pi-go-la\nGo La Tu,ku-ti-bu\n")
    html = run_chapter(
        "your_language",
        preset="quick",
        workers=1,
        learners="ngram",
        language="words.csv",
        trials="pairs.csv",
        tokens=200,
        participants=3,
        other_pause_ms=500,
        other_sentence_words=1,
    )
    prediction = pd.read_csv(OUTPUT_DIRECTORY / "prediction.csv")
    words = {"pa-bi-ku": 80, "ti-bu-do": 80, "go-la-tu": 20, "da-ro-pi": 20}
    trials = [("pa-bi-ku", "pi-go-la"), ("go-la-tu", "ku-ti-bu")] * 2
    design = wordcues.ExperimentDesign(words=words, trials=trials, syllable_ms=232)
    other_design = design.replace_fields(pause_ms=500, words_per_utterance=1)
    assert prediction["percent"][0] == pytest.approx(wordcues.predict_accuracy(design).percent)
    assert prediction["participants"].tolist() == [
        wordcues.estimate_sample_size(design),
        wordcues.estimate_sample_size(design, other_design),
    ]
    warnings = ["ku-ti-bu (part-word) is too frequent", "tu-pi-ro (part-word) is absent"]
    positions = [html.index(text) for text in warnings]
    assert html.index("adults are predicted to score 5") < min(positions)
    assert max(positions) < html.index("Files for your experiment")
    items = pd.read_csv(OUTPUT_DIRECTORY / "items.csv").set_index("item")
    assert items.loc["ku-ti-bu", "times_heard"] > items.loc["go-la-tu", "times_heard"] == 20
    lists = pd.read_csv(OUTPUT_DIRECTORY / "participant_trials.csv")
    assert lists["participant"].tolist() == [1] * 4 + [2] * 4 + [3] * 4


def test_sweep_names_existing_sounds_and_infants_get_no_prediction():
    fixed = {"preset": "quick", "workers": 1, "language": "words.csv", "learners": "ngram"}
    grid = sweep.Grid({"population": ["infants"]}, fixed | {"orders": 2})
    sweep.run_sweep(catalog.find_notebook("your_language"), grid, OUTPUT_DIRECTORY)
    (row,) = pd.read_csv(OUTPUT_DIRECTORY / "prediction.csv").itertuples()
    assert pd.isna(row.percent)
    assert "population is infants" in row.reason
    for name, column, count in [
        ("participant_trials", "file_1", 6),
        ("participant_trials", "stream_file", 4),
        ("trials", "sound_2", 6),
        ("transitions", "stream", 4),
        ("audit", "stream", 4),
    ]:
        files = set(pd.read_csv(OUTPUT_DIRECTORY / f"{name}.csv")[column])
        assert sum((OUTPUT_DIRECTORY / file).is_file() for file in files) == len(files) == count


def test_methods_for_recordings_omit_synthesis():
    html = run_chapter(
        "your_recordings", preset="quick", workers=1, learners="acoustic_tp", minutes=0.2
    )
    methods = extract_methods(html)
    assert "heard 12 s of recorded sound" in methods
    assert "synthesized" not in methods


def run_lexicon_chapter(cap_frequency, ham_frequency, network_count):
    """Return the conclusion of ``your_lexicon``, and whether each embedded pair was learned."""
    rows = [
        "word,phones,frequency",
        f"cap,k æ p,{cap_frequency}",
        f"captain,k æ p t ɪ n,{cap_frequency}",
        f"ham,h æ m,{ham_frequency}",
        f"hamster,h æ m s t ə,{ham_frequency}",
        *(f"{word},{' '.join(word)},1" for word in ("tɒp", "lɪd", "stɪk", "dɒl", "bɪnəl")),
    ]
    Path("lexicon.csv").write_text("\n".join(rows), encoding="utf-8")
    html = run_chapter(
        "your_lexicon", lexicon="lexicon.csv", networks=network_count, hidden=48, sequences=40_000
    )
    summary = pd.read_csv(OUTPUT_DIRECTORY / "summary.csv").set_index("measure")["ours"]
    assert summary["Words recognized (%)"] > 90
    pattern = r"<strong>(No conclusion.*?|The networks (?:use|make).*?)</strong>"
    (conclusion,) = re.findall(pattern, html)
    return conclusion, pd.read_csv(OUTPUT_DIRECTORY / "pairs.csv")["learned"].tolist()


def test_no_conclusion_is_drawn_if_no_pair_was_learned():
    conclusion, is_learned = run_lexicon_chapter(1e-6, 1e-6, network_count=2)
    assert conclusion.startswith("No conclusion: the words were not learned")
    assert not any(is_learned)
    notes = jobs.read_run_record(OUTPUT_DIRECTORY)["notes"]
    assert "Not learned: cap, captain, ham, hamster" in json.dumps(notes)


def test_unlearned_pair_is_excluded_and_one_network_is_inconclusive():
    conclusion, is_learned = run_lexicon_chapter(1, 1e-6, network_count=1)
    assert is_learned == [True, False]
    assert "too few networks to tell" in conclusion
    effects = pd.read_csv(OUTPUT_DIRECTORY / "context_effects.csv")
    assert f"effect is {effects['ours'][0]:.2f}" in conclusion
