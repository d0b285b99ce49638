import json
from collections import Counter
from itertools import groupby

import numpy as np
import pandas as pd
import pytest

from tests.exports import export_experiment
from wordcues.errors import InputError, InputWarning
from wordcues.stimuli.trial_lists import order_trials, pair_probes

LANGUAGE_CSV = """item,type,version
pa-ti,word,1-2\nʃa-lo,word,1-2\nti-ʃa,foil,1-2\nlo-pa,foil,1-2
pa-ti,foil,B\nʃa-lo,foil,B\nti-ʃa,word,B\nlo-pa,word,B
ti-pa,non-word,
"""


def create_items(name, count, length=2):
    return [(f"{name}{index}",) * length for index in range(count)]


def test_all_pairs_of_equal_length_are_made_and_no_item_meets_itself():
    words = create_items("w", 7) + create_items("w", 2, length=3)
    foils = create_items("f", 7) + create_items("f", 1, length=4) + words[-1:]
    pairs = pair_probes({"word": words, "foil": foils})
    assert len(set(pairs)) == len(pairs) == 7 * 7 + 1
    assert all(len(pair.first.item) == len(pair.second.item) for pair in pairs)


def test_long_lists_use_every_item_about_equally_often():
    with pytest.warns(InputWarning, match="1,640 pairs of 2 syllables. Only 41 are used"):
        pairs = pair_probes({"word": create_items("w", 40), "foil": create_items("f", 41)})
    use_counts = Counter(probe for pair in pairs for probe in pair[:2])
    assert Counter(use_counts.values()) == {1: 80, 2: 1}


@pytest.mark.parametrize("pair_count", [1, 2, 3, 8, 9, 49, 1000])
@pytest.mark.parametrize("seed", range(5))
def test_each_pair_is_on_each_side_once_with_at_most_three_in_a_row(pair_count, seed):
    indices, sides = order_trials(pair_count, np.random.default_rng(seed))
    expected = [(index, side) for index in range(pair_count) for side in (1, 2)]
    assert sorted(zip(indices, sides, strict=True)) == expected
    assert max(len(list(run)) for _, run in groupby(sides)) <= 3


def test_participants_take_versions_in_turn_and_the_correct_file_is_their_word(tmp_path):
    lists = export_experiment(tmp_path, LANGUAGE_CSV, participants=8)
    versions = pd.read_csv(tmp_path / "streams.csv").set_index("file")["version"]
    types = pd.read_csv(tmp_path / "probes.csv").set_index(["version", "file"])["type"]
    streams = lists.groupby("participant")["stream_file"].first()
    assert streams.map(versions).tolist() == ["1-2", "B"] * 4
    assert streams.nunique() == 4
    for row in lists.itertuples():
        files = (row.file_1, row.file_2)
        is_word = [types[versions[row.stream_file], file] == "word" for file in files]
        assert is_word == [row.correct == 1, row.correct == 2]
    orders = lists.groupby("participant")["file_1"].agg(tuple)
    assert orders.is_unique
    assert set(orders.map(len)) == {2 * 2 * 3}


def test_trials_table_keeps_the_pairs_without_a_word(tmp_path):
    export_experiment(tmp_path, LANGUAGE_CSV)
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert json.loads((tmp_path / "trials.json").read_text()) == trials.to_dict("records")
    assert trials["correct"].value_counts().to_dict() == {1: 12, 2: 12, 0: 8}
    assert (
        trials["correct"] == (trials["type_1"] == "word") + 2 * (trials["type_2"] == "word")
    ).all()


def test_own_pairs_replace_all_others(tmp_path):
    pairs_text = "Foil;Target;Version\nti ʃa;Pa-ti;1-2\npa.ti;ti-ša;b\n"
    export_experiment(tmp_path, LANGUAGE_CSV, pairs_text=pairs_text)
    trials = pd.read_csv(tmp_path / "trials.csv").query("correct == 1")
    rows = trials[["version", "item_1", "item_2"]].to_numpy().tolist()
    assert rows == [["1-2", "pa-ti", "ti-ʃa"], ["B", "ti-ʃa", "pa-ti"]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("pa-ti,lo-po,1-2", "row 2: .*unknown probe 'lo-po': did you mean 'lo-pa'"),
        ("pa-ti,pa ti,", "row 2, 'pa-ti': the target and the foil are the same"),
        ("pa-ti,lo-pa,", "row 2: in version 'B' only the foil is a word"),
        ("pa-ti,lo-pa,C", "row 2, 'C': the language has no such version"),
        ("pa-ti,lo-pa,1-2", "version 'B' has no row"),
    ],
)
def test_invalid_pairs_are_refused_with_their_cause(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        export_experiment(tmp_path, LANGUAGE_CSV, pairs_text=f"target,foil,version\n{row}")


def test_psychopy_reads_the_participant_trials_unchanged(tmp_path):
    data = pytest.importorskip("psychopy.data", reason="`.ci/check psychopy` installs PsychoPy")
    expected = export_experiment(tmp_path, LANGUAGE_CSV)
    path = str(tmp_path / "participant_trials.csv")
    assert list(map(dict, data.importConditions(path))) == expected.to_dict("records")
    second_participant = data.importConditions(path, selection="12:24")
    assert {row["participant"] for row in second_participant} == {2}
    assert all((tmp_path / row["file_1"]).is_file() for row in second_participant)
