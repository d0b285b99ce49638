"""``make voices``: regenerate the shipped recordings and the stored tables. It needs MBROLA."""

from itertools import pairwise

import numpy as np
import pandas as pd
import soundfile

from wordcues.core.rng import create_rng
from wordcues.experiment import loop
from wordcues.experiment.choice import add_reversed_pairs
from wordcues.experiment.listener import Recordings
from wordcues.files.results import write_table
from wordcues.settings.gaps import GapConfig
from wordcues.stats import concat_with_keys
from wordcues.stimuli.language import Script
from wordcues.studies import findings, gaps, voices
from wordcues.synthesis.phones import SAMPLE_RATE, SAMPLES_PER_MS, Item
from wordcues.synthesis.speaker import generate_speech, synthesize_utterance

SEED = 0
SHIPPED_VOICE = voices.REAL_VOICES[0]
STREAM_DURATION_S = 180
LISTENER_COUNT = 100
CONTROL_LISTENER_COUNT = 25  # for each voice
EXPOSURE_LISTENER_COUNT = 5  # for each voice, which speaks for up to an hour
COMPRESSION_LEVEL = 0.905  # about 29 kb/s of Opus, which fits all files into 3 MB
PROBE_SPACING_MS = 100
#: The two types of probe that each test compares.
CONTROL_PAIRS = {
    "as built": ("rule", "part-word"),
    "part-words with their pause": ("rule", "paused part-word"),
    "cut from running speech": ("cut rule", "cut part-word"),
}


def synthesize_stream(config: GapConfig, gap: str) -> tuple[np.ndarray, Script]:
    """Return `STREAM_DURATION_S` of the stream in the gap condition `gap`, and its script."""
    config = config.replace_fields(**voices.GAP_CONDITIONS[gap])
    script = gaps.create_listener(config, "gapped", SEED).script
    (words,) = script.utterances
    sound = synthesize_words(config, *words, gap_ms=script.gap_ms)
    return sound[: STREAM_DURATION_S * SAMPLE_RATE], script


def synthesize_words(config: GapConfig, *words: Item, gap_ms: int = 0) -> np.ndarray:
    """Return `words` as one utterance, with `gap_ms` after each. MBROLA draws no random numbers."""
    return synthesize_utterance(*words, voice=config, gap_ms=gap_ms, rng=create_rng(SEED))


def synthesize_paused_part_words(config: GapConfig, script: Script) -> list[np.ndarray]:
    """Return the part-words of `script`, each with a spoken pause at its word boundary."""
    config = config.replace_fields(gaps="spoken")
    last_syllables = {word[-1] for word in script.probes["word"]}
    sounds = []
    for item in script.probes["part-word"]:
        split = 1 if item[0] in last_syllables else 2
        sound = synthesize_words(config, item[:split], item[split:], gap_ms=config.gap_ms)
        sounds.append(sound[: -config.gap_ms * SAMPLES_PER_MS])
    return sounds


def synthesize_cut_probes(config: GapConfig, script: Script, probe_type: str) -> list[np.ndarray]:
    """Return the probes of `probe_type`, each cut from between neighbours that `script` allows."""
    rng = create_rng(SEED, "neighbours")
    (syllables,) = script.runs()
    pairs = sorted(set(pairwise(syllables)))
    syllable_samples = config.syllable_ms * SAMPLES_PER_MS
    sounds = []
    for item in script.probes[probe_type]:
        before = rng.choice([first for first, second in pairs if second == item[0]])
        after = rng.choice([second for first, second in pairs if first == item[-1]])
        sound = synthesize_words(config, (str(before), *item, str(after)))
        sounds.append(sound[syllable_samples:-syllable_samples])
    return sounds


