"""Tier 2: the studies' configurations, and here the types and limits of each chapter's parameters.

A chapter's defaults stand in its parameters cell.
"""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from wordcues.core.config import Config, SeedConfig, chosen, stated
from wordcues.settings.duration import Duration, NetworkCount, Training
from wordcues.settings.gaps import GapConfig, ListenerCount
from wordcues.settings.scaling import GatedTraining, SpokenTraining
from wordcues.synthesis.voice import MAX_MINUTES

MAX_WORKERS = 1024


def _check_path(path: str) -> str:
    if not path.strip():  # in a script, most often a variable that was never set
        raise ValueError("the path is empty")
    return path


PathText = Annotated[str, AfterValidator(_check_path)]


class RunConfig(SeedConfig):
    """The parameters of every chapter."""

    preset: Literal["full", "quick"] = "full"
    workers: int | None = Field(None, ge=1, le=MAX_WORKERS)
    out_dir: PathText | None = None


class ConfigurationChoice(Config):
    """Which of a study's two configurations a chapter runs."""

    configuration: Literal["a_priori", "calibrated", "both"] = "both"


class BootstrapConfig(ConfigurationChoice):
    """The block bootstrap of mutual information."""

    resamples: int = chosen(200, "Enough for a 95% interval.", ge=2, le=10_000)
    block_ms: int = chosen(2000, "Five times the longest lag.", ge=400, le=5000, multiple_of=10)


class _RobustnessConfig(ConfigurationChoice):
    settings: int = Field(200, ge=25, le=10_000)
    listeners_per_setting: int = Field(3, ge=1, le=1000)


class SyllableNetworkConfig(Config):
    """The training of Laakso and Calvo's network in the chapter ``syllable_network``."""

    networks: NetworkCount = stated(20, "Laakso & Calvo (2008), Studies 2 to 4.")
    hidden: int = stated(27, "Their Study 2.", ge=1, le=2000)
    minutes: float = chosen(
        10.0, "They do not say how long an epoch is; Peña's stream is.", ge=0.5, le=MAX_MINUTES
    )
    learning_rate: float = chosen(
        0.001,
        "Not stated. A pilot of four rates, which saw no test item, suggested that this one needs "
        "about their 259 epochs on the continuous stream.",
        gt=0,
        le=1,
    )
    max_epochs: int = chosen(1000, "Several times what their networks needed.", ge=1, le=100_000)


class _RealVoicesConfig(Config):
    minutes: float = Field(3.0, ge=0.1, le=3)  # the length of the shipped recordings


class _LearnersConfig(Config):
    learners: str = ""

    @field_validator("learners", mode="before")
    @classmethod
    def _join_names(cls, value: object) -> object:
        if isinstance(value, str) and value.startswith("["):
            value = [name.strip(" '\"") for name in value.strip("[]").split(",")]
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


class OtherLanguagesConfig(_LearnersConfig, ConfigurationChoice):
    """The scale of the chapter ``other_languages``."""

    human_data: PathText | None = None
    benchmark_listeners: ListenerCount = 12
    minutes: float = Field(60.0, ge=0.5, le=MAX_MINUTES)
    conjecture_listeners: ListenerCount = 100
    conjecture_minutes: float = chosen(
        10.0, "The paper's own longer exposure.", ge=0.5, le=MAX_MINUTES
    )


class StreamConfig(Config):
    """The parameters of a reader's stream that `GapConfig` lacks, and who will hear it."""

    tokens: int | None = Field(None, ge=1, le=100_000)
    pause_ms: int = Field(0, ge=0, le=5000)
    sentence_words: int = Field(4, ge=1, le=100_000)
    allow_repeats: bool | None = None
    population: Literal["adults", "children", "infants"] = "adults"


class _YourLanguageConfig(_LearnersConfig, StreamConfig):
    configuration: Literal["a_priori", "calibrated"] = "a_priori"
    language: PathText | None = None
    trials: PathText | None = None
    participants: int | None = Field(None, ge=1, le=10_000)
    other_language: PathText | None = None
    other_minutes: float | None = Field(None, ge=0.1, le=MAX_MINUTES)
    other_pause_ms: int | None = Field(None, ge=0, le=5000)
    other_sentence_words: int | None = Field(None, ge=1, le=100_000)
    orders: int = Field(1, ge=1, le=100)
    fade_s: float = Field(5.0, ge=0, le=60)


