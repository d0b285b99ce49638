"""Export streams and probes as sound, for an experiment with people."""

import re
import wave
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from wordcues.core.rng import create_rng
from wordcues.core.storage import write_atomically
from wordcues.errors import InputError
from wordcues.files.results import read_result_table, write_table
from wordcues.stimuli.language import Script
from wordcues.synthesis.mbrola import format_pho
from wordcues.synthesis.phones import SAMPLE_RATE, Item
from wordcues.synthesis.speaker import generate_speech, get_phone_durations
from wordcues.synthesis.voice import TRACT, Voice

MAX_EXPORTED_MINUTES = 1000  # 1.9 GB, which the command holds in memory
_PROBE_PAUSE_MS = 40  # after a probe in a diphone voice, whose sound ends within it


class StimulusTables(NamedTuple):
    """The tables that are exported as ``streams.csv`` and ``probes.csv``."""

    streams: pd.DataFrame
    probes: pd.DataFrame


def name_streams(scripts: Mapping[str, Sequence[Script]]) -> dict[str, tuple[str, int]]:
    """Return the version and the order (from 1) of each of `scripts`, by the name of its file."""
    keys = [(version, n + 1) for version, orders in scripts.items() for n in range(len(orders))]
    return {f"stream_{n}.wav" if n > 1 else "stream.wav": key for n, key in enumerate(keys, 1)}


def export_stimuli(
    scripts: Mapping[str, Sequence[Script]],
    voice: Voice,
    directory: Path,
    *,
    seed: int,
    fade_s: float,
) -> StimulusTables:
    """Write each order of each version in `scripts`, and every probe, to `directory` at one gain.

    Each sound has a TextGrid and, in an MBROLA `voice`, its ``.pho`` input. Streams fade in and
    out over `fade_s` seconds. The sounds that an earlier export listed are removed.
    """
    stream_rows = [(name, *key) for name, key in name_streams(scripts).items()]
    script_by_file = {name: scripts[version][order - 1] for name, version, order in stream_rows}
    first_streams = {version: name for name, version, order in stream_rows if order == 1}
    probe_pause_ms = 0 if voice.voice == TRACT else _PROBE_PAUSE_MS
    probe_rows = []
    probe_files: dict[tuple[Item, str], str] = {}
    for version, orders in scripts.items():
        listed_items = set()
        for probe_type, item in zip(*orders[0].items(), strict=True):
            stem = re.sub(r"\W", "_", "".join(item))[:100]
            key = (item, probe_type if item in listed_items else "")  # two types need two files
            name = probe_files.setdefault(key, f"probes/{len(probe_files) + 1:03}_{stem}.wav")
            listed_items.add(item)
            script_by_file[name] = Script([[item]], {}, pause_ms=probe_pause_ms)
            probe_rows.append((name, probe_type, "-".join(item), version, first_streams[version]))
    minutes = sum(script.minutes(voice.syllable_ms) for script in script_by_file.values())
    if minutes > MAX_EXPORTED_MINUTES:
        raise InputError(
            f"the {len(stream_rows)} streams and the probes last {minutes:,.0f} minutes, and the "
            f"limit is {MAX_EXPORTED_MINUTES:,}; lower orders or minutes, and sweep over seed for "
            "more"
        )
    _remove_exported_sounds(directory)
    _write_sounds(script_by_file, voice, directory, seed, fade_s)
    streams = pd.DataFrame(stream_rows, columns=["file", "version", "order"])
    probes = pd.DataFrame(
        probe_rows, columns=["file", "type", "item", "version", "familiarization"]
    )
    if list(scripts) == [""]:
        streams = streams.drop(columns="version")
        probes = probes.drop(columns=["version", "familiarization"])
    tables = StimulusTables(streams, probes)
    for name, table in tables._asdict().items():
        write_table(table, directory / f"{name}.csv")
    return tables


def _remove_exported_sounds(directory: Path) -> None:
    for path in filter(Path.exists, [directory / "streams.csv", directory / "probes.csv"]):
        for name in read_result_table(path, dtype=str).get("file", ()):
            if re.fullmatch(r"stream(_\d+)?\.wav|probes/\d{3,}_\w*\.wav", str(name)):
                for suffix in (".wav", ".TextGrid", ".pho"):
                    (directory / name).with_suffix(suffix).unlink(missing_ok=True)


