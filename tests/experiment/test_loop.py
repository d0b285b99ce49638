import copy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from wordcues import stats
from wordcues.errors import InputError
from wordcues.experiment import loop
from wordcues.experiment.listener import Listener, Recordings
from wordcues.learners import registry
from wordcues.settings.gaps import CONFIGURATIONS, GapConfig
from wordcues.stimuli import experiments
from wordcues.stimuli.language import Script
from wordcues.studies import gaps

CONFIG = GapConfig(listeners=2, minutes=0.3)
SAFFRAN_DESIGN = partial(experiments.create_saffran_script, experiment=2, language="A")
LEARNER_SOURCE = """from helper import weight

class Custom:
    hears = "syllables"

    def __init__(self, sign=1):
        self.sign = sign
        self.text = ""

    def fit(self, stream, rng):
        self.text += " ".join(stream[0])

    def score(self, item):
        return self.sign * weight * self.text.count(" ".join(item))
"""


class SpyLearner:
    """Encodes the stream length, the item length and the number of fits in its score."""

    def __init__(self, hears):
        self.hears = hears
        self.fit_count = 0

    def fit(self, stream, rng):
        self.fit_count += 1
        self.stream_length = len(stream)
        if self.hears != "syllables":
            stream[:] = 0  # must not affect the input of other learners

    def score(self, item):
        return self.stream_length + len(item) / 100_000 + 1e6 * (self.fit_count - 1)


class MissingScore:
    hears = "sound"

    def fit(self, stream, rng):
        pass


class NoneScore(SpyLearner):
    def score(self, item):
        return None


class TooFewScores(SpyLearner):
    def score_all(self, items):
        return [1]


class NoneThreshold(SpyLearner):
    audible_ms = None


def test_scores_are_independent_of_worker_count_and_other_learners(monkeypatch, tmp_path):
    results = []
    for workers, learners in [(1, ["udla"]), (2, [SpyLearner("codes"), "parser", "udla"])]:
        monkeypatch.setenv("WORDCUES_CACHE", str(tmp_path / str(workers)))
        scores = gaps.run(CONFIG, learners, seed=3, workers=workers).scores
        results.append(scores[scores["learner"] == "udla"].reset_index(drop=True))
    pd.testing.assert_frame_equal(*results, check_exact=True)
    first, second = (rows["score"].tolist() for _, rows in results[0].groupby("listener"))
    assert first != second


def test_each_listener_fits_a_new_copy_to_the_declared_input_type():
    utterances = [[("pa", "ti")] * 25, [("ku",)] * 50]
    script = Script(utterances, {"a": [("pa",)], "b": [("ku", "pa")]}, gap_ms=0, pause_ms=400)
    spies = {name: SpyLearner(name) for name in registry.INPUT_TYPES}
    config = CONFIG.replace_fields(syllable_ms=100, codebook_size=4)
    scores = loop.run(script, config, spies, workers=1).scores
    max_scores = scores.groupby("learner")["score"].max()
    assert max_scores["syllables"] == 2.00002
    assert max_scores["sound"] == pytest.approx(10.8 * 16_000 + 0.032)
    assert max_scores["codes"] == pytest.approx(1080, abs=5)
    assert [spy.fit_count for spy in spies.values()] == [0, 0, 0]
    checkpoint_scores = loop.run(script, config, spies, checkpoints=[0.06], workers=1).scores
    min_scores = checkpoint_scores.groupby("learner", sort=False)["score"].min()
    assert min_scores.round().tolist() == [1, 360, 57_600]


@pytest.fixture
def learner_path(tmp_path, monkeypatch):
    (tmp_path / "my models").mkdir()
    (tmp_path / "my models" / "custom.py").write_text(LEARNER_SOURCE)
    (tmp_path / "my models" / "helper.py").write_text("weight = 1")
    monkeypatch.chdir(tmp_path)
    return Path("my models/custom.py")


@pytest.mark.parametrize("workers", [1, 2])
def test_learner_file_accepts_parameters_and_is_reloaded_after_edit(learner_path, workers):
    def compute_mean_percents():
        learners = f"{learner_path}:Custom,{learner_path}:Custom(sign=-1)"
        preferences = loop.run(SAFFRAN_DESIGN, CONFIG, learners, workers=workers).preferences
        return preferences.groupby("learner")["percent"].mean().to_dict()

    assert compute_mean_percents() == {"Custom": 100, "Custom(sign=-1)": 0}
    learner_path.write_text(LEARNER_SOURCE.replace("return self.sign", "return -self.sign"))
    assert compute_mean_percents() == {"Custom": 0, "Custom(sign=-1)": 100}


