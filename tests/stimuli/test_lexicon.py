from wordcues.stimuli.lexicon import Lexicon


def create_lexicon(*words):
    """Return a lexicon in which each letter of `words` is a phone."""
    return Lexicon({word: tuple(word) for word in words}, features={}, vowels=tuple("aeiou"))


def test_embedded_word_is_a_monosyllabic_prefix_of_a_polysyllable():
    lexicon = create_lexicon("pe", "pep", "peps", "peper", "pepermint", "mint")
    assert set(lexicon.find_embedded_pairs()) == {
        ("pe", "peper"),
        ("pe", "pepermint"),
        ("pep", "peper"),
        ("pep", "pepermint"),
    }


def test_garden_path_word_has_the_same_onset_and_a_different_vowel():
    lexicon = create_lexicon("ham", "hamster", "sol", "stem", "strap", "stabil", "stop")
    assert lexicon.find_pairs() == [("ham", "hamster", "stop", True)]


def test_garden_path_word_may_be_vowel_initial_and_polysyllabic():
    lexicon = create_lexicon("ham", "hamer", "el", "olif")
    assert lexicon.find_pairs() == [("ham", "hamer", "olif", True)]


def test_following_word_falls_back_to_a_monosyllable_without_a_garden_path():
    lexicon = create_lexicon("ham", "hamster", "tabel", "sol")
    assert lexicon.find_pairs() == [("ham", "hamster", "sol", False)]
