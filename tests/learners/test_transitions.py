import numpy as np
import pytest

from tests.notebook_references import load_chapter_code
from wordcues import AcousticTP, InputError
from wordcues.learners.transitions import SyllableTP


def test_syllable_tp_matches_a_hand_computed_example():
    model = SyllableTP().fit([list("abac"), list("ab"), ["a"]])
    assert model.learned == {("a", "b"): 0.5, ("b", "a"): 0.5, ("a", "c"): 0.25}
    assert model.score(list("bacb")) == 0.25
    assert np.isnan(model.score(["a"]))


def test_acoustic_tp_matches_a_hand_computed_example():
    model = AcousticTP(lags=[1]).fit([0, 1, 0, 1, 0, 0])
    assert model.score([0, 1, 1]) == pytest.approx(np.log([2.1 / 3.2, 0.1 / 2.2]).mean())


def test_acoustic_tp_matches_the_reference_implementation():
    codes, probe = np.split(np.random.default_rng(0).integers(0, 9, 500), [470])
    expected = load_chapter_code("real_voices").score_plain_table(codes, probe, range(1, 9))
    assert AcousticTP().fit(codes).score(probe) == pytest.approx(expected)


def test_acoustic_tp_gives_an_unseen_code_a_low_score():
    model = AcousticTP().fit([0, 1, 2] * 20 + [3, 4] * 30)
    assert model.score([9] * 20) < model.score([0, 1, 2] * 7)


def test_acoustic_tp_rejects_a_table_beyond_the_size_limit():
    with pytest.raises(InputError, match="fewer lags"):
        AcousticTP(lags=range(1, 40, 2)).fit([4095] * 50)
