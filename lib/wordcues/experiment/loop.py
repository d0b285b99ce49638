"""Run a design, in a voice, on a list of learners."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wordcues.core.parallel import map_parallel
from wordcues.errors import InputError
from wordcues.experiment.choice import Row, simulate_choices
from wordcues.experiment.listener import Design, Listener, Recordings
from wordcues.features.mfcc import FeatureConfig, count_frames
from wordcues.learners import registry
from wordcues.learners.udla import UDLA, PatternLimitError, Patterns, UDLAConfig, learn_patterns
from wordcues.settings.gaps import GapConfig
from wordcues.synthesis.voice import Voice


class Tables(NamedTuple):
    """The rows of each ``learner`` and ``listener``: per pair of probe types, and per probe."""

    preferences: pd.DataFrame
    scores: pd.DataFrame


class Evaluation(NamedTuple):
    """A fitted learner's score for each probe, and its choices for each pair of probe types."""

    scores: list[float]
    choices: list[Row]


class RunOptions(NamedTuple):
    """The keyword arguments of `run`."""

    seed: int = 0
    workers: int | None = None
    checkpoints: Sequence[float] = ()
    control: bool = False


class _Protocol(NamedTuple):
    learners: dict[str, registry.Template]
    trials: int
    checkpoints: Sequence[float | None]
    control: bool


class _Session(NamedTuple):
    listener: Listener
    version: str  # of the design; empty if it has only one


class _SessionResult(NamedTuple):
    choice_rows: list[Row]
    score_blocks: list[dict[str, list]]  # the columns of each evaluation


def run(
    design: Design | Mapping[str, Design],
    config: GapConfig,
    learners: registry.Learners,
    *,
    seed: int = 0,
    workers: int | None = None,
    checkpoints: Sequence[float] = (),
    control: bool = False,
) -> Tables:
    """Run an experiment on ``config.listeners`` listeners.

    Args:
        design: The stimuli, as for `Listener`. Listeners rotate among the versions of a mapping.
        config: The voice, the features, and the parameters of built-in learners given by name.
        learners: Names or objects, as for `wordcues.compare`.
        seed: For all random streams.
        workers: The number of processes; None is one for each core.
        checkpoints: Test after each of these minutes, and not only at the stream's end.
        control: Also test a copy of each listener who heard the same sounds in a shuffled order,
            and put its percentage or score in the column ``control``.

    Returns:
        The tables ``preferences``, with a row per pair of probe types, and ``scores``.

    Raises:
        InputError: If a learner is invalid, or there are fewer listeners than versions.
    """
    options = RunOptions(seed, workers, checkpoints, control)
    return run_conditions([design], config, learners, options)[0]


def run_conditions(
    designs: Sequence[Design | Mapping[str, Design]],
    config: GapConfig,
    learners: registry.Learners,
    options: RunOptions,
) -> list[Tables]:
    """Return `run` of each of `designs`. A listener synthesizes their shared probes only once."""
    templates = registry.resolve_learners(learners, config)
    checkpoints = tuple(options.checkpoints) or (None,)
    protocol = _Protocol(templates, config.quartets, checkpoints, options.control)
    voice, ear = Voice.from_config(config), FeatureConfig.from_config(config)
    # A user's learner, recording or voice may depend on inputs that no cache key covers.
    is_cacheable = all(map(registry.is_built_in, templates.values()))
    sessions: list[list[_Session]] = [[] for _ in range(config.listeners)]
    for design in designs:
        versions = list(design.items()) if isinstance(design, Mapping) else [("", design)]
        if config.listeners < len(versions):
            count = len(versions)
            raise InputError(f"listeners = {config.listeners} is fewer than the {count} versions")
        for number in range(config.listeners):
            version, stimuli = versions[number % len(versions)]
            listener = Listener(stimuli, voice, ear, options.seed, number)
            sessions[number].append(_Session(listener, version))
            is_cacheable &= listener.is_cacheable
    jobs = [(listener_sessions, protocol) for listener_sessions in sessions]
    results = map_parallel(
        _run_sessions, jobs, workers=options.workers, cache=is_cacheable, description="Listeners"
    )
    return [_create_tables(condition) for condition in zip(*results, strict=True)]


def _create_tables(results: Sequence[_SessionResult]) -> Tables:
    choices = pd.DataFrame([row for result in results for row in result.choice_rows])
    blocks = [block for result in results for block in result.score_blocks]
    scores = {name: [value for block in blocks for value in block[name]] for name in blocks[0]}
    return Tables(choices, pd.DataFrame(scores))


def _run_sessions(sessions: list[_Session], protocol: _Protocol) -> list[_SessionResult]:
    # Each listener is copied, so that its frames are freed after its session.
    if sessions[0].listener.number == 0:
        for name, template in protocol.learners.items():
            _check_independence(replace(sessions[0].listener), template, name)
    return [_run_session(replace(listener), version, protocol) for listener, version in sessions]


