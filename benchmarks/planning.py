"""Time the predictor and the benchmark in a script, at their usual size and at ten times that."""

import os
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

import wordcues
from wordcues.files.human_data import HUMAN_DATA_PATH
from wordcues.stimuli.design import ExperimentDesign
from wordcues.studies.prediction import PREDICTOR_LEARNERS


def create_design(word_count: int, token_count: int) -> ExperimentDesign:
    """Return `word_count` trisyllables of `token_count` tokens, each against four part-words."""
    words = [f"a{n}-b{n}-c{n}" for n in range(word_count)]
    foils = [f"c{n}-a{n + 1}-b{n + 1}" for n in range(3)] + ["c3-a0-b0"]
    trials = list(product(words, foils))
    return ExperimentDesign(words=dict.fromkeys(words, token_count), trials=trials)


def write_large_table(path: Path) -> None:
    """Write ten copies of the human data to `path`, each with its own studies, labs and designs."""
    table = pd.read_csv(HUMAN_DATA_PATH)
    copies = [
        table.assign(
            study=table["study"] + str(n),
            lab=table["lab"] + str(n),
            syllable_ms=table["syllable_ms"] + n,
        )
        for n in range(10)
    ]
    pd.concat(copies).to_csv(path, index=False)


def print_duration(label: str, function: Callable[[], object]) -> None:
    """Call `function` once with an empty result cache, and print its seconds after `label`."""
    with TemporaryDirectory() as directory:
        os.environ["WORDCUES_CACHE"] = directory
        start_time = perf_counter()
        function()
        print(f"{label}: {perf_counter() - start_time:.2f} s", flush=True)


def main() -> None:
    """Print every duration."""
    for size in [(4, 45), (4, 450), (40, 45)]:
        for function in (wordcues.predict_accuracy, wordcues.estimate_sample_size):
            print_duration(f"{function.__name__} {size}", partial(function, create_design(*size)))
    with TemporaryDirectory() as directory:
        write_large_table(large_path := Path(directory, "large.csv"))
        for path, name in product([HUMAN_DATA_PATH, large_path], PREDICTOR_LEARNERS):
            run_benchmark = partial(wordcues.benchmark_learners, name, human_data=path)
            print_duration(f"benchmark_learners {name} {path.name}", run_benchmark)


if __name__ == "__main__":
    main()
