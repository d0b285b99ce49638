"""From syllables to key frames of tract shape and sources (see the chapter ``synthesizer``).

A consonant is a constriction superimposed on the transition from one vowel to the next, so both
vowels shape it, within words and across them.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wordcues.errors import InputError
from wordcues.synthesis import phones
from wordcues.synthesis.phones import CONSONANTS, VOWEL_FORMANTS, Consonant
from wordcues.synthesis.tract import SOURCES, KeyFrames
from wordcues.synthesis.voice import Voice

PAUSE, _VOWEL, _CONSONANT = "_", "V", "C"
_PHONE_CLASSES = dict.fromkeys(VOWEL_FORMANTS, _VOWEL) | dict.fromkeys(CONSONANTS, _CONSONANT)
_WIDTHS = {phone: np.sqrt([*areas, 0]) for phone, areas in phones.AREAS_CM2.items()}
_RAMP_MS, _BURST_MS, _CLUSTER_MS, _TRILL_MS = 6, 8, 15, 36
_ASPIRATION_GAIN = 0.06

_Rows = list[tuple[float, ...]]  # of one array of `KeyFrames`


class _Context(NamedTuple):
    """A phone's duration, the classes of the adjacent phones, and the nearest vowels."""

    duration_ms: float
    previous_class: str
    next_class: str
    previous_vowel: str = ""
    next_vowel: str = ""


def plan_key_frames(
    syllables: Sequence[str], voice: Voice, *, pause_ms: ArrayLike = 0
) -> KeyFrames:
    """Return key frames for `syllables`. `pause_ms` is the length of every `PAUSE`, or of each."""
    plan_syllable = _create_syllable_planner(voice)
    padded = [PAUSE, *syllables, PAUSE]
    durations_ms = np.full(len(syllables), voice.syllable_ms)
    durations_ms[np.array(syllables) == PAUSE] = pause_ms
    starts_ms = np.cumsum([0, *durations_ms[:-1]])
    plans = [plan_syllable(*padded[index : index + 3]) for index in range(len(syllables))]
    tracks = []
    for arrays in zip(*plans, strict=True):
        track = np.concatenate(arrays)
        track[:, 0] += np.repeat(starts_ms, list(map(len, arrays)))
        tracks.append(track)
    return KeyFrames(*tracks)


def compute_durations_ms(syllable: str, voice: Voice) -> list[float]:
    """Divide ``voice.syllable_ms`` among the phones of `syllable`."""
    if unknown_phones := sorted(set(syllable) - set(phones.PHONES)):
        raise InputError(f"the synthesizer has no phone {unknown_phones[0]!r} in {syllable!r}")
    if not syllable:
        raise InputError("a syllable needs at least one phone, got ''")
    share = voice.consonant_share
    weights = [share if phone in CONSONANTS else 1 - share for phone in syllable]
    return [voice.syllable_ms * weight / sum(weights) for weight in weights]


@lru_cache(maxsize=8)
def _create_syllable_planner(voice: Voice) -> Callable[[str, str, str], KeyFrames]:
    """Return a memoized function that plans a syllable between two others, for `voice`."""

    @cache
    def plan_phone(phone: str, context: _Context, start_ms: float) -> KeyFrames:
        plan_rows = _plan_vowel if phone in VOWEL_FORMANTS else _plan_consonant
        shapes, sources = plan_rows(phone, context, voice)
        # The shape is constant next to a pause, so a word does not depend on the words beyond it.
        if context.previous_class == PAUSE:
            shapes.insert(0, (0, *shapes[0][1:]))
        if context.next_class == PAUSE:
            shapes.append((context.duration_ms, *shapes[-1][1:]))
        frames = KeyFrames(np.array(shapes), np.array(_fit_sources(sources, phone, context, voice)))
        for track in frames:
            track[:, 0] += start_ms
        return frames

    @lru_cache(maxsize=2**14)
    def plan_syllable(previous: str, syllable: str, following: str) -> KeyFrames:
        if syllable == PAUSE:
            return KeyFrames(np.empty((0, len(_WIDTHS["a"]) + 1)), np.empty((0, len(SOURCES) + 1)))
        text = previous + syllable + following
        start_ms, plans = 0.0, []
        for index, duration_ms in enumerate(compute_durations_ms(syllable, voice), len(previous)):
            neighbours = [_PHONE_CLASSES.get(text[index + side], PAUSE) for side in (-1, 1)]
            if text[index] in CONSONANTS:
                left, right = _find_vowel(text[:index][::-1]), _find_vowel(text[index + 1 :])
                neighbours += [left or right or "ø", right or left or "ø"]
            plans.append(plan_phone(text[index], _Context(duration_ms, *neighbours), start_ms))
            start_ms += duration_ms
        return KeyFrames(*map(np.concatenate, zip(*plans, strict=True)))

    return plan_syllable


