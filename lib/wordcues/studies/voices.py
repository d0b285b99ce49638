"""Peña's language in diphone voices, and beside people (see the chapter ``real_voices``)."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wordcues.core.storage import DATA_DIRECTORY
from wordcues.experiment import loop
from wordcues.experiment.choice import add_reversed_pairs
from wordcues.experiment.listener import Recordings
from wordcues.features.sound import read_pieces
from wordcues.files.human_data import read_human_data
from wordcues.learners.registry import Learners
from wordcues.settings.gaps import GapConfig
from wordcues.stats import concat_with_keys
from wordcues.stimuli.experiments import PENA_LANGUAGE, create_pena_script
from wordcues.studies.gaps import create_design
from wordcues.synthesis.phones import SAMPLE_RATE
from wordcues.synthesis.voice import MBROLA_PREFIX

VOICE_DIRECTORY = DATA_DIRECTORY / "voices"  # credit: NOTICE.txt, in it
REAL_VOICES = ("it4", "es1", "de4", "us3")  # the recordings of the first are shipped
VOICE_LEARNERS = ("udla", "udla_summed", "acoustic_tp")
#: The fields of `GapConfig` for each way to make the silence between words.
GAP_CONDITIONS: dict[str, dict[str, Any]] = {
    "none": {"gap_ms": 0},
    "spoken": {"gap_ms": 25, "gaps": "spoken"},
    "spliced": {"gap_ms": 25, "gaps": "spliced"},
    "spoken 1 ms": {"gap_ms": 1, "gaps": "spoken"},
}


def create_voice_config(name: str) -> GapConfig:
    """Return the a priori experiment in the MBROLA voice `name`, at the pitch of our pilots."""
    return GapConfig(voice=MBROLA_PREFIX + name, pitch_hz=200, minutes=3)


def run_gap_conditions(
    config: GapConfig, *, recorded: bool = False, **options: Any
) -> pd.DataFrame:
    """Return the preferences in all `GAP_CONDITIONS`; if `recorded`, in the shipped voice."""
    tables = {}
    for gap, fields in GAP_CONDITIONS.items():
        variant = config.replace_fields(**fields)
        design = read_voice(gap, config.minutes) if recorded else create_design(variant, "gapped")
        tables[gap] = loop.run(design, variant, VOICE_LEARNERS, **options).preferences
    return concat_with_keys(tables, "gap")


def read_probes(stem: str = "probes") -> tuple[list[np.ndarray], pd.DataFrame]:
    """Return the shipped probes in the files `stem`, and each one's ``type`` and ``item``."""
    sound = np.concatenate(read_pieces(VOICE_DIRECTORY / f"{stem}.ogg"))
    index = pd.read_csv(VOICE_DIRECTORY / f"{stem}.csv")
    return [sound[row.start : row.end] for row in index.itertuples()], index


def read_voice(gap: str, minutes: float = 3) -> Recordings:
    """Return the first `minutes` of the shipped stream for a key of `GAP_CONDITIONS`."""
    stream = np.concatenate(read_pieces(VOICE_DIRECTORY / f"{gap.replace(' ', '_')}.ogg"))
    probes, index = read_probes()
    end = round(minutes * 60 * SAMPLE_RATE)
    return Recordings(stream[:end], probes, list(index["type"]), list(index["item"]))


def read_human_results() -> pd.DataFrame:
    """Return how often ``people`` chose ``first`` over part-words, by stream and exposure."""
    rows = read_human_data().query("study in ['pena2002', 'endress_bonatti2007']")
    columns = {
        "study": rows["study"],
        "stream": np.where(rows["pause_ms"] > 0, "gapped", "continuous"),
        "exposure_min": rows["condition"].str.extract(r"(\d+) min")[0].astype(int),
        "first": rows["condition"].str.extract("(rule|class|word)")[0],
        "people": rows["percent_correct"],
    }
    table = pd.DataFrame(columns)
    return table.sort_values("stream", kind="stable", ignore_index=True)


def run_human_conditions(
    conditions: pd.DataFrame, config: GapConfig, learners: Learners, **options: Any
) -> pd.DataFrame:
    """Return `conditions`, rows of `read_human_results`, with each listener's ``percent``."""
    probes = PENA_LANGUAGE.create_published_probes()
    tables = {}
    for stream, rows in conditions.groupby("stream"):
        checkpoints = sorted(set(rows["exposure_min"]))
        gap_ms = config.gap_ms if stream == "gapped" else 0
        design = partial(create_pena_script, minutes=checkpoints[-1], gap_ms=gap_ms, probes=probes)
        results = loop.run(design, config, learners, checkpoints=checkpoints, **options)
        tables[stream] = add_reversed_pairs(results.preferences).query("second == 'part-word'")
    columns = ["stream", "exposure_min", "first", "learner", "listener", "percent"]
    return conditions.merge(concat_with_keys(tables, "stream")[columns])
