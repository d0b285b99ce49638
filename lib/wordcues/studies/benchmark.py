"""Score learners on the results of people in studies that their fit has not seen."""

import copy
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from inspect import signature
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wordcues.core.parallel import map_parallel, track_progress
from wordcues.errors import InputError
from wordcues.experiment import loop
from wordcues.files.human_data import HUMAN_DATA_PATH, read_human_data
from wordcues.learners import registry
from wordcues.settings import RunConfig
from wordcues.settings.gaps import GapConfig
from wordcues.stimuli.design import ExperimentDesign
from wordcues.stimuli.language import Script
from wordcues.studies import validation
from wordcues.studies.prediction import LISTENER_COUNT, apply_response_rule, score_items
from wordcues.studies.validation import Candidates
from wordcues.synthesis.phones import PHONES, VOWEL_FORMANTS
from wordcues.synthesis.voice import TRACT, Voice

MIN_LABS = 3  # one is held out, and the fit holds out another
MAX_GRID_POINTS = 500
SOUND_LISTENER_SHARE = 0.25  # a learner of sound needs each stream to be synthesized
_SLOPES = np.logspace(-1.5, 2, 15)  # per median difference between a target's score and its foil's
_LAPSE_RATES = np.arange(10) / 10
_SPOKEN_SYLLABLES = [c + v for c in PHONES if c not in VOWEL_FORMANTS for v in VOWEL_FORMANTS]


@dataclass(frozen=True)
class _StreamFactory:
    """Draws a listener's script. If `is_spoken`, random syllables replace those of `design`."""

    design: ExperimentDesign
    is_spoken: bool

    def __call__(self, voice: Voice, rng: np.random.Generator) -> Script:
        script = self.design.create_script(rng)
        if not self.is_spoken:
            return script
        names = sorted(set("-".join([*self.design.words, *self.design.items]).split("-")))
        if len(names) > len(_SPOKEN_SYLLABLES):
            limit = len(_SPOKEN_SYLLABLES)
            raise InputError(f"a learner of sound takes {limit} syllables, got {len(names)}")
        spellings = dict(zip(names, rng.permutation(_SPOKEN_SYLLABLES).tolist(), strict=False))
        return script.respelled(spellings.__getitem__)


