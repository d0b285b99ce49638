"""Diphone voices, rendered by the external program MBROLA (see the chapter ``real_voices``)."""

import re
import shutil
import struct
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from os.path import expanduser
from pathlib import Path
from tempfile import gettempdir
from typing import NamedTuple

import numpy as np
import soxr

from wordcues.core.storage import create_temporary_directory, read_file_state
from wordcues.errors import InputError, RunError
from wordcues.synthesis.phones import SAMPLE_RATE, SAMPLES_PER_MS, Item
from wordcues.synthesis.voice import MBROLA_PREFIX, Voice

VOICE_DIRECTORY = Path("/usr/share/mbrola")
_EDGE_MS = 50  # the silence at the start and the end of a PHO file


class Database(NamedTuple):
    """The header of a voice file, and the `read_file_state` of the file when it was parsed."""

    path: Path
    sample_rate: int
    diphones: frozenset[tuple[str, ...]]
    phones: tuple[str, ...]
    file_state: tuple[int, int, int] | None = None


_databases: dict[tuple[str, Path], Database] = {}  # by voice and working directory


def locate_voice(voice: str, cwd: Path = Path()) -> Path:
    """Return the file of `voice`: ``mbrola:NAME``, or ``mbrola:PATH`` relative to `cwd`."""
    name = voice.removeprefix(MBROLA_PREFIX)
    path = cwd / expanduser(name)  # noqa: PTH111  (Path.expanduser raises for an unknown user)
    # A voice is distributed as a directory that contains a file of the same name.
    paths = list(filter(Path.is_file, [VOICE_DIRECTORY / name / name, path, path / path.name]))
    is_name = re.fullmatch(r"[a-z]+\d+", name)
    if not paths and not is_name:
        raise InputError(f"{voice}: no such file")
    if not paths or not shutil.which("mbrola"):
        raise InputError(
            f"{voice} needs MBROLA and that voice. On Debian, with contrib and non-free enabled, "
            f"or on Ubuntu: sudo apt-get install mbrola{f' mbrola-{name}' if is_name else ''}. "
            "Elsewhere, put the program mbrola on the PATH and give mbrola:PATH"
        )
    return paths[0].resolve()


def read_database(voice: str) -> Database:
    """Return the header of the file of `voice`, which is cached until that file changes."""
    key = voice, Path.cwd()
    database = _databases.get(key)
    if database is None or database.file_state != read_file_state(database.path):
        path = locate_voice(voice)
        try:
            database = _databases[key] = _parse_database(path)
        except (struct.error, IndexError, EOFError):
            raise InputError(f"{path} is truncated or damaged; install the voice again") from None
    return database


def _parse_database(path: Path) -> Database:
    file_state = read_file_state(path)
    with path.open("rb") as file:
        data = file.read(2**20)
    if not data.startswith(b"MBROLA2"):
        raise InputError(f"{path} is not an MBROLA voice")
    diphone_count, short_mark_count = struct.unpack_from("<hH", data, 11)
    offset = 15 if short_mark_count else 19
    sound_bytes, sample_rate, period = struct.unpack_from("<ihB", data, offset)
    if path.stat().st_size < sound_bytes:
        raise EOFError
    offset += 8
    remaining_samples = sound_bytes // 2
    diphones = []
    for _ in range(diphone_count):
        # A recorded diphone has 2 names and 4 bytes of lengths. The aliases follow, with 4 names.
        name_count, length_bytes = (2, 4) if remaining_samples > 0 else (4, 0)
        *names, _padding = data[offset : offset + 80].split(b"\0", name_count)
        offset += sum(map(len, names)) + len(names) + length_bytes
        remaining_samples -= data[offset - 1] * period
        diphones.append(tuple(name.decode("latin-1") for name in names[-2:]))
    phones = sorted({phone for diphone in diphones for phone in diphone} - {"_"})
    return Database(path, sample_rate, frozenset(diphones), tuple(phones), file_state)