def _find_vowel(text: str) -> str | None:
    return next((phone for phone in text if phone in VOWEL_FORMANTS), None)


def _fit_sources(sources: _Rows, phone: str, context: _Context, voice: Voice) -> _Rows:
    """Clip the times of `sources` to `phone`, and ramp to silence next to a pause."""
    end_ms = context.duration_ms
    noise_parameters = sources[0][4:]
    onset_ms, offset_ms = 0.0, end_ms
    onset: _Rows = []
    offset: _Rows = []
    if context.previous_class == PAUSE:
        onset_ms = min(voice.edge_ms, 0.4 * end_ms)
        onset = [(0, 0, 0, 0, *noise_parameters)]
    if context.next_class == PAUSE:
        decay_ms = voice.decay * end_ms if phone in VOWEL_FORMANTS else 0
        offset_ms = max(onset_ms, end_ms - max(min(voice.edge_ms, 0.55 * end_ms), decay_ms))
        voicing, aspiration, frication = (level / 2 for level in sources[-1][1:4])
        midpoint = (offset_ms + end_ms) / 2, voicing, aspiration + voice.exhale, frication
        offset = [(*midpoint, *noise_parameters), (end_ms, 0, 0, 0, *noise_parameters)]
    times_ms = np.clip(np.maximum.accumulate([row[0] for row in sources]), onset_ms, offset_ms)
    return onset + [(ms, *row[1:]) for ms, row in zip(times_ms, sources, strict=True)] + offset


def _plan_vowel(phone: str, context: _Context, voice: Voice) -> tuple[_Rows, _Rows]:
    """Return the shapes and sources of the vowel `phone`: transition, steady state, transition."""
    end_ms, widths = context.duration_ms, _WIDTHS[phone]
    onset_ms = voice.transition_ms * (1 if context.previous_class == _CONSONANT else 0.5)
    offset_ms = voice.transition_ms * (voice.lead if context.next_class == _CONSONANT else 0.5)
    if context.next_class == PAUSE:
        offset_ms = max(offset_ms, voice.decay * end_ms)
    scale = min(1, end_ms / (onset_ms + offset_ms))
    shapes = [(onset_ms * scale, *widths), (end_ms - offset_ms * scale, *widths)]
    if context.next_class == PAUSE:
        shapes.append((end_ms, *widths + voice.relax * (_WIDTHS["ø"] - widths)))
    return shapes, [(ms, 1, voice.breathiness, 0, 0, 0) for ms in (_RAMP_MS, end_ms - _RAMP_MS)]


