"""The streams and items that the learners of syllables accept."""

import numpy as np
import pandas as pd
import pytest

from wordcues import GRU, SRN, TRACX, InputError
from wordcues.learners.registry import parse_learner
from wordcues.learners.syllables import parse_item, parse_stream

SYMBOLS = ["pu", "li", "ki", "be"]
LEARNER_CLASSES = [
    parse_learner(name).load_class() for name in ("parser", "tracx", "syllable_tp", "syllable_srn")
]


@pytest.mark.parametrize(
    "stream",
    [
        "pu-li ki  be\n",
        SYMBOLS,
        [SYMBOLS, []],
        ["", *SYMBOLS, "\n"],
        np.array(SYMBOLS),
        np.array([SYMBOLS]),
        pd.Series(SYMBOLS),
    ],
)
def test_all_supported_stream_types_parse_to_the_same_run(stream):
    assert parse_stream(stream) == [tuple(SYMBOLS)]


def test_integers_become_strings_and_list_elements_are_not_split():
    assert parse_stream(np.array([[1, -2], [3, 4]])) == [("1", "-2"), ("3", "4")]
    assert parse_item(["t.a", "ki"]) == ("t.a", "ki")


@pytest.mark.parametrize("learner_class", LEARNER_CLASSES)
@pytest.mark.parametrize(
    ("stream", "message"),
    [
        ("stream.txt", "never read as a path"),
        ("my data/first-stream", "never read as a path"),
        ("pulikiberaga", "two or more symbols"),
        (["pu-li-ki", "be-ra-ga"], "could be a symbol, a word or a run"),
        (["pu", "li ki"], "could be a symbol, a word or a run"),
        (["pu", " ", "li"], "blank symbol"),
        ([["pu", "li"], "ki"], "mixes lists with single symbols"),
        (["pu", None], "got a NoneType"),
        (np.zeros(9), "got a float"),
        (pd.DataFrame({"a": SYMBOLS}), "got a DataFrame"),
        (set(SYMBOLS), "got a set"),
        ({"pu": 1}, "got a dict"),
        (b"pu li", "got a bytes"),
    ],
)
def test_fit_rejects_an_invalid_stream(learner_class, stream, message):
    with pytest.raises(InputError, match=message):
        learner_class().fit(stream)


@pytest.mark.parametrize("learner_class", [*LEARNER_CLASSES, SRN, GRU])
def test_score_rejects_an_item_that_is_not_a_sequence_of_symbols(learner_class):
    model = learner_class().fit(SYMBOLS * 3, 1)
    assert model.score("pu-li-ki") == model.score(np.array(["pu", "li", "ki"]))
    for item in ["pu.li.ki", "puliki", "", [], None, 3, [["pu", "li"]]]:
        with pytest.raises(InputError, match="item"):
            model.score(item)


@pytest.mark.parametrize("learner_class", [SRN, GRU, TRACX])
def test_networks_reject_more_distinct_symbols_than_the_limit(learner_class):
    with pytest.raises(InputError, match="30,000 distinct symbols.* 5,000"):
        learner_class().fit(range(30_000))