@cache
def split_phones(syllable: str, voice: str) -> tuple[str, ...]:
    """Split `syllable` into phones of `voice`, by longest match."""
    inventory = read_database(voice).phones
    pattern = "|".join(map(re.escape, sorted(inventory, key=len, reverse=True)))
    phones = tuple(re.findall(f"{pattern}|.", syllable))
    if unknown := [phone for phone in phones if phone not in inventory]:
        choices = " ".join(inventory)
        raise InputError(f"unknown phone {unknown[0]!r} in {syllable!r}; {voice} has {choices}")
    return phones


def is_vowel(phone: str) -> bool:
    """Return whether the SAMPA `phone` is a vowel or a syllabic consonant."""
    return bool(re.match(r"\??[aeiouyAEIOUVYQ{}@&1236789]|.*=", phone))  # de4 has "?a"


def get_phone_durations(syllable: str, voice: Voice) -> list[tuple[str, float]]:
    """Return (phone, ms) for the phones of `syllable`, which share its duration equally."""
    phones = split_phones(syllable, voice.voice)
    return [(phone, voice.syllable_ms / len(phones)) for phone in phones]


def check_diphones(pairs: Iterable[tuple[str, str]], voice: str) -> None:
    """Raise InputError if `voice` lacks a diphone for any of `pairs`. ``_`` is silence."""
    if missing := sorted(set(pairs) - read_database(voice).diphones - {("_", "_")}):
        raise InputError(f"{voice} lacks the diphones {', '.join(map('-'.join, missing))}")


def format_pho(words: Sequence[tuple[Item, int]], voice: Voice) -> str:
    """Return MBROLA's input at a constant pitch. `words` are (word, ms of pause after it)."""
    segments: list[tuple[str, float]] = [("_", _EDGE_MS)]
    for word, pause_ms in words:
        for syllable in word:
            segments += get_phone_durations(syllable, voice)
        if pause_ms:
            segments.append(("_", pause_ms))
    segments.append(("_", _EDGE_MS))
    check_diphones(pairwise(phone for phone, _ in segments), voice.voice)
    return "".join(f"{phone} {ms:g} 50 {voice.pitch_hz:g}\n" for phone, ms in segments)


def render_words(
    words: Sequence[tuple[Item, int]], durations_ms: Sequence[int], voice: Voice
) -> Iterator[np.ndarray]:
    """Yield each of `words` with its pause at 16 kHz. `durations_ms` include the pauses."""
    sample_rate = read_database(voice.voice).sample_rate
    with create_temporary_directory() as directory:  # on Windows, its stdout is in text mode
        input_path, output_path = directory / "input.pho", directory / "output.raw"
        input_path.write_text(format_pho(words, voice), encoding="latin-1")
        paths = locate_voice(voice.voice), input_path, output_path
        result = subprocess.run(["mbrola", "-v", "0.5", *paths], capture_output=True)  # -v 1 clips
        if result.returncode:
            raise InputError(f"MBROLA failed: {result.stderr.decode(errors='replace').strip()}")
        sound = np.fromfile(output_path, np.int16) * np.float32(2**-14)
    total_ms = sum(durations_ms)
    if len(sound) < 0.99 * total_ms * sample_rate / 1000:  # MBROLA ignores a failed write
        raise RunError(f"MBROLA wrote only part of its sound; is {gettempdir()} full?")
    if sample_rate != SAMPLE_RATE:  # MBROLA's timing then also drifts by 1 ms in 3 s
        sound = soxr.resample(sound, len(sound) / (total_ms + 2 * _EDGE_MS), SAMPLES_PER_MS)
    spans_ms = pairwise(accumulate(durations_ms, initial=_EDGE_MS))
    return (sound[start * SAMPLES_PER_MS : end * SAMPLES_PER_MS] for start, end in spans_ms)
