"""``make timings``: time commands as users type them, and write ``timings.csv``.

Each starts with an empty cache of results, but with the kernels compiled.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import soundfile
import soxr

from wordcues.files.lexicons import tabulate_lexicon
from wordcues.stimuli.english import create_english_lexicon, read_pronunciations
from wordcues.studies.materials import EXAMPLE_DIRECTORY

OUTPUT_PATH = Path("_build", "results", "timings.csv")
POLL_INTERVAL_S = 0.2
WARM_UP_COMMANDS = ("run udla -p preset quick", "run your_lexicon -p preset quick")
COMMANDS = {
    "Help": "--help",
    "The chapters": "list",
    "A sweep of 4 small runs": "sweep priming --grid seed=0,1,2,3 -p preset quick",
    "A syllable learner against people": "run other_languages -p learners mine.py:Pairs",
    "The example language": "run your_language",
    "2,000 items, 2 hours": "run your_language -p language items.csv -p minutes 120",
    "The example recordings": "run your_recordings",
    "2 hours at 44.1 kHz": "run your_recordings -p familiarization long.wav -p probes probes.csv",
    "The example lexicon": "run your_lexicon",
    "100 English words": "run your_lexicon -p lexicon hundred.csv",
    "5,000 words, 1% of the training": (
        "run your_lexicon -p lexicon words.csv -p notation arpabet -p sequences 4000"
    ),
}


class Measurement(NamedTuple):
    """A command's wall-clock time, and the largest resident memory of any one of its processes."""

    seconds: float
    peak_gb: float


def write_inputs(directory: Path) -> None:
    """Write the files that `COMMANDS` name to `directory`. Three are near the chapters' limits."""
    rng = np.random.default_rng(0)
    _write_language(directory, rng)
    _write_recordings(directory, rng)
    _write_learner(directory)
    _write_lexicons(directory, rng)


def _write_language(directory: Path, rng: np.random.Generator) -> None:
    syllables = [consonant + vowel for consonant in "pbtdkgfsmnlr" for vowel in "aeiou"]
    items = ["-".join(rng.choice(syllables, rng.integers(2, 5))) for _ in range(3000)]
    unique_items = list(dict.fromkeys(items))
    table = pd.DataFrame({"item": unique_items[:2000], "type": ["word", "foil"] * 1000})
    table.to_csv(directory / "items.csv", index=False)


def _write_recordings(directory: Path, rng: np.random.Generator) -> None:
    """Copy the example recordings to `directory`, and repeat their stream for two hours."""
    copytree(EXAMPLE_DIRECTORY / "recordings", directory, dirs_exist_ok=True)
    samples, source_rate = soundfile.read(directory / "familiarization.ogg")
    sample_rate = 44_100
    duration_s = 2 * 3600
    sound = soxr.resample(samples, source_rate, sample_rate)
    with soundfile.SoundFile(directory / "long.wav", "w", sample_rate, channels=1) as file:
        for _ in range(duration_s * sample_rate // len(sound)):
            file.write(sound * rng.uniform(0.5, 0.9))


def _write_learner(directory: Path) -> None:
    """Write the manual's example of a user's learner to `directory`."""
    page = (Path(__file__).parents[1] / "book" / "learners.md").read_text(encoding="utf-8")
    source = page.split(":caption: mine.py\n")[1].split("```")[0]
    (directory / "mine.py").write_text(source)


def _write_lexicons(directory: Path, rng: np.random.Generator) -> None:
    table = tabulate_lexicon(create_english_lexicon(100, seed=7))
    table[["word", "phones"]].to_csv(directory / "hundred.csv", index=False)
    pronunciations = pd.Series(read_pronunciations())
    syllable_counts = pronunciations.str.count(r"\d")  # each vowel has a stress digit
    sample = pronunciations[syllable_counts.between(1, 3)].sample(5000, random_state=rng)
    sample.rename_axis("word").rename("phones").to_csv(directory / "words.csv")


def measure_command(command: str, cwd: Path) -> Measurement:
    """Run ``wordcues`` with the arguments in `command`, in `cwd`. Exit if it fails."""
    with TemporaryDirectory() as temporary_directory:
        arguments = command.split()
        if arguments[0] in ("run", "sweep"):
            arguments += ["--out", f"{temporary_directory}/out"]
        executable = Path(sys.executable).with_name("wordcues")
        start_time = perf_counter()
        process = psutil.Popen(
            [executable, *arguments],
            cwd=cwd,
            env=os.environ | {"WORDCUES_CACHE": f"{temporary_directory}/cache"},
            stdout=subprocess.DEVNULL,
        )
        peak_bytes = 0
        exit_status = None
        while exit_status is None:
            with suppress(psutil.Error):  # a process has just exited
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, *(member.memory_info().rss for member in processes))
            with suppress(psutil.TimeoutExpired):
                exit_status = process.wait(POLL_INTERVAL_S)
        if exit_status:
            sys.exit(f"wordcues {command} failed")
        return Measurement(perf_counter() - start_time, peak_bytes / 1e9)


def main() -> None:
    """Time each of `COMMANDS` once, and write the table to `OUTPUT_PATH`."""
    rows = []
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_inputs(directory)
        for command in WARM_UP_COMMANDS:
            measure_command(command, directory)
        for case, command in COMMANDS.items():
            seconds, peak_gb = measure_command(command, directory)
            rows.append((case, command, seconds, peak_gb))
            print(f"{case}: {seconds:.1f} s, {peak_gb:.2f} GB", flush=True)
    OUTPUT_PATH.parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(rows, columns=["case", "command", "seconds", "peak_gb"])
    table.to_csv(OUTPUT_PATH, index=False, float_format="%.2f")


if __name__ == "__main__":
    main()
