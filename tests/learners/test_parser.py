import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.notebook_references import load_chapter_code
from wordcues import PARSER, InputError, compare
from wordcues.stimuli.language import shuffle_words

CHAPTER = load_chapter_code("other_languages")
PROGRAM_OUTPUT_PATH = Path(__file__).parents[1] / "data" / "parser_program_output.json"


def split_syllables(text):
    return tuple(re.findall("..", text))


def join_chunks(memory):
    return {"".join(chunk): weight for chunk, weight in memory.items()}


def test_one_percept_reproduces_table_1_of_perruchet_and_vinter():
    # The table's values are from a secondary source, which book/references.md names.
    initial = {"bu": 3.5, "pa": 3.1, "ba": 2.55, "du": 2.5, "ta": 2.5, "tu": 2.45, "da": 2.4}
    initial |= {"bi": 1.7, "bupa": 1.58, "pu": 1, "puduta": 1}
    expected = {"bu": 3.445, "pa": 3.045, "ba": 3, "du": 2.45, "ta": 2.45, "tu": 2.4, "da": 2.85}
    expected |= {"bi": 1.65, "bupa": 2.03, "pu": 0.95, "puduta": 0.95, "babupada": 1}
    model = PARSER()
    memory = {split_syllables(chunk): weight for chunk, weight in initial.items()}
    units = model.perceive(memory, split_syllables("babupadapida"), 0, 3)
    assert units == [("ba",), ("bu", "pa"), ("da",)]
    assert join_chunks(model.remember(memory, units)) == pytest.approx(expected)


def test_library_and_reference_reproduce_the_output_of_perruchets_program():
    program_output = json.loads(PROGRAM_OUTPUT_PATH.read_text())
    words = [program_output["words"][int(index)] for index in program_output["word_order"]]
    run = split_syllables("".join(words))
    percept_sizes = list(map(int, program_output["percept_sizes"]))

    class RecordedSizeGenerator(np.random.Generator):
        def integers(self, *_):
            return np.array(percept_sizes)

    library_memory = PARSER().fit(run, RecordedSizeGenerator(np.random.PCG64())).learned
    reference_memory = CHAPTER.run_plain_parser(run, iter(percept_sizes))
    for memory in (library_memory, reference_memory):
        weights = join_chunks(memory)
        # pyagl's port also retains this weak chunk, and attributes it to the program's rounding.
        assert weights.pop("golatudaropi") < 0.1
        assert weights == pytest.approx(program_output["weights"], abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_fit_matches_the_reference_implementation(seed):
    run = tuple(np.random.default_rng(9).choice(list("abcd"), 400).tolist())
    percept_sizes = iter(np.random.default_rng(seed).integers(1, 4, 400))
    expected = CHAPTER.run_plain_parser(run, percept_sizes)
    assert PARSER().fit([run], seed).learned == pytest.approx(expected)


def test_words_become_the_chunks_with_the_highest_weights():
    words = [tuple(word) for word in ("abc", "def", "ghi", "jkl", "mno", "pqr")]
    tokens = shuffle_words(words, 1200, rng=np.random.default_rng(0))
    run = [syllable for word in tokens for syllable in word]
    memory = PARSER().fit([run]).learned
    assert set(sorted(memory, key=memory.get)[-6:]) == set(words)


def test_predictions_agree_with_both_saffran_experiments():
    comparison = compare("parser", findings="saffran", listeners=30, workers=1)
    assert comparison["agrees"].tolist() == ["yes", "yes"]


def test_fit_rejects_an_empty_stream():
    with pytest.raises(InputError, match="no syllables"):
        PARSER().fit([])


def test_fit_rejects_an_invalid_rng():
    with pytest.raises(InputError, match="rng must be"):
        PARSER().fit(["pu", "li", "ki", "be"], "seed")