class _YourRecordingsConfig(_LearnersConfig):
    configuration: Literal["a_priori", "calibrated"] = "a_priori"
    familiarization: PathText | None = None
    probes: PathText | None = None

    @model_validator(mode="after")
    def _require_probes(self) -> Self:
        if self.familiarization is not None and self.probes is None:
            raise ValueError("probes is missing: familiarization needs a table of probes")
        return self


class _YourLexiconConfig(Config):
    contexts: int = Field(20, ge=1, le=5000)
    learner: Literal["gru", "srn"] = "gru"
    lexicon: PathText | None = None
    notation: Literal["ipa", "arpabet", "sampa"] = "ipa"

    @field_validator("notation", mode="before")
    @classmethod
    def _fold_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _require_lexicon(self) -> Self:
        if self.lexicon is None and self.notation != "ipa":
            raise ValueError(f"lexicon is missing: notation = {self.notation!r} needs a file")
        return self


class _LargerLexiconConfig(Config):
    contexts: int = Field(20, ge=1, le=5000)
    learner: Literal["gru", "srn", "both"] = "both"
    sizes: tuple[Annotated[int, Field(ge=10, le=1000)], ...] = Field((20, 200, 1000), min_length=1)
    hidden_sizes: tuple[Annotated[int, Field(ge=1, le=2000)], ...] = Field((50, 100), min_length=1)


class _ScorecardConfig(Config):
    results_dir: PathText | None = None


class ChapterSettings:
    """The classes that validate a chapter's parameters, and the values of its quick preset."""

    def __init__(self, *config_classes: type[Config], **quick_values: object) -> None:
        self.config_classes: tuple[type[Config], ...] = (RunConfig, *config_classes)
        self.quick_values = quick_values


_SIMULATION = ChapterSettings(Duration, ConfigurationChoice, networks=3, sequences=10_000)
CHAPTERS = {
    "synthesizer": ChapterSettings(GapConfig, ConfigurationChoice, listeners=2, minutes=3.0),
    "acoustic_events": ChapterSettings(
        GapConfig, BootstrapConfig, listeners=2, minutes=0.5, resamples=10
    ),
    "udla": ChapterSettings(GapConfig, ConfigurationChoice, listeners=2, minutes=0.5),
    "gap_effect": ChapterSettings(GapConfig, ConfigurationChoice, listeners=2, minutes=3.0),
    "gap_robustness": ChapterSettings(
        GapConfig, _RobustnessConfig, listeners=2, minutes=0.5, settings=30, listeners_per_setting=1
    ),
    "syllable_network": ChapterSettings(
        SyllableNetworkConfig, networks=2, minutes=0.5, max_epochs=150
    ),
    "real_voices": ChapterSettings(GapConfig, _RealVoicesConfig, listeners=2, minutes=0.5),
    "embedded_words": _SIMULATION,
    "simulation_3": _SIMULATION,
    "simulation_4": _SIMULATION,
    "priming": _SIMULATION,
    "duration_robustness": _SIMULATION,
    "other_languages": ChapterSettings(
        GapConfig,
        OtherLanguagesConfig,
        listeners=2,
        minutes=1.0,
        benchmark_listeners=1,
        conjecture_listeners=2,
        conjecture_minutes=0.5,
    ),
    "larger_lexicon": ChapterSettings(
        Training,
        GatedTraining,
        _LargerLexiconConfig,
        networks=1,
        sequences=1000,
        contexts=4,
        sizes=[20, 50],
    ),
    "duration_from_sound": ChapterSettings(SpokenTraining, networks=2, sequences=1000),
    "your_language": ChapterSettings(GapConfig, _YourLanguageConfig, listeners=4, minutes=0.5),
    "your_recordings": ChapterSettings(GapConfig, _YourRecordingsConfig, listeners=4),
    "your_lexicon": ChapterSettings(
        Training, GatedTraining, _YourLexiconConfig, networks=2, sequences=1000, contexts=4
    ),
    "scorecard": ChapterSettings(_ScorecardConfig),
}
#: The parameters whose values must be files, by chapter.
FILE_PARAMETERS = {
    "other_languages": ("human_data",),
    "your_language": ("language", "trials", "other_language"),
    "your_recordings": ("familiarization", "probes"),
    "your_lexicon": ("lexicon",),
}
