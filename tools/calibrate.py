"""``make calibrate``: search the unstated choices, and write the calibrated configuration.

The search sees three minutes of each stream: twelve cells of Table 1, their ties, and the number
of patterns at both reaches. Its listeners are used by no chapter.

Budget:
    Two hours of two cores, at most half of it for each stage. A stage runs CMA-ES until that is
    used, or until `has_converged`.
Stages:
    The first inserts silence. The second speaks its pauses, and runs only if no finalist of the
    first has both the reversal and few enough ties.
Choice:
    A stage's finalists are the centres of its search after each of the last four tenths. Each gets
    `FINAL_LISTENER_COUNT` new listeners, and `rank_finalist` orders those of all stages.
"""

import itertools
import json
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

import cma
import numpy as np
import pandas as pd

from wordcues.core.parallel import map_parallel
from wordcues.experiment.loop import evaluate_learner
from wordcues.features.mfcc import count_frames
from wordcues.learners import udla
from wordcues.settings.gaps import CALIBRATION_PATH, SEARCH_SPACE, GapConfig, decode_point
from wordcues.studies import gaps

SEED = 2028  # the chapters use 0
STAGE_CPU_S = 2 * 3600
FINAL_CPU_S = 400  # the part of a stage's budget that is reserved for its finalists
POPULATION_SIZE = 64
LISTENER_COUNT = 3  # for each point of a generation
FINAL_LISTENER_COUNT = 200
REVERSAL_WEIGHT = 3.0
TIE_ALLOWANCE_PERCENT = 20.0
PATTERN_WEIGHT = 50.0
PATTERN_COUNT_RANGE = (26, 33)
MAX_PATTERN_COUNT = 100  # learning with extended lags stops at a checkpoint above this count

CELLS = gaps.read_table_1().query("exposure_min == 3").set_index("id")
REVERSAL_CELLS = ["T02", "T03", "T08", "T09"]
TIE_COLUMNS = [f"ties_{cell_id}" for cell_id in CELLS.index]
PATTERN_COLUMNS = [
    f"patterns_{reach}_{stream}" for reach in ("baseline", "extended") for stream in gaps.STREAMS
]


def count_extended_patterns(config: GapConfig, codes: np.ndarray) -> int:
    """Return the number of patterns in `codes` at the extended lags, up to `MAX_PATTERN_COUNT`."""
    extended_config = udla.UDLAConfig.from_config(
        config, lags=udla.EXTENDED_LAGS, window_ms=udla.EXTENDED_WINDOW_MS
    )
    frame_counts = [count_frames(minutes) for minutes in (0.25, 0.5, 1, 2, 3)]
    for patterns in udla.learn_patterns(extended_config, codes, frame_counts):
        if len(patterns) > MAX_PATTERN_COUNT:
            return MAX_PATTERN_COUNT
    return len(patterns)


def simulate_listener(fields: dict[str, object], number: int) -> dict[str, float]:
    """Return the percentages, ties, pattern counts and ``cpu_s`` of listener `number`."""
    start_time = time.process_time()
    config = GapConfig(minutes=3).replace_fields(**fields)
    outcome = {}
    for stream in gaps.STREAMS:
        listener = gaps.create_listener(config, stream, SEED, number)
        choices = evaluate_learner(listener, udla.UDLA.from_config(config), config.quartets).choices
        for cell in CELLS[CELLS["stream"] == stream].itertuples():
            pair = {cell.first, cell.second}
            (row,) = (row for row in choices if {row["first"], row["second"]} == pair)
            percent = row["percent_untied"]
            outcome[str(cell.Index)] = percent if row["first"] == cell.first else 100 - percent
            outcome[f"ties_{cell.Index}"] = 100 * row["ties"] / config.quartets
        outcome[f"patterns_baseline_{stream}"] = choices[0]["patterns"]
        outcome[f"patterns_extended_{stream}"] = count_extended_patterns(config, listener.codes[0])
    return outcome | {"cpu_s": time.process_time() - start_time}


def compute_loss(outcomes: pd.DataFrame) -> float:
    """Return the loss of `outcomes`, a row per listener, as the sum of three mean squares.

    They are the cells' errors, less the sampling variance of their means; the ties above
    `TIE_ALLOWANCE_PERCENT`; and the log pattern counts outside `PATTERN_COUNT_RANGE`.
    """
    percents = outcomes[CELLS.index]
    squared_errors = (percents.mean() - CELLS["published"]) ** 2 - percents.sem() ** 2
    weights = np.where(CELLS.index.isin(REVERSAL_CELLS), REVERSAL_WEIGHT, 1)
    excess_ties = (outcomes[TIE_COLUMNS].mean() - TIE_ALLOWANCE_PERCENT).clip(lower=0)
    log_counts = np.log(outcomes[PATTERN_COLUMNS].to_numpy()).mean(axis=0)
    log_errors = log_counts - log_counts.clip(*np.log(PATTERN_COUNT_RANGE))
    return float(
        np.average(squared_errors, weights=weights)
        + np.mean(excess_ties**2)
        + PATTERN_WEIGHT * np.mean(log_errors**2)
    )


