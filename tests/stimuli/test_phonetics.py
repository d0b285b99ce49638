import numpy as np
import pytest

from wordcues.errors import InputError
from wordcues.stimuli import phonetics


@pytest.mark.parametrize(
    ("ipa", "spellings"),
    [
        ("ɡ", [("g", "ipa"), ("G", "arpabet"), ("g", "sampa")]),
        ("tʃ", [("t͡ʃ", "ipa"), ("ʧ", "ipa"), ("ch", "arpabet"), ("tS", "sampa")]),
        ("tʃ", [("t_S", "sampa")]),
        ("ʋ", [("v\\", "sampa"), ("P", "sampa")]),
        ("ɪ̈", [("I\\", "sampa"), ("ᵻ", "ipa")]),
        ("õ", [("o_~", "sampa")]),
        ("m͡b", [("m͜b", "ipa"), ("m_b", "sampa")]),
        ("aɪ", [("ˈaɪ", "ipa"), ("'aɪ", "ipa"), ("AY1", "arpabet"), ('"aI', "sampa")]),
        ("aː", [("a:", "ipa"), ("a:", "sampa")]),
        ("ã", [("a\u0303", "ipa"), ("a~", "sampa")]),
        ("ɜ˞", [("ɝ", "ipa"), ("ER0", "arpabet"), ("3`", "sampa")]),
        ("n̩", [("EN", "arpabet"), ("n=", "sampa"), ("=n", "sampa")]),
        ("tʲ", [("t'", "sampa"), ("t_j", "sampa")]),
        ("ç", [("c\u0327", "ipa"), ("C", "sampa")]),
        ("", [("ˈ", "ipa"), (".", "ipa"), (".", "arpabet"), ("%", "sampa")]),
    ],
)
def test_all_spellings_of_a_phone_parse_to_its_canonical_ipa(ipa, spellings):
    for symbol, notation in [(ipa, "ipa"), *spellings]:
        assert phonetics.parse_phone(symbol, notation) == ipa


@pytest.mark.parametrize(
    ("symbol", "notation", "message"),
    [
        ("Q", "ipa", "unknown IPA"),
        ("a7", "ipa", "unknown IPA"),
        ("ː", "ipa", "unknown IPA"),
        ("t'", "ipa", "unknown IPA"),
        ("kæp", "ipa", "more than one phone"),
        ("æ", "arpabet", "unknown ARPAbet"),
        ("a$", "sampa", "unknown SAMPA"),
    ],
)
def test_parse_phone_rejects_an_invalid_symbol(symbol, notation, message):
    with pytest.raises(InputError, match=message):
        phonetics.parse_phone(symbol, notation)


def test_is_vowel_is_true_exactly_for_syllabic_phones():
    assert all(map(phonetics.is_vowel, ["a", "øː", "aɪ̯", "i̯e", "aj", "r̩", "r̝̩", "ʃ̩", "a˥˩", "é"]))
    assert not any(map(phonetics.is_vowel, ["j", "w", "i̯", "ĩ̯", "tʃ", "ʔ", "nː"]))


INVENTORY = "p pʰ b t tː ts tʃ r ɾ ɹ ʁ ʀ d ⁿd ǃ ʔ a á à a˥ a˩ aː aˑ ɑ ɐ ə ʌ ai au aɪ ia iau e ẽ"


@pytest.mark.parametrize("seed", range(20))
def test_feature_vectors_are_distinct_nonzero_and_binary(seed):
    rng = np.random.default_rng(seed)
    phone_count = seed if seed > 0 else len(INVENTORY.split())
    phones = rng.permutation(INVENTORY.split())[:phone_count].tolist()
    table = phonetics.compute_features([phonetics.parse_phone(phone) for phone in phones])
    assert not table.duplicated().any()
    assert table.any(axis=1).all()
    assert table.isin([0, 1]).all(axis=None)


def test_voicing_feature_alone_distinguishes_p_from_b():
    table = phonetics.compute_features(["p", "b", "t", "d", "s", "m", "a"])
    assert table["voi"].tolist() == [0, 1, 0, 1, 0, 1, 1]
    assert (table.loc["p"] != table.loc["b"]).sum() == 1
