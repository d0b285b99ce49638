"""The synthesizer's parameters."""

from typing import Literal

from pydantic import field_validator

from wordcues.core.config import Config, chosen, stated

TRACT = "tract"
MBROLA_PREFIX = "mbrola:"
MAX_MINUTES = 120  # the longest sound that is synthesized or read


class Voice(Config):
    """The synthetic speaker's timing, glottal source, consonants and type of gap."""

    voice: str = stated(
        TRACT,
        "A Kelly-Lochbaum synthesizer, which is our tract. The other choices are mbrola:NAME and "
        "mbrola:PATH, diphone voices that use only the pitch, the syllable's length and the gaps.",
    )
    pitch_hz: float = stated(120.0, "The speaker's fundamental frequency.", ge=50, le=500)
    syllable_ms: int = chosen(232, "As we recall it from Peña et al.", ge=80, le=1000)
    consonant_share: float = chosen(0.5, "Half of a syllable is its consonant.", ge=0.2, le=0.7)
    transition_ms: float = chosen(45.0, "A usual length for a formant transition.", ge=5, le=150)
    lead: float = chosen(
        1.0,
        "The share of a closing movement made before the consonant starts; phoneticians "
        "start a consonant at its closure.",
        ge=0,
        le=1,
    )
    edge_ms: float = chosen(20.0, "The voice takes this long to start or stop.", ge=2, le=100)
    decay: float = chosen(
        0.0,
        "The share of a vowel over which the voice dies away before a pause, if that is longer "
        "than the edge. A priori the voice simply stops.",
        ge=0,
        le=0.9,
    )
    exhale: float = chosen(0.0, "Breath noise as the folds part for a pause.", ge=0, le=0.3)
    relax: float = chosen(0.0, "How far the tract then sinks to a neutral shape.", ge=0, le=1)
    open_quotient: float = chosen(0.6, "The folds' open share in a modal voice.", ge=0.3, le=0.9)
    tilt_hz: float = chosen(4000.0, "Where a modal source's spectrum steepens.", ge=200, le=20_000)
    breathiness: float = chosen(0.005, "A trace of breath noise in vowels.", ge=0, le=0.2)
    vot_ms: float = chosen(25.0, "Finnish voiceless plosives have a short lag.", ge=8, le=80)
    burst: float = chosen(1.0, "Scales the noise of plosives.", ge=0, le=5)
    frication: float = chosen(1.0, "Scales the noise of fricatives.", ge=0, le=5)
    voice_bar: float = chosen(0.5, "Voicing in a closure, relative to a vowel's.", ge=0, le=1)
    coarticulation: float = chosen(
        1.0, "Scales how far vowels shape the consonants beside them.", ge=0, le=1.5
    )
    rhotic: Literal["trill", "approximant"] = chosen("trill", "The Finnish r is a trill.")
    gaps: Literal["spliced", "spoken"] = chosen(
        "spliced",
        "Silence is spliced into the finished sound; the other reading is that the synthesizer "
        "pauses.",
    )
    fade_ms: int = chosen(2, "Just enough of a fade at a splice to avoid a click.", ge=1, le=30)

    @field_validator("voice")
    @classmethod
    def _validate_voice(cls, voice: str) -> str:
        if voice == MBROLA_PREFIX or not (voice == TRACT or voice.startswith(MBROLA_PREFIX)):
            raise ValueError(f"choose {TRACT}, {MBROLA_PREFIX}NAME or {MBROLA_PREFIX}PATH")
        return voice
