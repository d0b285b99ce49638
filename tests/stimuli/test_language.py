from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from wordcues.stimuli.language import Script, find_part_words, shuffle_words

PATI = ("pa", "ti")
KU = ("ku",)
LOMINE = ("lo", "mi", "ne")


@pytest.mark.parametrize("seed", range(10))
def test_shuffle_words_gives_equal_counts_without_immediate_repeats(seed):
    rng = np.random.default_rng(seed)
    stream = shuffle_words([PATI, KU, LOMINE], 600, rng=rng)
    assert Counter(stream) == {PATI: 200, KU: 200, LOMINE: 200}
    assert all(previous != current for previous, current in pairwise(stream))


def test_find_part_words_matches_a_hand_computed_example():
    assert set(find_part_words([PATI, LOMINE], 3)) == {
        ("ti", "lo", "mi"),
        ("pa", "ti", "lo"),
        ("ne", "pa", "ti"),
        ("mi", "ne", "pa"),
    }


def test_runs_are_split_only_at_audible_gaps_and_pauses():
    script = Script([[PATI, KU], [KU]], {}, gap_ms=25)
    assert script.runs() == [["pa", "ti", "ku", "ku"]]
    assert script._replace(pause_ms=500).runs() == [["pa", "ti", "ku"], ["ku"]]
    one_run_per_word = [["pa", "ti"], ["ku"], ["ku"]]
    assert script.runs(audible_ms=25) == one_run_per_word
    assert script._replace(gap_ms=50).runs() == one_run_per_word