def benchmark_learners(
    learners: registry.Learners,
    *,
    human_data: str | Path | None = None,
    listeners: int = LISTENER_COUNT,
    seed: int = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """Fit each learner to all studies but one, and score its predictions for the one left out.

    A choice is logistic in the difference of two scores, with a lapse rate. Those two parameters
    are fitted, and so are any in the learner's ``parameter_grid``.

    Args:
        learners: Names or objects, as for `wordcues.compare`.
        human_data: A table of designs and outcomes, in place of ours.
        listeners: The simulated listeners per condition. A learner of sound gets a quarter.
        seed: For all random streams.
        workers: The number of processes; None is one for each core.

    Returns:
        A row per learner, and the row ``baseline`` for the mean of the other studies. ``rmse`` is
        the held-out error in percentage points, ``low`` and ``high`` its 95% interval over studies,
        and ``r`` the correlation over conditions. ``gain`` is the baseline's error less the
        learner's. The columns that start with ``lab_`` hold out a whole lab.

    Raises:
        InputError: If a learner or the table is invalid, or the table has fewer than three labs.
    """
    run = RunConfig(seed=seed, workers=workers)
    conditions = read_conditions(human_data)
    config = GapConfig(listeners=listeners)
    candidates = simulate_candidates(learners, conditions, config, run)
    return validation.score_predictions(validation.cross_validate(candidates, conditions))


def read_conditions(path: str | Path | None = None) -> pd.DataFrame:
    """Return the rows of the human data at `path` that are not ``excluded``."""
    if not isinstance(path, str | Path | None):
        raise InputError(f"human_data must be the path of a table, got a {type(path).__name__}")
    conditions = read_human_data(path).query("excluded == ''").reset_index(drop=True)
    if (lab_count := conditions["lab"].nunique()) < MIN_LABS:
        raise InputError(
            f"{path}: cross-validation needs studies from at least {MIN_LABS} labs, got "
            f"{lab_count}. Append your rows to a copy of {HUMAN_DATA_PATH}"
        )
    return conditions


def simulate_candidates(
    learners: registry.Learners, conditions: pd.DataFrame, config: GapConfig, run: RunConfig
) -> dict[str, Candidates]:
    """Return each learner's percent correct in `conditions`, at every point of its grids."""
    candidates = {}
    for label, template in registry.resolve_learners(learners, config).items():
        if label == validation.BASELINE:
            raise InputError(f"the label {label!r} is reserved; give a dict of labels and learners")
        points, variants = zip(*_expand_grid(template, label), strict=True)
        names = [f"{label} {point}" if point else label for point in points]
        variants_by_name = dict(zip(names, variants, strict=True))
        differences = _simulate_differences(variants_by_name, conditions["design"], config, run)
        rows, percents = [], []
        for index, point in enumerate(points):
            sizes = np.abs(np.concatenate([array[index] for array in differences], axis=None))
            sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
            slopes = _SLOPES / (np.median(sizes) if len(sizes) else 1)
            rows += [(label, point, *rule) for rule in product(slopes, _LAPSE_RATES)]
            grids = [
                apply_response_rule(d[index], slopes[:, None], _LAPSE_RATES) for d in differences
            ]
            percents.append(np.reshape(grids, (len(differences), -1)).T)
        members = pd.DataFrame(rows, columns=["learner", "parameters", "slope", "lapse_rate"])
        candidates[label] = Candidates(members.assign(prior=1 / len(rows)), np.vstack(percents))
    return candidates


def _expand_grid(template: Any, label: str) -> Iterator[tuple[dict[str, Any], registry.Template]]:
    """Yield each point of the ``parameter_grid`` of `template`, and the learner at that point."""
    with registry.isolate_learner(template, {}):
        model = registry.create_instance(template)
    grid = getattr(model, "parameter_grid", {})
    is_valid = isinstance(grid, Mapping) and all(
        isinstance(values, list | tuple | range | np.ndarray)
        and len(values)
        and hasattr(model, name)
        for name, values in grid.items()
    )
    if not is_valid:
        raise InputError(
            f"{label}.parameter_grid must map the learner's attributes to lists, got {grid!r:.80}"
        )
    # A value that the user has set is not fitted.
    fixed_names = set(template.options if isinstance(template, registry.LearnerSpec) else ())
    for name, field in getattr(type(model), "model_fields", {}).items():
        if getattr(model, name) != field.default:
            fixed_names.add(name)
    grid = {name: values for name, values in grid.items() if name not in fixed_names}
    if (size := np.prod(list(map(len, grid.values())))) > MAX_GRID_POINTS:
        raise InputError(
            f"{label}.parameter_grid has {size:,} points; the limit is {MAX_GRID_POINTS}"
        )
    for values in product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        if isinstance(template, registry.LearnerSpec):
            yield point, template._replace(options=template.options | point)
        else:
            yield point, _copy_with_parameters(template, point) if point else template


def _copy_with_parameters(template: Any, values: dict[str, Any]) -> Any:
    variant = template() if isinstance(template, type) else copy.deepcopy(template)
    if hasattr(variant, "set_params"):
        variant.set_params(**values)
        return variant
    vars(variant).update(values)
    names = signature(type(variant)).parameters
    if names and all(hasattr(variant, name) for name in names):  # it may derive other attributes
        type(variant).__init__(variant, **{name: getattr(variant, name) for name in names})
    return variant


def _simulate_differences(
    variants: dict[str, registry.Template], designs: pd.Series, config: GapConfig, run: RunConfig
) -> list[np.ndarray]:
    """Return target minus foil for each of `designs`, with shape (variants, listeners, trials)."""
    distinct_designs = {repr(design): design for design in designs}
    template = next(iter(variants.values()))
    is_spoken = registry.describe_learner(template)["hears"] != "syllables"
    count = math.ceil(config.listeners * (SOUND_LISTENER_SHARE if is_spoken else 1))
    if registry.is_built_in(template) and not is_spoken:
        learners = list(variants.values())
        jobs = [(learners, design, run.seed, count) for design in distinct_designs.values()]
        scores = map_parallel(
            _score_copies, jobs, workers=run.workers, cache=True, description="Conditions"
        )
    else:
        scores = []
        for design in track_progress(
            distinct_designs.values(), len(distinct_designs), "Conditions"
        ):
            fields = {"syllable_ms": round(design.syllable_ms)} if is_spoken else {}
            variant = config.replace_fields(voice=TRACT, listeners=count, quartets=1, **fields)
            factory = _StreamFactory(design, is_spoken)
            table = loop.run(factory, variant, variants, seed=run.seed, workers=run.workers).scores
            scores.append(table["score"].to_numpy().reshape(count, len(variants), -1))
    scores_by_key = dict(zip(distinct_designs, scores, strict=True))
    return [
        design.subtract_scores(scores_by_key[repr(design)].swapaxes(0, 1)) for design in designs
    ]


def _score_copies(learners: list, design: ExperimentDesign, seed: int, count: int) -> np.ndarray:
    return score_items(copy.deepcopy(learners), design, seed, count)
