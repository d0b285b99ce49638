"""The synthesizer's phone inventory. No value here comes from the replicated study.

A phone is one character, a syllable is a string of phones, and an item is a tuple of syllables.
"""

from typing import Literal, NamedTuple

SAMPLE_RATE = 16_000
SAMPLES_PER_MS = SAMPLE_RATE // 1000
SECTION_CM = 35_000 / SAMPLE_RATE / 2  # the distance that sound travels in half a sample
AUDIBLE_MS = 50  # the shortest silence perceived as a boundary: twice Peña's subliminal gap

Item = tuple[str, ...]

#: Targets for F1, F2 and F3 in Hz, which approximate a man's eight Finnish vowels.
VOWEL_FORMANTS = {
    "i": (290, 2250, 2950),
    "e": (450, 1950, 2600),
    "æ": (680, 1650, 2450),
    "a": (710, 1180, 2500),
    "o": (480, 840, 2450),
    "u": (330, 720, 2300),
    "y": (300, 1750, 2200),
    "ø": (450, 1520, 2300),
}

#: Areas of the 16 sections from the glottis to the lips. Each vowel is Fant's (1960) area function,
#: as Praat gives it, fitted by least squares so that the tract resonates at the targets. The two
#: liquids were fitted likewise, to 340/1250/2850 Hz and 380/1150/1600 Hz.
AREAS_CM2 = {
    "i": (1.9, 1.9, 4.7, 7.9, 9.7, 10.0, 10.0, 7.5, 5.1, 2.2, 1.1, 0.6, 0.6, 1.0, 2.1, 5.8),
    "e": (1.7, 1.9, 5.3, 6.5, 7.9, 9.4, 10.0, 8.3, 6.6, 4.4, 3.3, 2.9, 2.7, 3.2, 5.8, 9.5),
    "æ": (1.0, 1.5, 2.1, 2.0, 2.4, 3.5, 4.8, 4.3, 5.1, 4.9, 4.9, 5.1, 5.1, 5.2, 6.4, 10.0),
    "a": (1.4, 2.4, 1.4, 0.8, 0.8, 1.3, 2.4, 2.3, 4.7, 7.2, 8.8, 9.2, 8.0, 6.4, 5.1, 6.3),
    "o": (4.9, 4.4, 5.5, 2.0, 1.1, 0.9, 1.6, 2.3, 3.6, 6.1, 7.1, 7.8, 10.0, 10.1, 4.2, 1.5),
    "u": (4.3, 3.9, 7.7, 7.1, 3.1, 0.9, 0.9, 2.4, 1.8, 1.7, 2.7, 5.8, 10.1, 10.1, 2.3, 0.4),
    "y": (3.8, 3.2, 5.9, 6.6, 5.8, 6.1, 7.6, 7.5, 6.3, 2.7, 1.3, 0.8, 0.8, 1.4, 1.7, 0.8),
    "ø": (2.4, 2.4, 5.9, 5.4, 5.2, 5.9, 6.8, 6.4, 5.8, 4.3, 3.8, 3.7, 3.7, 4.7, 4.5, 2.0),
    "l": (4.0, 3.8, 5.6, 5.3, 4.1, 3.4, 3.1, 3.4, 4.2, 5.3, 5.9, 5.4, 1.5, 0.3, 1.5, 3.0),
    "r": (4.4, 3.8, 5.0, 2.0, 1.2, 1.7, 4.3, 4.8, 5.1, 5.0, 1.6, 0.5, 1.2, 4.9, 2.8, 0.9),
}
NOSE_CM2 = (1.4, 2.2, 3.2, 4.0, 4.0, 3.2, 2.4, 1.6, 1.0)
LIPS, RIDGE, PALATE, VELUM = 15, 13, 12, 9  # section indices of the constrictions


class Consonant(NamedTuple):
    """The articulation of a consonant."""

    manner: Literal["stop", "fricative", "nasal", "approximant", "aspirate"]
    voiced: bool
    section: int = 0  # the index of the constriction
    area_cm2: float | None = None  # of the constriction; None keeps the area in `body_shape`
    body_shape: str = "ø"  # the key in `AREAS_CM2` of the target for the other sections
    body_weight: float = 0.0  # of `body_shape`; the adjacent vowels have 1 - body_weight
    noise_gain: float = 0.0  # of the burst or frication
    noise_pole: float = 0.0  # of the noise filter, from -1 (high-pass) to 1 (low-pass)


_P = Consonant("stop", False, LIPS, 0.0, "ø", 0.15, 0.45, 0.85)
_T = Consonant("stop", False, RIDGE, 0.0, "e", 0.55, 0.12, 0.0)
_K = Consonant("stop", False, VELUM, 0.0, "ø", 0.2, 0.2, 0.6)
_F = Consonant("fricative", False, LIPS, 0.12, "ø", 0.3, 0.035, 0.25)
_S = Consonant("fricative", False, RIDGE + 1, 0.1, "e", 0.6, 0.04, -0.5)

CONSONANTS = {
    "p": _P,
    "b": _P._replace(voiced=True, noise_gain=0.3),
    "t": _T,
    "d": _T._replace(voiced=True, noise_gain=0.07),
    "k": _K,
    "g": _K._replace(voiced=True, noise_gain=0.15),
    "f": _F,
    "v": _F._replace(voiced=True, noise_gain=0.02),
    "s": _S,
    "z": _S._replace(voiced=True, noise_gain=0.025),
    "ʃ": Consonant("fricative", False, PALATE, 0.15, "y", 0.7, 0.07, 0.1),
    "h": Consonant("aspirate", False),
    "m": _P._replace(manner="nasal", voiced=True, noise_gain=0.0),
    "n": _T._replace(manner="nasal", voiced=True, noise_gain=0.0),
    "l": Consonant("approximant", True, RIDGE, 0.25, "l", 0.75),
    "r": Consonant("approximant", True, body_shape="r", body_weight=0.9),
    "j": Consonant("approximant", True, PALATE - 1, 0.3, "i", 0.9),
    "w": Consonant("approximant", True, LIPS, 0.2, "u", 0.9),
}
TRILL = Consonant("approximant", True, RIDGE, 0.5, "l", 0.5)  # the Finnish r

PHONES = (*CONSONANTS, *VOWEL_FORMANTS)
