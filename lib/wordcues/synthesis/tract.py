"""A Kelly-Lochbaum vocal tract with a nasal branch (see the chapter ``synthesizer``).

Waves of volume velocity cross a section in half a sample, which makes a section 1.09 cm long.
Radiation differentiates the flow at the lips; as is usual, that step is applied to the sources.

The tract's impulse response is short, so a sound is cut into 16 slices, one per SIMD lane. Each
slice starts with a warm-up, during which the effect of its zero initial state decays.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from wordcues.core import simd
from wordcues.core.simd import VECTOR_WIDTH
from wordcues.errors import InputError
from wordcues.synthesis.phones import NOSE_CM2, SAMPLE_RATE, SAMPLES_PER_MS, SECTION_CM

SOURCES = ("voicing", "aspiration", "frication", "noise_pole", "noise_section")
PULSE_POINTS = 4096
_DECAY_MS = 2.8  # divided by the friction, it is the duration of the warm-up
_SEGMENTS_PER_BATCH = 128
_GAIN = 0.4  # scales the loudest vowel's peak to about 0.8
_LIP_CONDUCTANCE = 9 * np.pi**2 / 128  # of a baffled piston, relative to its tube
_LIP_MASS = 3 * np.pi**1.5 * SECTION_CM / 8  # over sqrt(area): half a sample over its inertance
_NOSE_WIDTH = 0.25  # the effective width for friction, since the nose has a large surface
_DENORMAL_GUARD = 1e-20  # keeps a decaying wave above the denormal floats, which are slow


class KeyFrames(NamedTuple):
    """Control points of the tract, which are interpolated linearly.

    Attributes:
        shapes: Rows of ms and then the widths (square roots of areas in cm²) of each section from
            the glottis to the lips, and of the velar port.
        sources: Rows of ms and then the `SOURCES`. Frication is filtered by `noise_pole`, and
            enters in front of `noise_section`.
    """

    shapes: np.ndarray
    sources: np.ndarray


class Tissue(NamedTuple):
    """The tract's energy losses."""

    friction: float = 0.014  # the fraction of a wave lost per round trip in a section of 1 cm²
    glottis_cm2: float = 0.09  # the leak through the vibrating glottis
    wall_cm2: float = 0.06  # the throat's compliance, which sets a closed tract's first resonance
    wall_radiation: float = 0.3  # the radiated fraction of the wall's motion: the voice bar


class _Tube(NamedTuple):
    """The tract's state: arrays with a row per section, oral then nasal, and 16 lanes."""

    width: np.ndarray  # the square root of the area
    area: np.ndarray
    transmission: np.ndarray  # 1 + k of the next junction; in the lips' row, that into the nose
    transmission_change: np.ndarray  # over the current millisecond
    attenuation: np.ndarray  # the fraction of a wave that remains after friction
    backward: np.ndarray  # the backward wave
    noise_mask: np.ndarray  # 1 where frication enters; the row after the lips is the open air


@lru_cache
def compute_glottal_pulse(pitch_hz: float, open_quotient: float, tilt_hz: float) -> np.ndarray:
    """Return one band-limited period of the glottal flow's derivative, on `PULSE_POINTS` points.

    The flow is t² - t³ during `open_quotient`. Above `tilt_hz` it falls 6 dB per octave faster.
    """
    t = np.arange(PULSE_POINTS) / PULSE_POINTS / open_quotient
    spectrum = np.fft.rfft(np.where(t < 1, 2 * t - 3 * t**2, 0))
    hz = np.arange(len(spectrum)) * pitch_hz
    return np.fft.irfft(spectrum * ((hz > 0) & (hz < SAMPLE_RATE / 2)) / (1 + 1j * hz / tilt_hz))