def summarize_outcomes(outcomes: pd.DataFrame) -> dict[str, Any]:
    """Return a row of the log for `outcomes`, a row per listener.

    ``reversal`` is whether 100 such listeners would put each of its cells reliably above 50%.
    """
    means = outcomes[CELLS.index].mean()
    margins = 2 * outcomes[CELLS.index].std() / np.sqrt(100)
    return {
        "reversal": bool(((means - margins)[REVERSAL_CELLS] > 50).all()),
        "directions": int(((means > 50) & CELLS["preference"]).sum()),
        "max_ties_percent": outcomes[TIE_COLUMNS].mean().max(),
        "error": (means - CELLS["published"]).abs().mean(),
        **outcomes[PATTERN_COLUMNS].median().to_dict(),
        **means.to_dict(),
    }


def rank_finalist(row: dict[str, Any]) -> tuple[bool, bool, int, float]:
    """Return the sort key of a finalist's `row`; the lowest is chosen.

    The limit on ties comes first, then the reversal, then the other targets, then the loss.
    """
    other_targets = [
        row["directions"] >= 10,  # of 11
        min(row[column] for column in PATTERN_COLUMNS) >= 17,
        row["error"] < 8,
    ]
    has_many_ties = row["max_ties_percent"] >= 25
    return has_many_ties, not row["reversal"], other_targets.count(False), row["loss"]


def has_converged(losses: Sequence[float]) -> bool:
    """Return whether, after 40 generations, the last ten `losses` fell by under 5% on average."""
    return len(losses) >= 40 and bool(np.mean(losses[-10:]) > 0.95 * np.mean(losses[-20:-10]))


def evaluate_settings(
    settings: Sequence[dict[str, object]], listener_count: int, listener_numbers: Iterator[int]
) -> list[pd.DataFrame]:
    """Return the outcomes of `listener_count` new listeners for each of `settings`."""
    jobs = [(fields, next(listener_numbers)) for fields in settings for _ in range(listener_count)]
    outcomes = pd.DataFrame(map_parallel(simulate_listener, jobs))
    return [group for _, group in outcomes.groupby(outcomes.index // listener_count)]


def write_log(name: str, rows: list[dict[str, Any]]) -> None:
    """Write `rows` to the file `name` in the log directory."""
    path = gaps.CALIBRATION_LOG_DIRECTORY / name
    pd.DataFrame(rows).to_csv(path, index=False, float_format="%.4g")


def run_stage(
    gap_type: str, listener_numbers: Iterator[int], generation_log: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Search with ``gaps=gap_type``, append to `generation_log`, and return the finalists' rows."""
    options = {"bounds": [0, 1], "popsize": POPULATION_SIZE, "seed": SEED, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy([0.5] * len(SEARCH_SPACE), 0.3, options)
    used_cpu_s = 0.0
    centres: list[dict[str, object]] = []
    mean_losses: list[float] = []
    while used_cpu_s < STAGE_CPU_S - FINAL_CPU_S and not has_converged(mean_losses):
        points = strategy.ask()
        settings = [decode_point(point) | {"gaps": gap_type} for point in points]
        outcomes_by_point = evaluate_settings(settings, LISTENER_COUNT, listener_numbers)
        losses = list(map(compute_loss, outcomes_by_point))
        strategy.tell(points, losses)
        centres.append(decode_point(strategy.result.xfavorite) | {"gaps": gap_type})
        mean_losses.append(float(np.mean(losses)))
        outcomes = pd.concat(outcomes_by_point)
        used_cpu_s += outcomes["cpu_s"].sum()
        progress = {"generation": len(centres), "cpu_s": round(used_cpu_s), "loss": mean_losses[-1]}
        generation_log.append(progress | summarize_outcomes(outcomes) | centres[-1])
        write_log("generations.csv", generation_log)
        print(gap_type, progress, flush=True)

    finalists = []
    for tenths in (7, 8, 9, 10):
        generation = len(centres) * tenths // 10
        fields = centres[generation - 1]
        (outcomes,) = evaluate_settings([fields], FINAL_LISTENER_COUNT, listener_numbers)
        row = {"generation": generation, "cpu_s": round(outcomes["cpu_s"].sum())}
        finalists.append(
            row | {"loss": compute_loss(outcomes)} | summarize_outcomes(outcomes) | fields
        )
    return finalists


def main() -> None:
    """Run the search, and write its log and `CALIBRATION_PATH`."""
    os.environ["WORDCUES_CACHE"] = os.devnull  # no listener of the search is used twice
    listener_numbers = itertools.count()
    generation_log: list[dict[str, Any]] = []
    finalists: list[dict[str, Any]] = []
    for gap_type in ("spliced", "spoken"):
        finalists += run_stage(gap_type, listener_numbers, generation_log)
        write_log("finalists.csv", finalists)
        best = min(finalists, key=rank_finalist)
        has_many_ties, lacks_reversal, *_ = rank_finalist(best)
        if not has_many_ties and not lacks_reversal:
            break
    fields = {name: best[name] for name in SEARCH_SPACE}
    CALIBRATION_PATH.write_text(json.dumps(fields, indent=2) + "\n")
    print(f"wrote {CALIBRATION_PATH}")


if __name__ == "__main__":
    main()