def _write_sounds(
    script_by_file: dict[str, Script], voice: Voice, directory: Path, seed: int, fade_s: float
) -> None:
    def generate_pieces(name: str) -> Iterator[np.ndarray]:
        script = script_by_file[name]
        rng = create_rng(seed, "export", name)
        pieces = generate_speech(
            script.utterances, voice, gap_ms=script.gap_ms, pause_ms=script.pause_ms, rng=rng
        )
        sample_count = round(script.minutes(voice.syllable_ms) * 60 * SAMPLE_RATE)
        return _apply_fade(pieces, sample_count, fade_s) if script.probes else pieces

    peak = max(np.abs(piece).max() for name in script_by_file for piece in generate_pieces(name))
    (directory / "probes").mkdir(parents=True, exist_ok=True)
    for name, script in script_by_file.items():
        path = directory / name
        duration_ms = _write_wav(path, generate_pieces(name), gain=0.9 / peak)
        _write_textgrid(path.with_suffix(".TextGrid"), script, voice, duration_ms)
        if voice.voice != TRACT:
            gap_ms = script.gap_ms if voice.gaps == "spoken" else 0
            words = [
                (word, gap_ms + script.pause_ms if position == len(utterance) else gap_ms)
                for utterance in script.utterances
                for position, word in enumerate(utterance, 1)
            ]
            with write_atomically(path.with_suffix(".pho")) as temporary_path:
                temporary_path.write_text(format_pho(words, voice), encoding="latin-1")


def _apply_fade(
    pieces: Iterable[np.ndarray], sample_count: int, fade_s: float
) -> Iterator[np.ndarray]:
    """Fade `pieces` in and out over `fade_s`, so that the stream's ends mark no word boundary."""
    fade_samples = min(fade_s * SAMPLE_RATE, sample_count / 2)
    start = 0
    for piece in pieces:
        end = start + len(piece)
        if fade_samples and (start < fade_samples or end > sample_count - fade_samples):
            indices = np.arange(start, end)
            edge_distances = np.minimum(indices, sample_count - 1 - indices)
            piece = piece * (edge_distances / fade_samples).clip(0, 1)
        yield piece
        start = end


def _write_wav(path: Path, pieces: Iterable[np.ndarray], gain: float) -> float:
    """Write `pieces` times `gain` to `path` as 16-bit WAV, and return the duration in ms."""
    # Unlike soundfile's, the errors of `wave` report a full disk.
    with write_atomically(path) as temporary_path, wave.open(str(temporary_path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for piece in pieces:
            samples = np.rint(2**31 * (gain * piece)).astype(np.int64) >> 16  # as libsndfile rounds
            file.writeframesraw(samples.clip(-(2**15), 2**15 - 1).astype(np.int16).tobytes())
        return 1000 * file.getnframes() / SAMPLE_RATE


def _write_textgrid(path: Path, script: Script, voice: Voice, duration_ms: float) -> None:
    """Write the words, syllables and phones of `script` to `path` as a Praat TextGrid."""
    tiers = _compute_tiers(script, voice)
    lines: list[str | float] = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [0, duration_ms / 1000, "<exists>", len(tiers)]
    for name, intervals in tiers.items():
        labels = {round(start_ms, 6): label for start_ms, _, label in intervals}
        ends_ms = (round(end_ms, 6) for _, end_ms, _ in intervals)
        edges_ms = sorted({0, duration_ms, *labels, *ends_ms})
        lines += ['"IntervalTier"', f'"{name}"', 0, duration_ms / 1000, len(edges_ms) - 1]
        for start_ms, end_ms in pairwise(edges_ms):
            lines += [start_ms / 1000, end_ms / 1000, f'"{labels.get(start_ms, "")}"']
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("\n".join(map(str, lines)) + "\n", encoding="utf-8")


def _compute_tiers(script: Script, voice: Voice) -> dict[str, list[tuple[float, float, str]]]:
    """Return (start ms, end ms, label) of the words, syllables and phones of `script`."""
    tiers: dict[str, list[tuple[float, float, str]]] = {"words": [], "syllables": [], "phones": []}
    time_ms = 0
    for words in script.utterances:
        for word in words:
            tiers["words"].append((time_ms, time_ms + len(word) * voice.syllable_ms, "".join(word)))
            for syllable in word:
                phones, durations_ms = zip(*get_phone_durations(syllable, voice), strict=True)
                starts_ms = list(accumulate(durations_ms[:-1], initial=time_ms))
                time_ms += voice.syllable_ms
                tiers["syllables"].append((starts_ms[0], time_ms, syllable))
                tiers["phones"] += zip(starts_ms, [*starts_ms[1:], time_ms], phones, strict=True)
            time_ms += script.gap_ms
        time_ms += script.pause_ms
    return tiers
