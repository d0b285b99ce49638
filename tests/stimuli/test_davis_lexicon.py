from itertools import permutations

import pytest

from wordcues.stimuli.lexicon import create_davis_lexicon

NAMED_WORDS = {"cap", "captain", "ban", "bandit", "lid", "topknot", "tap", "dock"}


@pytest.mark.parametrize("vocabulary", range(12))
@pytest.mark.parametrize("bisyllables", [3, 6, 9])
def test_vocabularies_meet_the_constraints_of_the_thesis(vocabulary, bisyllables):
    lexicon = create_davis_lexicon(vocabulary, bisyllables=bisyllables)
    transcriptions = {word: "".join(phones) for word, phones in lexicon.words.items()}
    assert len(set(transcriptions.values())) == len(transcriptions) == 20
    assert set(transcriptions) >= NAMED_WORDS
    templates = [
        "".join("V" if phone in "ɪæɒ" else "C" for phone in phones)
        for phones in transcriptions.values()
    ]
    assert templates.count("CVC") == 20 - bisyllables
    assert templates.count("CVCCVC") == bisyllables
    embedded_pairs = [
        (short_word, long_word)
        for short_word, long_word in permutations(transcriptions, 2)
        if transcriptions[long_word].startswith(transcriptions[short_word])
    ]
    assert embedded_pairs == [("cap", "captain"), ("ban", "bandit")]
    t_initial_bisyllables = [
        word for word, phones in transcriptions.items() if phones[0] == "t" and len(phones) > 3
    ]
    assert t_initial_bisyllables == ["topknot"]
    expected_pairs = [("cap", "captain", "tap", True), ("ban", "bandit", "dock", True)]
    assert lexicon.find_pairs() == expected_pairs


@pytest.mark.parametrize("feature_table", range(6))
def test_each_phone_has_a_distinct_nonzero_vector_of_six_binary_features(feature_table):
    lexicon = create_davis_lexicon(feature_table=feature_table)
    assert set(lexicon.features) == {phone for phones in lexicon.words.values() for phone in phones}
    vectors = set(lexicon.features.values())
    assert len(vectors) == 10
    for vector in vectors:
        assert len(vector) == 6
        assert set(vector) <= {0, 1}
        assert any(vector)


def test_vocabulary_and_feature_table_select_different_lexicons():
    assert len({tuple(create_davis_lexicon(vocabulary).words) for vocabulary in range(4)}) == 4
    assert create_davis_lexicon(feature_table=1).features != create_davis_lexicon().features
