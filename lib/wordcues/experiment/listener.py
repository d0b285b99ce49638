"""The input of one simulated participant: syllables, sound, or acoustic codes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from wordcues.core.parallel import call_cached
from wordcues.core.rng import create_rng
from wordcues.errors import InputError
from wordcues.features.codebook import fit_centres, quantize_frames
from wordcues.features.mfcc import STEP_MS, WINDOW_MS, FeatureConfig, compute_mfccs, count_frames
from wordcues.learners.model import Learner
from wordcues.stimuli.language import Script
from wordcues.synthesis.phones import AUDIBLE_MS, SAMPLE_RATE, SAMPLES_PER_MS, Item
from wordcues.synthesis.speaker import generate_speech
from wordcues.synthesis.voice import TRACT, Voice


class Recordings(NamedTuple):
    """A stream and its probes as sound, which is the same for every listener.

    Attributes:
        stream: (samples,) at 16 kHz.
        probes: Each probe's samples, likewise.
        types: Each probe's type.
        files: Each probe's name.
    """

    stream: np.ndarray
    probes: list[np.ndarray]
    types: list[str]
    files: list[str]


#: The stimuli: recordings, a script, or a function that draws a script for each listener.
Design = Recordings | Script | Callable[[Voice, np.random.Generator], Script]


@dataclass(frozen=True)
class Listener:
    """One participant, with its own word order, noise, frames and codebook.

    Attributes:
        design: `Recordings`, a `Script`, or a function from a voice and a generator to a script.
        voice: The parameters of the synthesizer.
        ear: The parameters of the MFCCs and the codebook.
        seed: The run's seed, which with `number` determines all of its random streams.
        number: Its index among the run's listeners.
        control: Whether it hears the stream's syllables, or a recording's 10 ms frames, shuffled.
    """

    design: Design
    voice: Voice = field(default_factory=Voice)
    ear: FeatureConfig = field(default_factory=FeatureConfig)
    seed: int = 0
    number: int = 0
    control: bool = False

    def rng(self, *names: str) -> np.random.Generator:
        """Return the listener's random stream called `names`."""
        return create_rng(self.seed, "listener", self.number, *names)

    @cached_property
    def script(self) -> Script:
        """The script that it hears. Raises `InputError` for recordings."""
        if isinstance(self.design, Recordings):
            advice = "use a learner that hears codes or sound"
            raise InputError(f"recordings have no syllables: {advice}")
        script = (
            self.design(self.voice, self.rng("order")) if callable(self.design) else self.design
        )
        return script.scrambled(self.rng("control")) if self.control else script

    @cached_property
    def probes(self) -> dict[str, list[str]]:
        """Each probe's ``type``, and its ``item`` or ``file``."""
        if isinstance(self.design, Recordings):
            return {"type": self.design.types, "file": self.design.files}
        types, items = self.script.items()
        return {"type": types, "item": list(map("-".join, items))}

    @cached_property
    def frames(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The MFCCs (frames, 13) of the stream, and of each probe."""
        return self._analyze_stream(), self._analyze_probes()

    @cached_property
    def codes(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The codes (frames,) of the stream and of each probe, by the stream's codebook."""
        if not self.is_cacheable:
            stream_frames, probe_frames = self.frames
            centres = fit_centres(stream_frames, self.ear, self.rng("codebook"))
            stream_codes = self._shuffle_recording(quantize_frames(stream_frames, centres), 1)
            return stream_codes, _quantize_probes(probe_frames, centres)
        # A cache key holds only what the result depends on, so chapters and learners share it.
        voice, ear = Voice.from_config(self.voice), FeatureConfig.from_config(self.ear)
        script, unpadded_ear = self.script._replace(probes={}), ear.replace_fields(padding_ms=0)
        stream_listener = Listener(script, voice, unpadded_ear, self.seed, self.number)
        centres, stream_codes = call_cached(_encode_stream, stream_listener)
        items = tuple(map(tuple, self.script.items()[1]))
        probe_key = _ProbeKey(items, voice, ear, self.seed, self.number)
        probe_codes = call_cached(_encode_probes, probe_key, centres.tolist())
        return stream_codes.astype(np.int32), probe_codes

    @property
    def is_cacheable(self) -> bool:
        """Whether the library alone makes its sounds, with neither recordings nor MBROLA."""
        return self.voice.voice == TRACT and not isinstance(self.design, Recordings)

    def as_control(self) -> "Listener":
        """Return its control, who hears the same sounds in a shuffled order."""
        control_listener = replace(self, control=True)
        if isinstance(self.design, Recordings):
            vars(control_listener)["frames"] = self.frames  # the analysis is the same
        return control_listener

    def hear(self, learner: Learner, minutes: float | None = None) -> tuple[Iterable, list]:
        """Return the stream, or its first `minutes`, and the probes, as `learner` hears them."""
        if learner.hears == "codes":
            stream, probes = self.codes
            end = count_frames(minutes) if minutes else None
            return stream[:end].copy(), [probe.copy() for probe in probes]
        if learner.hears == "sound":
            stream = np.concatenate(list(self._generate_stream()))
            stream = self._shuffle_recording(stream, STEP_MS * SAMPLES_PER_MS)
            end = round(minutes * 60 * SAMPLE_RATE) if minutes else None
            return stream[:end], list(map(np.array, self._generate_probes()))
        runs = self.script.runs(getattr(learner, "audible_ms", AUDIBLE_MS))
        if minutes:
            *starts, total = accumulate(map(len, runs), initial=0)
            end = round(total * minutes / self.script.minutes(self.voice.syllable_ms))
            runs = [
                run[: end - start] for run, start in zip(runs, starts, strict=True) if start < end
            ]
        return runs, self.script.items()[1]

    def _generate_stream(self) -> Iterable[np.ndarray]:
        if isinstance(self.design, Recordings):
            return [self.design.stream]
        utterances, _, gap_ms, pause_ms, _ = self.script
        rng = self.rng("voice")
        return generate_speech(utterances, self.voice, gap_ms=gap_ms, pause_ms=pause_ms, rng=rng)

    def _generate_probes(self) -> Iterable[np.ndarray]:
        if isinstance(self.design, Recordings):
            return self.design.probes
        utterances = [[item] for item in self.script.items()[1]]
        return generate_speech(utterances, self.voice, rng=self.rng("probes"))

    def _analyze_stream(self) -> np.ndarray:
        return compute_mfccs(
            self._generate_stream(), self.ear, self.rng("ear"), padding_ms=WINDOW_MS
        )

    def _analyze_probes(self) -> list[np.ndarray]:
        rng = self.rng("ear", "probes")
        return [compute_mfccs([sound], self.ear, rng) for sound in self._generate_probes()]

    def _shuffle_recording(self, values: np.ndarray, frame_length: int) -> np.ndarray:
        """Shuffle a control's frames. Longer pieces would keep the words' transitions."""
        if not self.control or not isinstance(self.design, Recordings):
            return values
        frames = values[: len(values) // frame_length * frame_length].reshape(-1, frame_length)
        return frames[self.rng("control").permutation(len(frames))].ravel()


class _ProbeKey(NamedTuple):
    items: tuple[Item, ...]
    voice: Voice
    ear: FeatureConfig
    seed: int
    number: int


def _encode_stream(listener: Listener) -> tuple[np.ndarray, np.ndarray]:
    frames = listener._analyze_stream()
    centres = fit_centres(frames, listener.ear, listener.rng("codebook"))
    smallest_dtype = np.min_scalar_type(listener.ear.codebook_size)
    return centres, quantize_frames(frames, centres).astype(smallest_dtype)


def _encode_probes(key: _ProbeKey, centres: list[list[float]]) -> list[np.ndarray]:
    return _quantize_probes(_analyze_items(key), np.array(centres, np.float32))


@lru_cache(maxsize=1)  # a listener's streams are encoded consecutively, and share their probes
def _analyze_items(key: _ProbeKey) -> list[np.ndarray]:
    script = Script([], {"probe": list(key.items)})
    return Listener(script, key.voice, key.ear, key.seed, key.number)._analyze_probes()


def _quantize_probes(frames: list[np.ndarray], centres: np.ndarray) -> list[np.ndarray]:
    codes = quantize_frames(np.concatenate(frames), centres)
    return np.split(codes, np.cumsum([len(probe) for probe in frames[:-1]]))
