"""Train a GRU on MFCCs alone, so that duration is real time (see ``duration_from_sound``).

Every syllable is synthesized and analyzed alone. A word is its syllables' frames in a row, so only
its length can distinguish the *cap* of *captain* from the word *cap*.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from wordcues.core.rng import create_rng
from wordcues.features.mfcc import FeatureConfig, compute_mfccs
from wordcues.learners import gru, srn
from wordcues.settings.scaling import SpokenTraining
from wordcues.stimuli.lexicon import DAVIS_WORD_COUNT, create_davis_lexicon
from wordcues.stimuli.sequences import AMBIGUOUS_CODE, BLOCK_SEQUENCES, SequenceSource
from wordcues.studies.scaling import fit_task
from wordcues.synthesis.speaker import generate_speech
from wordcues.synthesis.voice import Voice

AMBIGUOUS_MS, FRAME_MS = 200, 20
#: The syllable lengths of training. None is a multiple of 5 ms, as all lengths in tests are.
TRAINING_MS = np.arange(83, 470, 5)
_PREDICTED_OFFSETS = (2, 4, 6, 8)  # in frames
_TOKEN_COUNT = 2  # of each syllable at each length
_FEATURES = FeatureConfig(padding_ms=10)


class FrameBank(NamedTuple):
    """Every frame that training draws from."""

    frames: np.ndarray  # (symbols, 13) MFCCs; row 0 is the silence that opens a sequence
    edges: np.ndarray  # the first row of each token, by length, token and syllable; then the end

    def standardize_frames(self, frames: np.ndarray) -> np.ndarray:
        """Return `frames` in standard deviations from the bank's mean."""
        return (frames - self.frames.mean(axis=0)) / self.frames.std(axis=0)


@cache
def split_words(vocabulary: int) -> dict[str, list[str]]:
    """Return the syllables of each word of Davis's `vocabulary`, in the synthesizer's phones."""
    words = {}
    for word, phones in create_davis_lexicon(vocabulary).words.items():
        text = "".join(phones).translate(str.maketrans("ɪɒ", "io"))
        words[word] = [text[start : start + 3] for start in range(0, len(text), 3)]
    return words


def _list_syllables(vocabulary: int) -> list[str]:
    return sorted({syllable for word in split_words(vocabulary).values() for syllable in word})


def generate_tokens(
    syllables: Sequence[str], length_ms: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the sound of each of `syllables` spoken alone, and its MFCCs every `FRAME_MS`."""
    utterances = [[(syllable,)] for syllable in syllables]
    for sound in generate_speech(utterances, Voice(syllable_ms=length_ms), rng=rng):
        yield sound, compute_mfccs([sound], _FEATURES, rng)[::2]


@lru_cache(maxsize=1)
def create_frame_bank(vocabulary: int, seed: int) -> FrameBank:
    """Return two tokens of every syllable of `vocabulary` at every length of `TRAINING_MS`."""
    rng, syllables = create_rng(seed, "training tokens"), _list_syllables(vocabulary) * _TOKEN_COUNT
    tokens = []
    for length_ms in TRAINING_MS.tolist():
        tokens += [frames for _, frames in generate_tokens(syllables, length_ms, rng)]
    silence = tokens[0].min(axis=0, keepdims=True) * np.eye(13, dtype=np.float32)[-1]
    return FrameBank(np.concatenate([silence, *tokens]), np.cumsum([1, *map(len, tokens)]))


def compute_length_ms(config: SpokenTraining, code: np.ndarray | float) -> np.ndarray:
    """Return a syllable's median length under a duration `code` of Table 6.1."""
    return AMBIGUOUS_MS * np.power(1 + config.cue, np.subtract(code, AMBIGUOUS_CODE, dtype=float))


def generate_blocks(source: SequenceSource, seed: int, index: int) -> Iterator[srn.Steps]:
    """Yield the sequences that train network `index`, with rows of the frame bank as symbols."""
    config, rng = source.config, create_rng(seed, "sequences", index)
    edges, names = (
        create_frame_bank(config.vocabulary, seed).edges,
        _list_syllables(config.vocabulary),
    )
    spellings = np.full((DAVIS_WORD_COUNT + 1, 2), -1)  # the last row is for the padding unit, -1
    for unit, word in enumerate(split_words(config.vocabulary).values()):
        spellings[unit, : len(word)] = list(map(names.index, word))
    for start in range(0, config.sequences, BLOCK_SEQUENCES):
        units, codes = source.draw_sequences(min(BLOCK_SEQUENCES, config.sequences - start), rng)
        syllables = spellings[units].reshape(len(units), -1)
        lengths_ms = compute_length_ms(config, codes.repeat(2, axis=1))
        lengths_ms *= rng.lognormal(0, config.spread, syllables.shape)
        length_indices = np.rint((lengths_ms - TRAINING_MS[0]) / 5).clip(0, len(TRAINING_MS) - 1)
        variants = length_indices.astype(int) * _TOKEN_COUNT + rng.integers(
            _TOKEN_COUNT, size=syllables.shape
        )
        tokens = variants * len(names) + syllables
        # Each sequence opens with one frame of silence, which is row 0 of the bank.
        first_rows = np.insert(edges[tokens], 0, 0, axis=1).ravel()
        counts = np.insert(np.where(syllables >= 0, np.diff(edges)[tokens], 0), 0, 1, axis=1)
        offsets = np.repeat(first_rows - counts.cumsum() + counts.ravel(), counts.ravel())
        targets = np.ascontiguousarray(units).repeat(counts.sum(axis=1), axis=0)
        yield srn.Steps((np.arange(counts.sum()) + offsets).astype(np.int32), targets)


def train_spoken_gru(source: SequenceSource, seed: int, index: int) -> dict[int, gru.Network]:
    """Train network `index`, for `train_ensembles`. Its task keeps only the silent frame."""
    config = source.config
    bank = create_frame_bank(config.vocabulary, seed)
    inputs = bank.standardize_frames(bank.frames)
    weights = np.full_like(inputs, config.foresight)
    offsets = _PREDICTED_OFFSETS if config.foresight else ()
    task = srn.Task(inputs, weights, DAVIS_WORD_COUNT, offsets, linear_copies=True)
    blocks = generate_blocks(source, seed, index)
    network = fit_task(task, blocks, config, create_rng(seed, "weights", index))[config.sequences]
    silent_task = replace(task, inputs=inputs[:1], error_weights=weights[:1])
    return {config.sequences: replace(network, task=silent_task)}