def join_probes(
    sounds: list[np.ndarray], types: list[str], items: list[Item], spacing_ms: int
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return `sounds` with `spacing_ms` of silence after each, and each one's samples in that."""
    spacing = spacing_ms * SAMPLES_PER_MS
    lengths = np.array(list(map(len, sounds)))
    ends = np.cumsum(lengths + spacing) - spacing
    names = ["-".join(item) for item in items]
    table = pd.DataFrame({"type": types, "item": names, "start": ends - lengths, "end": ends})
    return np.concatenate([np.pad(sound, (0, spacing)) for sound in sounds]), table


def synthesize_probes(config: GapConfig, items: list[Item]) -> list[np.ndarray]:
    """Return each of `items`, spoken alone."""
    return list(generate_speech([[item] for item in items], config, rng=create_rng(SEED)))


def synthesize_recordings() -> tuple[dict[str, np.ndarray], dict[str, pd.DataFrame]]:
    """Synthesize a stream for each gap condition, and the probes, in `SHIPPED_VOICE`.

    Returns:
        The samples by file stem, and for each stem of probes their ``start`` and ``end``.
    """
    config = voices.create_voice_config(SHIPPED_VOICE)
    sounds, tables = {}, {}
    for gap in voices.GAP_CONDITIONS:
        sounds[gap.replace(" ", "_")], script = synthesize_stream(config, gap)
    types, items = script.items()  # the same in every condition
    sounds["probes"], tables["probes"] = join_probes(
        synthesize_probes(config, items), types, items, PROBE_SPACING_MS
    )
    paused = synthesize_paused_part_words(config, script)
    sounds["paused"], tables["paused"] = join_probes(
        paused, ["part-word"] * len(paused), script.probes["part-word"], PROBE_SPACING_MS
    )
    return sounds, tables


def run_controls(voice: str, listener_count: int) -> pd.DataFrame:
    """Return how often ``acoustic_tp`` chooses rule words over part-words in each control."""
    config = voices.create_voice_config(voice).replace_fields(listeners=listener_count)
    streams = {}
    for gap in ("spoken", "none"):
        streams[gap], script = synthesize_stream(config, gap)
    sounds_by_type = {"paused part-word": synthesize_paused_part_words(config, script)}
    for name in ("rule", "part-word"):
        sounds_by_type[name] = synthesize_probes(config, script.probes[name])
        sounds_by_type[f"cut {name}"] = synthesize_cut_probes(config, script, name)
    probes = [sound for sounds in sounds_by_type.values() for sound in sounds]
    types = [name for name, sounds in sounds_by_type.items() for _ in sounds]
    tables = {}
    for gap, stream in streams.items():
        design = Recordings(stream, probes, types, files=types)
        results = loop.run(design, config, "acoustic_tp", seed=SEED, control=True)
        rows = add_reversed_pairs(results.preferences).set_index(["first", "second", "listener"])
        rows = rows.sort_index()
        columns = {test: rows["percent"][pair] for test, pair in CONTROL_PAIRS.items()}
        columns["shuffled frames"] = rows["control"][CONTROL_PAIRS["as built"]]
        tables[gap] = pd.DataFrame(columns).reset_index()
    return concat_with_keys(tables, "gap")


def run_exposures(voice: str, conditions: pd.DataFrame, listener_count: int) -> pd.DataFrame:
    """Return a column of percentages for each learner in `conditions`, with spoken pauses."""
    config = voices.create_voice_config(voice)
    config = config.replace_fields(listeners=listener_count, gaps="spoken")
    rows = voices.run_human_conditions(conditions, config, voices.VOICE_LEARNERS, seed=SEED)
    keys = ["stream", "exposure_min", "first", "listener"]
    return rows.pivot_table("percent", keys, "learner").reset_index()


def measure_quiet_time(voice: str) -> pd.DataFrame:
    """Return the ms per word that each gap adds at over 30 dB below the stream's mean power."""
    config = voices.create_voice_config(voice)
    quiet_ms = {}
    for gap in voices.GAP_CONDITIONS:
        sound, script = synthesize_stream(config, gap)
        powers = np.square(sound).reshape(-1, 5 * SAMPLES_PER_MS).mean(axis=1)
        word_ms = 3 * config.syllable_ms + script.gap_ms
        quiet_ms[gap] = word_ms * np.mean(powers < powers.mean() / 1000)
    continuous_ms = quiet_ms.pop("none")
    return pd.DataFrame([quiet_ms]) - continuous_ms


def compute_control_tables() -> dict[str, pd.DataFrame]:
    """Return the tables ``controls``, ``exposures`` and ``quiet_ms``, for every voice."""
    conditions = voices.read_human_results()
    tables: dict[str, dict[str, pd.DataFrame]] = {"controls": {}, "exposures": {}, "quiet_ms": {}}
    for voice in voices.REAL_VOICES:
        tables["controls"][voice] = run_controls(voice, CONTROL_LISTENER_COUNT)
        tables["exposures"][voice] = run_exposures(voice, conditions, EXPOSURE_LISTENER_COUNT)
        tables["quiet_ms"][voice] = measure_quiet_time(voice)
    return {name: concat_with_keys(parts, "voice").round(1) for name, parts in tables.items()}


def compute_tables(listener_count: int) -> dict[str, pd.DataFrame]:
    """Return the tables ``gaps`` and ``saffran``, for `listener_count` listeners of each voice."""
    (finding,) = findings.read_findings("saffran_2").itertuples()
    gap_tables = {}
    saffran_tables = {}
    for voice in voices.REAL_VOICES:
        config = voices.create_voice_config(voice).replace_fields(listeners=listener_count)
        rows = gaps.select_novel_words(voices.run_gap_conditions(config, seed=SEED))
        table = rows.pivot_table("percent", ["gap", "learner", "listener"], "first", sort=False)
        gap_tables[voice] = table.reset_index()
        results = loop.run(findings.create_design(finding), config, "acoustic_tp", seed=SEED)
        saffran_tables[voice] = results.preferences[["listener", "version", "percent"]]
    return {
        "gaps": concat_with_keys(gap_tables, "voice").round(1),
        "saffran": concat_with_keys(saffran_tables, "voice").round(1),
    }


def write_recording(stem: str, sound: np.ndarray) -> None:
    """Write `sound` to the shipped Opus file `stem`."""
    path = voices.VOICE_DIRECTORY / f"{stem}.ogg"
    with soundfile.SoundFile(
        path, "w", SAMPLE_RATE, channels=1, subtype="OPUS", compression_level=COMPRESSION_LEVEL
    ) as file:
        for block in np.array_split(0.9 * sound / np.abs(sound).max(), 100):
            file.write(block)


def main() -> None:
    """Write the recordings and the tables to ``lib/wordcues/data/voices``."""
    sounds, probe_tables = synthesize_recordings()
    for name, sound in sounds.items():
        write_recording(name, sound)
    tables = probe_tables | compute_tables(LISTENER_COUNT) | compute_control_tables()
    for name, table in tables.items():
        write_table(table, voices.VOICE_DIRECTORY / f"{name}.csv")


if __name__ == "__main__":
    main()
