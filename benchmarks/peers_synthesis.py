"""Time the synthesis of Peña's stream, against MBROLA, espeak-ng and VocalTractLab."""

import ctypes
import subprocess
from collections.abc import Iterator
from ctypes.util import find_library
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import vocaltractlab_cython as vtl
from timing import Timing, measure_min_seconds

from wordcues.settings.gaps import GapConfig
from wordcues.studies import gaps
from wordcues.synthesis import articulation, mbrola
from wordcues.synthesis.phones import SAMPLE_RATE, Item
from wordcues.synthesis.speaker import generate_speech

TRACT_CONFIG = GapConfig()
MBROLA_CONFIG = GapConfig(voice="mbrola:it4")
_ESPEAK_OUTPUT_SYNCHRONOUS = 2
_ESPEAK_PHONEME_INPUT = 0x100
_BYTES_PER_SAMPLE = 2  # in MBROLA's output


@cache
def _load_espeak() -> tuple[ctypes.CDLL, int]:
    """Return espeak-ng's library and sample rate. Unlike its program, it needs no process."""
    library_name = find_library("espeak-ng")
    if not library_name:
        raise SystemExit("The synthesis benchmark needs espeak-ng: install it, then run again.")
    library = ctypes.CDLL(library_name)
    sample_rate = library.espeak_Initialize(_ESPEAK_OUTPUT_SYNCHRONOUS, 10_000, None, 0)
    library.espeak_SetVoiceByName(b"fi")
    return library, sample_rate


def synthesize_with_espeak(epochs: list[list[Item]]) -> float:
    """Synthesize each of `epochs` from phonemes, and return the seconds of sound."""
    library, sample_rate = _load_espeak()
    sample_counts = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    def count_samples(samples: int | None, sample_count: int, events: int | None) -> int:
        sample_counts.append(sample_count)
        return 0  # continue

    library.espeak_SetSynthCallback(count_samples)
    for words in epochs:
        phonemes = " ".join("".join(word) for word in words)
        text = f"[[{phonemes}]]".encode()
        buffer_size = ctypes.c_size_t(len(text) + 1)
        library.espeak_Synth(text, buffer_size, 0, 1, 0, _ESPEAK_PHONEME_INPUT, None, None)
    return sum(sample_counts) / sample_rate


def synthesize_with_vocaltractlab(word: Item) -> float:
    """Synthesize `word` with the timing of `TRACT_CONFIG`, and return the seconds of sound."""
    phones = ["", *"".join(word).replace("r", "R"), ""]  # an empty name is a silence
    duration_s = TRACT_CONFIG.syllable_ms / 2000  # half a syllable
    with TemporaryDirectory() as directory:
        segment_path = Path(directory, "word.seg")
        gesture_path = Path(directory, "word.ges")
        lines = [f"name = {phone}; duration_s = {duration_s};\n" for phone in phones]
        segment_path.write_text("".join(lines))
        vtl.phoneme_file_to_gesture_file(str(segment_path), str(gesture_path))
        return len(vtl.gesture_file_to_audio(str(gesture_path))) / vtl.get_constants()["sr_audio"]


def synthesize_with_mbrola(pho: bytes) -> float:
    """Run the MBROLA program on the input `pho`, and return the seconds of sound."""
    command = ["mbrola", str(mbrola.locate_voice(MBROLA_CONFIG.voice)), "-", "-"]
    pcm = subprocess.run(command, input=pho, capture_output=True).stdout
    return len(pcm) / _BYTES_PER_SAMPLE / SAMPLE_RATE


def synthesize_with_wordcues(epochs: list[list[Item]]) -> float:
    """Synthesize `epochs` as one utterance with no cached gesture, and return its seconds."""
    articulation._create_syllable_planner.cache_clear()
    utterance = [word for words in epochs for word in words]
    pieces = generate_speech([utterance], TRACT_CONFIG, rng=np.random.default_rng(0))
    return sum(map(len, pieces)) / SAMPLE_RATE


def run_benchmark(scale: float) -> Iterator[Timing]:
    """Time `scale` times ten minutes of speech. Peers' times are scaled to that much sound."""
    config = TRACT_CONFIG.replace_fields(minutes=10 * scale, seams=True)
    script = gaps.create_listener(config, "continuous", seed=0).script
    epochs = [list(utterance) for utterance in script.utterances]
    words_and_pauses = [(word, 0) for words in epochs for word in words]
    pho = mbrola.format_pho(words_and_pauses, MBROLA_CONFIG).encode()
    sound_duration_s = synthesize_with_wordcues(epochs)
    wordcues_s = measure_min_seconds(lambda: synthesize_with_wordcues(epochs))
    peers = {
        "mbrola": lambda: synthesize_with_mbrola(pho),
        "espeak-ng": lambda: synthesize_with_espeak(epochs),
        "vocaltractlab": lambda: synthesize_with_vocaltractlab(epochs[0][0]),
    }
    for name, run_peer in peers.items():
        peer_share = run_peer() / sound_duration_s
        peer_s = measure_min_seconds(run_peer) / peer_share
        yield Timing(name, "continuous stream", wordcues_s, peer_s, peer_share)