def _check_independence(listener: Listener, template: registry.Template, name: str) -> None:
    """Raise `InputError` if fitting one copy of a user's object changes another copy's scores."""
    if registry.is_built_in(template) or isinstance(template, registry.LearnerSpec):
        return
    hears_syllables = registry.describe_learner(template)["hears"] == "syllables"
    other_listener = listener.as_control() if hears_syllables else replace(listener, number=1)
    before = evaluate_learner(listener, template, trials=1)
    with suppress(Exception):  # only its side effects matter, and no result uses this fit
        evaluate_learner(other_listener, template, trials=1)
    after = evaluate_learner(listener, template, trials=1)
    if not np.allclose(before.scores, after.scores, rtol=1e-5, atol=0, equal_nan=True):
        raise InputError(
            f"{name} gave different scores for the same stream and rng. Keep what it learns on "
            "self, not in its class or in a global variable, and draw random numbers from rng"
        )


def _run_session(listener: Listener, version: str, protocol: _Protocol) -> _SessionResult:
    control_listener = listener.as_control() if protocol.control else None
    choice_rows, score_blocks = [], []
    pattern_cache: dict[UDLAConfig, Patterns] = {}
    for name, template in protocol.learners.items():
        all_patterns = _learn_udla_patterns(listener, template, protocol.checkpoints, pattern_cache)
        for minutes, patterns in zip(protocol.checkpoints, all_patterns, strict=True):
            scores, choices = evaluate_learner(
                listener, template, protocol.trials, minutes, patterns
            )
            labels: Row = {"learner": name, "listener": listener.number}
            if version:
                labels["version"] = version
            if minutes:
                labels["exposure_min"] = minutes
            block: dict[str, list] = {
                column: [label] * len(scores) for column, label in labels.items()
            }
            block |= listener.probes | {"score": scores}
            if control_listener:
                try:
                    control = evaluate_learner(control_listener, template, protocol.trials, minutes)
                except PatternLimitError:  # `materials.summarize_predictions` reports this cause
                    control = Evaluation(
                        [np.nan] * len(scores), [{"percent": np.nan}] * len(choices)
                    )
                except Exception as error:
                    error.add_note(
                        f"Raised in the control of {name}, which hears a shuffled stream."
                    )
                    raise
                block["control"] = control.scores
                for row, control_row in zip(choices, control.choices, strict=True):
                    row["control"] = control_row["percent"]
            choice_rows += [labels | row for row in choices]
            score_blocks.append(block)
    return _SessionResult(choice_rows, score_blocks)


def evaluate_learner(
    listener: Listener,
    template: registry.Template,
    trials: int,
    minutes: float | None = None,
    patterns: Patterns | None = None,
) -> Evaluation:
    """Fit a new learner to `minutes` of the stream, or give it `patterns`, and test it."""
    global_seed = int(listener.rng("globals").integers(2**32))
    modules: dict[str, ModuleType] = {}
    with registry.isolate_learner(template, modules, global_seed):
        model = registry.create_instance(template)
    stream, probes = listener.hear(model, minutes)
    with registry.isolate_learner(template, modules, global_seed):
        if patterns is None:
            model.fit(stream, listener.rng("learner"))
        else:
            model._learned = deepcopy(patterns)
        scores = _score_probes(model, probes)
        size = {"patterns": model.n_patterns} if hasattr(model, "n_patterns") else {}
    groups = None
    if not isinstance(listener.design, Recordings) and listener.script.match_lengths:
        groups = np.array(list(map(len, listener.script.items()[1])))
    rng = listener.rng("quartets")  # the same trials, whatever the scores
    choices = simulate_choices(
        scores, listener.probes["type"], trials=trials, groups=groups, rng=rng
    )
    return Evaluation(scores, [row | size for row in choices])


def _learn_udla_patterns(
    listener: Listener, template: Any, checkpoints: Sequence[float | None], cache: dict
) -> Iterator[Patterns | None]:
    """Yield UDLA's patterns at each checkpoint from one pass, or None if ``fit`` must be called.

    `cache` holds the last patterns, for the variants of UDLA that differ only in their scoring.
    """
    has_udla_fit = getattr(type(template), "fit", None) is UDLA.fit  # a subclass may override it
    ascending_minutes = sorted(minutes for minutes in checkpoints if minutes)
    if has_udla_fit and not ascending_minutes:
        config = UDLAConfig.from_config(template)
        if config not in cache:
            cache.clear()
            (cache[config],) = learn_patterns(config, listener.codes[0])
        yield from [cache[config]] * len(checkpoints)
    elif has_udla_fit and list(checkpoints) == ascending_minutes:
        frame_counts = list(map(count_frames, ascending_minutes))
        yield from learn_patterns(template, listener.codes[0][: frame_counts[-1]], frame_counts)
    else:
        yield from [None] * len(checkpoints)


def _score_probes(model: Any, probes: list) -> list[float]:
    """Return one number for each of `probes`, from ``score_all`` if `model` has that."""
    method = "score_all" if hasattr(model, "score_all") else "score"
    result = model.score_all(probes) if method == "score_all" else map(model.score, probes)
    scores = list(result) if isinstance(result, Iterable) else []
    name = f"{type(model).__name__}.{method}"
    if len(scores) != len(probes):
        raise InputError(f"{name} must return {len(probes)} scores, got {result!r:.60}")
    for index, score in enumerate(scores):
        try:
            scores[index] = float(score)
        except (TypeError, ValueError):
            raise InputError(f"{name} must return one number per item, got {score!r:.60}") from None
    return scores
