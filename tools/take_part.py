"""Write the sounds and the data of the page "Be a participant"."""

import json
import shutil
from pathlib import Path

import numpy as np
import soundfile

from wordcues.experiment.choice import add_reversed_pairs
from wordcues.files.results import read_result_table
from wordcues.studies import gaps, voices
from wordcues.synthesis.phones import SAMPLE_RATE

STREAM_MINUTES = 2
FADE_S = 5
#: The stream of Table 1 that corresponds to each gap condition on the page.
STREAM_BY_GAP = {"none": "continuous", "spoken": "gapped"}


def write_assets(directory: Path, results_directory: Path) -> None:
    """Write the sounds, and ``data.js`` with the scores in `results_directory`, to `directory`.

    The sounds are MP3 files, which every browser plays. Their names do not reveal the condition.
    """
    directory.mkdir(parents=True)
    shutil.copy(
        voices.VOICE_DIRECTORY / "NOTICE.txt", directory
    )  # it must accompany the recordings
    learner_scores = read_result_table(results_directory / "real_voices" / "two_minutes.csv")
    published = add_reversed_pairs(gaps.read_published_preferences()).query("second == 'part-word'")
    streams = []
    for index, (gap, stream_name) in enumerate(STREAM_BY_GAP.items()):
        recordings = voices.read_voice(gap, STREAM_MINUTES)
        _write_sound(directory / f"stream-{index}.mp3", _apply_fades(recordings.stream))
        gap_rows = learner_scores[learner_scores["gap"] == gap]
        scores = gap_rows.pivot_table("ours", "learner", "first", sort=False)
        published_rows = published[published["stream"] == stream_name]
        scores.loc["published model"] = published_rows.set_index("first")["percent"]
        is_gapped = stream_name == "gapped"
        streams.append({"gapped": is_gapped, "scores": scores.round().to_dict("index")})
    for index, probe in enumerate(recordings.probes):  # the same for every stream
        _write_sound(directory / f"probe-{index}.mp3", np.pad(probe, SAMPLE_RATE // 10))
    data = json.dumps({"streams": streams, "types": recordings.types})
    (directory / "data.js").write_text(f"window.wordcuesTakePart = {data};\n")


def _apply_fades(sound: np.ndarray) -> np.ndarray:
    """Return `sound` with a linear fade of `FADE_S` at each end."""
    ramp = np.arange(len(sound)) / (FADE_S * SAMPLE_RATE)
    return sound * np.minimum(ramp, np.flip(ramp)).clip(0, 1)


def _write_sound(path: Path, sound: np.ndarray) -> None:
    with soundfile.SoundFile(path, "w", SAMPLE_RATE, channels=1) as file:
        for block in np.array_split(0.8 * sound, len(sound) // SAMPLE_RATE + 1):
            file.write(block)
