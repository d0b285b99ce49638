"""Test the voice's intelligibility: Whisper classifies each spoken word as one of the nine words.

Run with ``make recognise``. It downloads openai/whisper-small, needs espeak-ng, and rewrites the
table that the chapter ``synthesizer`` shows.
"""

import io
import subprocess
from collections.abc import Callable
from functools import partial

import librosa
import numpy as np
import pandas as pd
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from wordcues.core.rng import create_rng
from wordcues.core.storage import DATA_DIRECTORY
from wordcues.settings.gaps import CONFIGURATIONS
from wordcues.stimuli.experiments import PENA_LANGUAGE
from wordcues.synthesis.phones import SAMPLE_RATE, Item
from wordcues.synthesis.speaker import synthesize_utterance

MODEL_NAME = "openai/whisper-small"
WORDS = PENA_LANGUAGE.list_words()


def synthesize_with_espeak(word: Item) -> np.ndarray:
    """Return the samples of `word` in espeak-ng's Finnish voice."""
    wav = subprocess.check_output(["espeak-ng", "-v", "fi", "--stdout", "".join(word)])
    sound, _ = librosa.load(io.BytesIO(wav), sr=SAMPLE_RATE)
    return sound


def create_recogniser() -> Callable[[np.ndarray], str]:
    """Return a function from a sound to the one of `WORDS` that is its likeliest transcript."""
    processor = WhisperProcessor.from_pretrained(MODEL_NAME, language="fi", task="transcribe")
    model = WhisperForConditionalGeneration.from_pretrained(MODEL_NAME).eval()
    spellings = ["".join(word) for word in WORDS]
    processor.tokenizer.set_prefix_tokens(language="fi", task="transcribe")
    prefix_length = len(processor.tokenizer.prefix_tokens)
    transcripts = [f" {spelling.capitalize()}." for spelling in spellings]
    tokens = processor.tokenizer(transcripts, padding=True, return_tensors="pt")
    decoder_inputs = tokens.input_ids[:, :-1]
    targets = tokens.input_ids[:, 1:]
    target_mask = tokens.attention_mask[:, 1:]

    @torch.no_grad()
    def recognise_word(sound: np.ndarray) -> str:
        padded = np.pad(0.5 * sound / np.abs(sound).max(), SAMPLE_RATE // 4)
        features = processor(padded, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        encoding = model.model.encoder(features).last_hidden_state.expand(len(spellings), -1, -1)
        logits = model(encoder_outputs=(encoding,), decoder_input_ids=decoder_inputs).logits
        log_probabilities = logits.log_softmax(-1).gather(2, targets[..., None])[..., 0]
        log_likelihoods = (log_probabilities * target_mask)[:, prefix_length - 1 :].sum(1)
        return spellings[int(log_likelihoods.argmax())]

    return recognise_word


def main() -> None:
    """Classify `WORDS` in each voice, write ``recognition.csv``, and print the correct counts."""
    rng = create_rng(0, "recognise")
    recognise_word = create_recogniser()
    synthesizers: dict[str, Callable[[Item], np.ndarray]] = {
        name: partial(synthesize_utterance, voice=config, rng=rng)
        for name, config in CONFIGURATIONS.items()
    }
    synthesizers["espeak-ng"] = synthesize_with_espeak
    rows = [
        (voice, "".join(word), recognise_word(synthesize_word(word)))
        for voice, synthesize_word in synthesizers.items()
        for word in WORDS
    ]
    table = pd.DataFrame(rows, columns=["voice", "said", "heard"])
    table.to_csv(DATA_DIRECTORY / "recognition.csv", index=False)
    is_correct = table["said"] == table["heard"]
    print(is_correct.groupby(table["voice"]).sum().to_string())


if __name__ == "__main__":
    main()