def render_segments(
    key_frames: KeyFrames,
    durations_ms: Sequence[int],
    *,
    pulse: np.ndarray,
    pitch_hz: float,
    rng: np.random.Generator,
    tissue: Tissue = Tissue(),  # noqa: B008
) -> Iterator[np.ndarray]:
    """Yield `key_frames`, excited by `pulse`, in consecutive 16 kHz segments of `durations_ms`."""
    if len(pulse) != PULSE_POINTS:
        raise InputError(f"pulse must have {PULSE_POINTS} points, got {len(pulse)}")
    nose_cm2 = NOSE_CM2 if key_frames.shapes[:, -1].any() else ()  # skipped if it never opens
    nose_start = key_frames.shapes.shape[1] - 1
    row_count = nose_start + len(nose_cm2)
    glottis = pulse.astype(np.float32), pitch_hz * PULSE_POINTS / SAMPLE_RATE
    tissue = Tissue(*map(float, tissue))  # integers would compile another kernel
    bits = np.empty(0, np.uint32)
    start_ms = 0
    for index in range(0, len(durations_ms), _SEGMENTS_PER_BATCH):
        edges_ms = list(accumulate(durations_ms[index : index + _SEGMENTS_PER_BATCH], initial=0))
        batch_ms = edges_ms[-1]
        warmup_ms = min(round(_DECAY_MS / max(tissue.friction, 1e-9)), start_ms + batch_ms)
        new_bits = rng.bit_generator.random_raw(batch_ms * SAMPLES_PER_MS // 2).view(np.uint32)
        bits = np.append(bits[-warmup_ms * SAMPLES_PER_MS :], new_bits) if index else new_bits
        tube = _Tube(*simd.allocate_aligned(len(_Tube._fields), row_count, VECTOR_WIDTH))
        tube.width[nose_start:] = np.sqrt(nose_cm2)[:, None]
        tube.attenuation[nose_start:] = 1 - tissue.friction / _NOSE_WIDTH
        buffers = simd.allocate_aligned(4, SAMPLES_PER_MS, VECTOR_WIDTH)
        scratch = *buffers, *np.zeros((2, VECTOR_WIDTH), np.int64)
        sound = np.empty(batch_ms * SAMPLES_PER_MS, np.float32)
        _run_waveguide(key_frames, start_ms, warmup_ms, glottis, tissue, tube, scratch, bits, sound)
        start_ms += batch_ms
        for start, end in pairwise(edges_ms):
            yield sound[start * SAMPLES_PER_MS : end * SAMPLES_PER_MS]


@njit(inline="always")
def _load_row(array: Any, row: int) -> Any:
    return simd.load_vector(array, row * VECTOR_WIDTH)


@njit(inline="always")
def _store_row(array: Any, row: int, vector: Any) -> None:
    simd.store_vector(array, row * VECTOR_WIDTH, vector)


@njit(inline="always")
def _interpolate_track(track: Any, cursors: Any, ms: float, values: Any, lane: int) -> None:
    """Write `track` at `ms` to `lane` of `values`, and advance that lane's row in `cursors`."""
    row = cursors[lane]
    while row < len(track) - 2 and track[row + 1, 0] <= ms:
        row += 1
    cursors[lane] = row
    before, after = track[row], track[row + 1]
    fraction = min(max((ms - before[0]) / max(after[0] - before[0], 1e-9), 0.0), 1.0)
    for column in range(len(before) - 1):
        start = before[column + 1]
        values[column, np.uint64(lane)] = start + fraction * (after[column + 1] - start)


@njit(inline="always")
def _write_sources(glottis: Any, ms: int, bits: Any, pulses: Any, noise: Any, lane: int) -> None:
    """Write the millisecond `ms` of glottal `pulses` and of white `noise` to `lane`."""
    pulse, phase_step = glottis
    phase = ms * SAMPLES_PER_MS * phase_step
    phase -= PULSE_POINTS * np.floor(phase / PULSE_POINTS)
    for n in range(SAMPLES_PER_MS):
        pulses[n, np.uint64(lane)] = pulse[np.uint32(phase) % np.uint32(PULSE_POINTS)]
        noise[n, np.uint64(lane)] = np.float32(np.int32(bits[n] >> 8) - 2**23) * np.float32(2**-23)
        phase += phase_step


@njit(inline="always")
def _update_junctions(tube: _Tube, lips: int, friction: float) -> None:
    """Compute the areas, attenuations and transmissions of `tube` from its widths."""
    velum, nose = lips // 2, lips + 1
    for i in range(len(tube.area)):
        width = max(_load_row(tube.width, i), 0.01)
        _store_row(tube.area, i, width * width)
        if i <= nose:
            _store_row(tube.attenuation, i, 1 - friction / max(width, 0.1))
    port = _load_row(tube.width, nose) * _load_row(tube.width, nose)
    for i in range(len(tube.area) - 1):
        inlet = velum if i == lips else i
        total = _load_row(tube.area, inlet) + _load_row(tube.area, inlet + 1)
        total = total + port * (inlet == velum)
        target = 2 * (port if i == lips else _load_row(tube.area, i + 1)) / total
        _store_row(tube.transmission_change, i, target - _load_row(tube.transmission, i))
        _store_row(tube.transmission, i, target)


@njit(inline="always")
def _interpolate_junction(tube: _Tube, i: int, remaining: float) -> Any:
    """Return the transmission of junction `i` before the `remaining` fraction of its change."""
    return _load_row(tube.transmission, i) - remaining * _load_row(tube.transmission_change, i)


@njit(inline="always")
def _scatter_wave(
    wave: Any, tube: _Tube, first: int, last: int, remaining: float, noise: Any
) -> Any:
    """Propagate the forward `wave` from section `first` to `last`, and store its reflections.

    Each reflection is delayed by one sample, which is equivalent to half a sample each way.
    """
    for i in range(first, last):
        backward = _load_row(tube.backward, i + 1) + _load_row(tube.noise_mask, i + 1) * noise
        flow = wave + backward
        wave = _interpolate_junction(tube, i, remaining) * flow - backward
        _store_row(tube.backward, i, (flow - wave) * _load_row(tube.attenuation, i))
    return wave


@njit(inline="always")
def _propagate_wave(wave: Any, tube: _Tube, lips: int, remaining: float, noise: Any) -> Any:
    """Propagate `wave` from the glottis. Return the wave at the lips, and the nasal output."""
    velum, nose, nostrils = lips // 2, lips + 1, len(tube.backward) - 1
    wave = _scatter_wave(wave, tube, 0, velum, remaining, noise)
    backward = _load_row(tube.backward, velum + 1) + _load_row(tube.noise_mask, velum + 1) * noise
    flow = wave + backward + _load_row(tube.backward, nose)
    oral = _interpolate_junction(tube, velum, remaining) * flow - backward
    nasal = _interpolate_junction(tube, lips, remaining) * flow - _load_row(tube.backward, nose)
    _store_row(tube.backward, velum, (flow - oral - nasal) * _load_row(tube.attenuation, velum))
    nasal = _scatter_wave(nasal + _DENORMAL_GUARD, tube, nose, nostrils, remaining, noise)
    _store_row(tube.backward, nostrils, -0.8 * nasal)
    return _scatter_wave(oral, tube, velum + 1, lips, remaining, noise), 1.8 * nasal


@simd.compile_kernel
def _run_waveguide(
    key_frames: KeyFrames,
    start_ms: int,
    warmup_ms: int,
    glottis: tuple[np.ndarray, float],  # one pulse, and its points per sample
    tissue: Tissue,
    tube: _Tube,
    scratch: tuple[np.ndarray, ...],
    bits: np.ndarray,  # one random uint32 per sample, up to the end of `sound`
    sound: np.ndarray,
) -> None:
    """Fill `sound` with `key_frames` from `start_ms`. They are sampled once per millisecond."""
    shapes, sources = key_frames
    friction, leak, wall, wall_radiation = tissue
    levels, pulses, noise, output, shape_cursors, source_cursors = scratch
    lips = shapes.shape[1] - 3
    duration_ms = len(sound) // SAMPLES_PER_MS
    slice_ms = (duration_ms + VECTOR_WIDTH - 1) // VECTOR_WIDTH
    wall_flow = lip_flow = filtered_noise = _load_row(tube.backward, 0)  # zeros
    for lane in range(VECTOR_WIDTH):
        ms = start_ms + lane * slice_ms - warmup_ms
        shape_cursors[lane] = max(np.searchsorted(shapes[:-1, 0], ms) - 1, 0)
        source_cursors[lane] = max(np.searchsorted(sources[:-1, 0], ms) - 1, 0)

    for step in range(-warmup_ms, slice_ms):
        tube.noise_mask[:] = 0
        for lane in range(VECTOR_WIDTH):
            left_ms = max(duration_ms - lane * slice_ms - step, 1)
            ms = start_ms + duration_ms - left_ms
            _interpolate_track(shapes, shape_cursors, max(ms, 0) + 1, tube.width, lane)
            if ms >= 0:
                _interpolate_track(sources, source_cursors, ms + 0.5, levels, lane)
                tube.noise_mask[min(int(levels[4, lane] + 1.5), lips + 1), lane] = 1
                _write_sources(glottis, ms, bits[-left_ms * SAMPLES_PER_MS :], pulses, noise, lane)

        _update_junctions(tube, lips, friction)
        voicing, aspiration = _load_row(levels, 0), _load_row(levels, 1)
        frication, pole = _load_row(levels, 2), _load_row(levels, 3)
        glottis_impedance = 1 / (_load_row(tube.area, 0) + leak * (4 - 3 * min(voicing, 1)) + wall)
        lip_mass = _LIP_MASS / max(_load_row(tube.width, lips), 0.01)
        lip_impedance = 1 / (1 + _LIP_CONDUCTANCE + lip_mass)

        for n in range(SAMPLES_PER_MS):
            filtered_noise = pole * filtered_noise + (1 - pole) * _load_row(noise, n)
            flow = voicing * _load_row(pulses, n) + aspiration * _load_row(noise, n)
            flow = flow + _DENORMAL_GUARD
            pressure = (2 * _load_row(tube.backward, 0) + flow - wall_flow) * glottis_impedance
            wall_flow = 0.97 * (wall_flow + 2 * wall * pressure)
            wave = pressure * _load_row(tube.area, 0) - _load_row(tube.backward, 0)

            remaining = 1 - (n + 1) / SAMPLES_PER_MS
            turbulence = frication * filtered_noise
            wave, nasal = _propagate_wave(wave, tube, lips, remaining, turbulence)

            pressure = (2 * wave - lip_flow) * lip_impedance
            lip_flow = lip_flow + 2 * lip_mass * pressure
            _store_row(tube.backward, lips, (pressure - wave) * _load_row(tube.attenuation, lips))
            direct = wall_radiation * wall_flow + _load_row(tube.noise_mask, lips + 1) * turbulence
            _store_row(output, n, _GAIN * (2 * wave - pressure + nasal + direct))

        for lane in range(VECTOR_WIDTH):
            output_ms = lane * slice_ms + step
            if step >= 0 and output_ms < duration_ms:
                for n in range(SAMPLES_PER_MS):
                    sound[np.uint64(output_ms * SAMPLES_PER_MS + n)] = output[n, lane]
