"""Settings of the acoustic study. The defaults are its a priori configuration."""

import json
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from wordcues.core.config import chosen, stated
from wordcues.core.storage import DATA_DIRECTORY
from wordcues.features.mfcc import FeatureConfig
from wordcues.learners.udla import UDLAConfig
from wordcues.synthesis.voice import MAX_MINUTES, Voice

ListenerCount = Annotated[int, Field(ge=1, le=10_000)]


class GapConfig(UDLAConfig, FeatureConfig, Voice):
    """The whole experiment of Räsänen & Rasilo."""

    listeners: ListenerCount = chosen(100, "The paper reports one run; we repeat it.")
    minutes: float = stated(10.0, "The longest familiarization.", ge=0.1, le=MAX_MINUTES)
    gap_ms: int = stated(25, "The silence between words.", ge=0, le=2000)
    quartets: int = stated(600, "Draws of one probe of each type.", ge=1, le=1_000_000)
    part_words: Literal["both", "XCA", "CAX"] = chosen(
        "both", "The paper's example is X C A, but it does not give its list."
    )
    class_words: Literal["AXC", "AX'C"] = chosen(
        "AX'C",
        "The paper prints A X C, which cannot lose to words, yet its Table 1 has class words lose "
        "by 90 to 10. The lists that it says it used have X', as Laakso & Calvo print them.",
    )
    seams: bool = chosen(
        False,
        "The paper synthesizes nine words at a time, and does not say how these are joined. If "
        "the voice stops there, a continuous stream has gaps. Ours is spoken in one breath.",
    )


CALIBRATION_PATH = DATA_DIRECTORY / "calibrated.json"
CONFIGURATIONS = {
    "a_priori": GapConfig(),
    "calibrated": GapConfig(**json.loads(CALIBRATION_PATH.read_text())),
}


class Range(NamedTuple):
    """A range of real numbers, sampled uniformly on a linear or a logarithmic scale."""

    low: float
    high: float
    log: bool = False


#: The choices that the paper leaves open. No value here contradicts its text.
SEARCH_SPACE: dict[str, Range | Sequence[object]] = {
    "syllable_ms": range(120, 301),
    "consonant_share": Range(0.25, 0.65),
    "transition_ms": Range(15, 110),
    "lead": Range(0, 1),
    "edge_ms": Range(3, 60, log=True),
    "decay": Range(0, 0.9),
    "exhale": Range(0, 0.2),
    "relax": Range(0, 1),
    "open_quotient": Range(0.4, 0.85),
    "tilt_hz": Range(800, 10_000, log=True),
    "breathiness": Range(0.0005, 0.08, log=True),
    "vot_ms": Range(10, 45),
    "burst": Range(0.3, 2, log=True),
    "frication": Range(0.3, 3, log=True),
    "voice_bar": Range(0, 1),
    "coarticulation": Range(0, 1.4),
    "rhotic": ("trill", "approximant"),
    "gaps": ("spliced", "spoken"),
    "fade_ms": range(1, 21),
    "noise_floor": Range(1e-6, 1e-2, log=True),
    "padding_ms": range(25, 121),
    "reach_back": (False, True),
    "part_words": ("XCA", "both"),
    "window_rule": ("backward", "forward"),
    "window_divisor": ("length", "transitions"),
}


def decode_point(point: Sequence[float]) -> dict[str, object]:
    """Return the fields of `GapConfig` at a `point` of the unit cube over `SEARCH_SPACE`."""
    values: dict[str, object] = {}
    for (name, axis), share in zip(SEARCH_SPACE.items(), point, strict=True):
        if isinstance(axis, Range):
            low, high, log = axis
            value = low * (high / low) ** share if log else low + share * (high - low)
            values[name] = float(f"{value:.3g}")
        else:
            values[name] = axis[min(int(share * len(axis)), len(axis) - 1)]
    return values
