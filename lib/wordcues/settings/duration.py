"""Settings of Davis's simulations. The defaults are the a priori configuration."""

from typing import Annotated

from pydantic import Field

from wordcues.core.config import chosen, stated
from wordcues.learners.srn import SRNConfig
from wordcues.stimuli.sequences import SequenceConfig

NetworkCount = Annotated[int, Field(ge=1, le=10_000)]
SequenceCount = Annotated[int, Field(ge=1, le=100_000_000)]
SMALL_SAMPLE = 20  # networks for each simulation but 3 and 4


class Training(SRNConfig, SequenceConfig):
    """How simple recurrent networks are trained, on any lexicon."""

    networks: NetworkCount = chosen(
        100,
        "The thesis has ten (6.2.3, 6.3.2), which are too few for a verdict that stays. We train "
        "100 for Simulations 3 and 4, and 20 for the others.",
    )
    sequences: SequenceCount = stated(
        500_000, "Given for Simulation 4 (6.3.2); we train the other simulations as long."
    )
    cooling: float = chosen(
        0.0,
        "The share of training, at its end, over which the learning rate falls to zero. The text "
        "mentions no schedule, so the rate is constant.",
        ge=0,
        le=1,
    )
    reset: bool = chosen(
        False,
        "The text mentions no reset of the context units, so the one silent input between "
        "sequences is the only sign that a new sequence begins.",
    )


class Duration(Training):
    """Training on a reconstruction of Davis's 20 words."""

    vocabulary: int = chosen(
        0,
        "Chapter 6 names 8 of the 20 words. Vocabulary 0 adds English words of the same shapes; "
        "any other number adds random nonsense words that meet the same constraints.",
        ge=0,
    )
    bisyllables: int = chosen(
        6, "The text says only that bisyllables are the minority, and names three.", ge=3, le=9
    )
    feature_table: int = chosen(
        0,
        "The text gives the number of features, six, but not the table. Table 0 uses textbook "
        "distinctive features; any other number gives each phone a random code of its own.",
        ge=0,
    )


#: The changes that calibration made, in order. It searched for Fig. 6.5's four panels in
#: Simulation 4, on seed 1000, and changed only chosen fields (see the chapter ``simulation_4``).
CALIBRATION = {"cooling": 0.5, "learning_rate": 0.04, "bisyllables": 8, "vocabulary": 1}
CONFIGURATIONS = {"a_priori": Duration(), "calibrated": Duration().replace_fields(**CALIBRATION)}