def _plan_consonant(phone: str, context: _Context, voice: Voice) -> tuple[_Rows, _Rows]:
    """Return the shapes and sources of the consonant `phone`: closure, hold and release."""
    end_ms = context.duration_ms
    is_trill = phone == "r" and voice.rhotic == "trill"
    consonant = phones.TRILL if is_trill else CONSONANTS[phone]
    if consonant.section == phones.VELUM:  # a velar closes further forward before a front vowel
        f2_hz = VOWEL_FORMANTS[context.next_vowel][1]
        consonant = consonant._replace(section=phones.VELUM + (f2_hz - 500) // 600)
    closing_ms = {
        PAUSE: 0,
        _CONSONANT: _CLUSTER_MS,
        _VOWEL: voice.transition_ms * (1 - voice.lead),
    }[context.previous_class]
    closure_ms = min(closing_ms, 0.45 * end_ms)
    is_stop = consonant.manner == "stop"
    lag_ms = (_BURST_MS if consonant.voiced else voice.vot_ms) if is_stop else 0
    if context.next_class != _VOWEL:
        lag_ms = max(lag_ms, _CLUSTER_MS)
    if context.next_class == PAUSE and is_stop:
        lag_ms += voice.edge_ms
    release_ms = max(end_ms - lag_ms, closure_ms + 0.3 * (end_ms - closure_ms))

    def create_row(ms: float, area_cm2: float | None, progress: float) -> tuple[float, ...]:
        return ms, *_compute_widths(consonant._replace(area_cm2=area_cm2), context, voice, progress)

    area_cm2 = consonant.area_cm2
    if is_trill:
        step_count = 2 * max(1, round((release_ms - closure_ms) / _TRILL_MS))
        shapes = [
            create_row(ms, 0.03 if step % 2 else area_cm2, 0.3 + 0.5 * step / step_count)
            for step, ms in enumerate(np.linspace(closure_ms, release_ms, step_count + 1))
        ]
    else:
        shapes = [create_row(closure_ms, area_cm2, 0.3), create_row(release_ms, area_cm2, 0.8)]
    if is_stop:
        shapes.append(create_row(min(release_ms + _BURST_MS, end_ms), 0.3, 0.85))
    levels = _plan_levels(consonant, closure_ms, release_ms, end_ms, voice)
    return shapes, [(*row, consonant.noise_pole, consonant.section) for row in levels]


def _compute_widths(
    consonant: Consonant, context: _Context, voice: Voice, progress: float
) -> np.ndarray:
    """Return the shape of `consonant` at `progress` (0 to 1) from one vowel to the next."""
    blend = (1 - progress) * _WIDTHS[context.previous_vowel]
    blend += progress * _WIDTHS[context.next_vowel]
    vowel_weight = min(1, (1 - consonant.body_weight) * voice.coarticulation)
    widths = vowel_weight * blend + (1 - vowel_weight) * _WIDTHS[consonant.body_shape]
    if consonant.area_cm2 is not None:
        extent = 1.7 if phones.VELUM <= consonant.section < phones.RIDGE else 0.9  # dorsal: longer
        weights = np.exp(-(((np.arange(len(widths)) - consonant.section) / extent) ** 2))
        widths += weights * (np.sqrt(consonant.area_cm2) - widths)
    widths[-1] = 1 if consonant.manner == "nasal" else 0  # the velar port
    return widths


def _plan_levels(
    consonant: Consonant, closure_ms: float, release_ms: float, end_ms: float, voice: Voice
) -> _Rows:
    """Return rows of (ms, voicing, aspiration, frication) for `consonant`."""
    voicing = voice.voice_bar if consonant.voiced else 0
    if consonant.manner == "stop":
        burst = consonant.noise_gain * voice.burst
        aspiration = 0 if consonant.voiced else _ASPIRATION_GAIN
        return [
            (min(closure_ms + _RAMP_MS, release_ms), voicing, 0, 0),
            (release_ms, voicing, 0, 0),
            (release_ms + 1, voicing, aspiration, burst),
            (release_ms + _BURST_MS, voicing, aspiration, burst / 3),
            (end_ms, voicing, aspiration, 0),
        ]
    levels = {
        "fricative": (voicing, 0, consonant.noise_gain * voice.frication),
        "aspirate": (0, _ASPIRATION_GAIN, 0),
    }.get(consonant.manner, (0.7, voice.breathiness, 0))
    return [(min(closure_ms + 2 * _RAMP_MS, end_ms / 2), *levels), (end_ms - _RAMP_MS, *levels)]
