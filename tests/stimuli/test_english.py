from wordcues.stimuli.english import create_english_lexicon, load_word_pool


def test_lexicons_are_nested_and_have_one_garden_path_pair_per_ten_words():
    small_lexicon = create_english_lexicon(25, seed=0)
    large_lexicon = create_english_lexicon(200, seed=0)
    assert list(large_lexicon.words)[:25] == list(small_lexicon.words)
    assert len(set(large_lexicon.words.values())) == 200
    assert sum(pair.garden_path for pair in large_lexicon.find_pairs()) >= 20
    assert sum(large_lexicon.count_syllables(word) == 1 for word in large_lexicon.words) == 140


def test_word_pool_has_base_forms_and_excludes_inflections_and_names():
    words = load_word_pool().words
    assert words["picture"] == ("p", "ɪ", "k", "tʃ", "ɜ˞")
    assert {"pictures", "pictured", "smithson"}.isdisjoint(words)


def test_lexicon_of_1000_words_has_more_than_70_pairs():
    lexicon = create_english_lexicon(1000, seed=0)
    assert len(lexicon.words) == 1000
    assert len(lexicon.find_pairs()) > 70
