"""Export an experiment from the text of a language, as the chapter ``your_language`` does."""

import numpy as np

from wordcues.files import trial_lists
from wordcues.files.stimuli import export_stimuli
from wordcues.files.wordlists import read_language
from wordcues.settings import StreamConfig
from wordcues.settings.gaps import GapConfig
from wordcues.studies.materials import create_word_lists


def export_experiment(directory, language_text, *, pairs_text=None, participants=4, voice="tract"):
    """Write two short streams per version to `directory`, and return the participants' trials."""
    config = GapConfig(gap_ms=0, syllable_ms=100, voice=voice)
    (directory / "words.csv").write_text(language_text, encoding="utf-8")
    table = read_language(directory / "words.csv", syllable_ms=100, shortest_ms=80, voice=voice)
    pairs = None
    if pairs_text:
        (directory / "pairs.csv").write_text(pairs_text, encoding="utf-8")
        pairs = trial_lists.read_pairs(directory / "pairs.csv", table, voice)
    word_lists = create_word_lists(table, config, StreamConfig(tokens=8), pairs)
    rng = np.random.default_rng(0)
    scripts = {name: [words(config, rng), words(config, rng)] for name, words in word_lists.items()}
    streams, probes = export_stimuli(scripts, config, directory, seed=0, fade_s=0)
    pairs = {name: words.pairs for name, words in word_lists.items()}
    lists = trial_lists.create_participant_trials(pairs, streams, probes, participants, seed=0)
    trial_lists.export_trials(
        trial_lists.create_trial_list(pairs, probes, seed=0), lists, directory
    )
    return lists
