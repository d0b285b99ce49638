"""A control's stream carries no order information, and its exceptions propagate."""

from collections import Counter
from functools import partial
from itertools import pairwise

import numpy as np
import pytest

import wordcues
from wordcues.errors import InputError
from wordcues.experiment import loop
from wordcues.experiment.listener import Listener, Recordings
from wordcues.learners import udla
from wordcues.settings.gaps import GapConfig
from wordcues.stimuli import experiments
from wordcues.studies import materials

CONFIG = GapConfig(listeners=2)
SAFFRAN_DESIGN = partial(experiments.create_saffran_script, experiment=2, language="A")


class RunCounter:
    hears = "syllables"
    audible_ms = 0

    def fit(self, stream, rng):
        self.counts = Counter(map(tuple, stream))

    def score(self, item):
        return self.counts[item]


@pytest.fixture(scope="module")
def recordings():
    script = Listener(SAFFRAN_DESIGN).script
    types, items = script.items()
    probes = [wordcues.synthesize([item]) for item in items]
    return Recordings(wordcues.synthesize(script.utterances[0]), probes, types, list("abcd"))


@pytest.mark.parametrize(("gap_ms", "expected"), [(0, 50), (1, 100)])
def test_zero_length_gap_does_not_split_the_stream(gap_ms, expected):
    design = partial(SAFFRAN_DESIGN, gap_ms=gap_ms)
    percent = loop.run(design, CONFIG, [RunCounter], workers=1).preferences["percent"]
    assert percent.tolist() == [expected] * 2


def test_recording_control_preserves_code_counts_and_removes_transitions(recordings):
    listener = Listener(recordings)
    codes, _ = listener.codes
    control_codes, _ = listener.as_control().codes
    assert sorted(codes) == sorted(control_codes)
    # The probability that two random frames have the same code.
    chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
    for lag in (1, 2, 4, 8):
        assert np.mean(control_codes[lag:] == control_codes[:-lag]) == pytest.approx(
            chance, abs=0.006
        )
    assert np.mean(codes[1:] == codes[:-1]) > 10 * chance


def test_recording_control_scores_probe_and_reversed_probe_equally(recordings):
    listener = Listener(recordings)
    differences = []
    for stream, probes in (listener.codes, listener.as_control().codes):
        model = wordcues.AcousticTP().fit(stream)
        words = probes[:2]
        differences.append(np.mean([model.score(word) - model.score(word[::-1]) for word in words]))
    difference, control_difference = differences
    assert difference > 0.5
    assert abs(control_difference) < 0.1


@pytest.mark.parametrize("error_class", [InputError, KeyError, udla.PatternLimitError])
def test_control_errors_propagate_except_pattern_limit_error(error_class):
    class PairLimited(RunCounter):
        def fit(self, stream, rng):
            if len(set(pairwise(stream[0]))) > 30:  # four words of three syllables have at most 20
                raise error_class("too many pairs")

        def score(self, item):
            return item[0] in ("pa", "ti")

    run_experiment = partial(
        loop.run, SAFFRAN_DESIGN, CONFIG, [PairLimited], workers=1, control=True
    )
    if error_class is udla.PatternLimitError:
        (row,) = materials.summarize_predictions(
            run_experiment().preferences, trials=600
        ).itertuples()
        assert (row.ours, row.reason) == (100, "its control exceeded UDLA's limit on patterns")
        return
    with pytest.raises(error_class, match="too many pairs") as error:
        run_experiment()
    location_note, control_note = error.value.__notes__
    assert "learner PairLimited: " in location_note
    assert "test_controls.py, line" in location_note
    assert "in the control of PairLimited" in control_note