@pytest.mark.usefixtures("learner_path")
@pytest.mark.parametrize(
    ("learners", "message"),
    [
        ("parsr", "did you mean 'parser'"),
        ("parser(gian=1)", "did you mean 'gain'"),
        ("parser(1)", "write its parameters as in"),
        ("missing.py:Custom", "missing.py: no such file"),
        ("my models/custom.py", "FILE.py:CLASS"),
        ("my models/custom.py:Cusotm", "did you mean 'Custom'"),
        ("my models/custom.py:Custom(size=1)", "unexpected keyword argument 'size'"),
        ([SpyLearner("words")], "SpyLearner.hears must be one of"),
        ([MissingScore()], "MissingScore has no method score"),
        ([NoneScore("syllables")], "one number"),
        (["udla", "udla"], "two learners are called udla"),
        ([], "at least one"),
        ([TooFewScores("syllables")], "TooFewScores.score_all must return 4 scores"),
        ([NoneThreshold("syllables")], "audible_ms must be a number"),
    ],
)
def test_invalid_learner_raises_input_error(learners, message):
    with pytest.raises(InputError, match=message):
        loop.run(SAFFRAN_DESIGN, CONFIG, learners, workers=1)


def test_built_in_learners_inherit_config_fields_unless_overridden():
    config = GapConfig(lags=[2], threshold=0.1)
    learners = registry.resolve_learners("udla,udla(threshold=0.3),acoustic_tp", config)
    assert [learner.lags for learner in learners.values()] == [(2,)] * 3
    assert learners["udla"].threshold == 0.1
    assert learners["udla(threshold=0.3)"].threshold == 0.3
    assert copy.deepcopy(learners["udla"]) == learners["udla"]
    (learner,) = registry.resolve_learners("udla(lags=[1,30])", GapConfig(window_ms=600)).values()
    assert (learner.lags, learner.window_ms) == ((1, 30), 600)


@pytest.mark.parametrize("name", ["syllable_tp", "syllable_srn", "parser", "tracx"])
def test_audible_ms_determines_whether_short_gaps_split_the_stream(name):
    learners = registry.resolve_learners(f"{name},{name}(audible_ms=1)").values()
    listener = Listener(partial(SAFFRAN_DESIGN, gap_ms=25))
    run_counts = [len(listener.hear(learner)[0]) for learner in learners]
    assert run_counts == [1, 180]


def test_control_preserves_syllable_counts_and_run_lengths():
    listener = Listener(partial(SAFFRAN_DESIGN, gap_ms=100))
    runs = listener.script.runs()
    control_runs = listener.as_control().script.runs()
    assert list(map(len, runs)) == list(map(len, control_runs))
    assert sorted(sum(runs, [])) == sorted(sum(control_runs, []))
    assert len(set(map(tuple, runs))) == 4
    assert len(set(map(tuple, control_runs))) > 100


def test_syllable_learner_rejects_recordings():
    sound = np.random.default_rng(0).normal(size=20_000).astype(np.float32)
    recordings = Recordings(sound, [sound, sound], types=["a", "b"], files=["a", "b"])
    with pytest.raises(InputError, match="recordings have no syllables"):
        loop.run(recordings, CONFIG, "parser", workers=1)


def test_continuous_stream_fades_between_epochs_only_with_seams():
    def count_faded_epoch_ends(config):
        config = config.replace_fields(minutes=1, voice_bar=1)
        sound, _ = gaps.create_listener(config, "continuous", 0).hear(SpyLearner("sound"))
        samples_per_word = 16 * 3 * config.syllable_ms
        word_count = len(sound) // samples_per_word
        words = np.abs(sound[: word_count * samples_per_word]).reshape(word_count, -1)
        epoch_final_words = words[8:-1:9]
        final_peaks = epoch_final_words[:, -3:].max(axis=1)
        last_10_ms_peaks = epoch_final_words[:, -160:].max(axis=1)
        return (final_peaks < 0.02 * last_10_ms_peaks).sum()

    # One of the nine epoch ends may fall on a zero crossing.
    assert count_faded_epoch_ends(CONFIG) <= 1
    assert count_faded_epoch_ends(CONFIG.replace_fields(seams=True)) == 9


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_preferences_are_invariant_to_inaudible_timing_changes(name):
    # A syllable of 175 ms keeps locked frames aligned. `make book` repeats this at full scale.
    base_config = CONFIGURATIONS[name].replace_fields(
        listeners=100, minutes=0.25, syllable_ms=175, codebook_frames=1000
    )

    def compute_percents(config, **changes):
        design = gaps.create_design(config, "gapped")
        tables = loop.run(design, config.replace_fields(**changes), "acoustic_tp")
        return tables.preferences.pivot_table("percent", "listener", ["first", "second"])

    def compute_max_t_statistic(config):
        baseline = compute_percents(config)
        differences = [
            compute_percents(config, syllable_ms=177) - baseline,
            compute_percents(config, padding_ms=config.padding_ms + 5) - baseline,
        ]
        return max((table.mean() / table.sem()).abs().max() for table in differences)

    assert compute_max_t_statistic(base_config) < 3.5
    if name == "a_priori":
        assert compute_max_t_statistic(base_config.replace_fields(frames="locked")) > 3.5


def test_listeners_are_assigned_to_versions_round_robin():
    designs = {name: partial(SAFFRAN_DESIGN, language=name) for name in "AB"}
    config = CONFIG.replace_fields(listeners=5)
    preferences = loop.run(designs, config, "syllable_tp", workers=1).preferences
    assert preferences["version"].tolist() == list("ABABA")
    assert stats.compute_mean_interval(preferences["percent"]).ours == 100
    with pytest.raises(InputError, match="fewer than the 2 versions"):
        loop.run(designs, CONFIG.replace_fields(listeners=1), "syllable_tp")
