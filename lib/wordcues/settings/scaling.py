"""Settings of the gated network: none of them comes from the thesis."""

from typing import Literal

from pydantic import Field

from wordcues.core.config import chosen
from wordcues.settings.duration import NetworkCount, SequenceCount
from wordcues.stimuli.sequences import SequenceConfig

_PILOTS = "Settled in pilots, on lexicons and seeds that the book does not use."


class GatedTraining(SequenceConfig):
    """How a GRU is trained on a lexicon."""

    networks: NetworkCount = 3
    sequences: SequenceCount | None = chosen(
        None, f"None is 4,000 for each word, but from 100,000 to 400,000 in all. {_PILOTS}"
    )
    hidden: int = chosen(192, _PILOTS, ge=1, le=2000)
    batch: int = chosen(48, "Sequences in one step of Adam.", ge=1, le=1000)
    learning_rate: float = chosen(0.01, "The peak, a tenth of the way through.", gt=0, le=1)
    extra_outputs: Literal["prediction", "three_inputs"] = chosen(
        "prediction",
        "Predicting only the next vowel's duration is our own objective, which we chose after "
        "pilots. Davis's outputs are three inputs: the next, the current and the previous (6.3.1).",
    )
    foresight: float = chosen(
        20.0, "The weight of the extra outputs' error; 0 leaves them out.", ge=0, le=1000
    )

    def count_sequences(self, word_count: int) -> int:
        """Return the number of training sequences for a lexicon of `word_count` words."""
        return self.sequences or min(max(4000 * word_count, 100_000), 400_000)


class SpokenTraining(GatedTraining):
    """How a GRU is trained on speech, and how long its syllables last."""

    networks: NetworkCount = 4
    batch: int = chosen(32, "Sequences in one step of Adam.", ge=1, le=1000)
    sequences: SequenceCount = chosen(80_000, _PILOTS)
    hidden: int = chosen(64, _PILOTS, ge=1, le=2000)
    foresight: float = chosen(
        0.4, "The weight of the outputs that predict the sound 40 to 160 ms ahead.", ge=0, le=1000
    )
    extra_outputs: Literal["prediction"] = "prediction"
    ambiguous_share: float = Field(0.0, ge=0, le=1)
    cue: float = chosen(
        0.33,
        "How much longer a syllable is as a whole word, and again in slow speech. We read the "
        "steps of Table 6.1 as a third.",
        ge=0,
        le=0.5,
    )
    spread: float = chosen(0.03, "SD of the log of a syllable's length.", ge=0, le=0.15)
    vocabulary: int = Field(2, ge=0)
