"""A learner's scores depend on its parameters, the stream and the seed, and on nothing else."""

import pickle
import random
import sys
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wordcues
from wordcues.core.parallel import call_cached
from wordcues.errors import InputError
from wordcues.experiment import loop
from wordcues.experiment.listener import Listener
from wordcues.learners import registry
from wordcues.learners.udla import EXTENDED_LAGS
from wordcues.settings.gaps import GapConfig
from wordcues.stimuli import experiments

CONFIG = GapConfig(listeners=3, codebook_size=16)
SAFFRAN_DESIGN = partial(experiments.create_saffran_script, experiment=2, language="A", tokens=60)
LEARNER_CLASSES = {
    name: registry.parse_learner(name).load_class() for name in registry.BUILT_IN_LEARNERS
}
LEARNER_CLASSES |= {"srn": wordcues.SRN, "gru": wordcues.GRU}
LEARNER_SOURCE = """from collections import Counter
from itertools import pairwise

class Model:
    hears = "syllables"
    def fit(self, stream, rng):
        self.counts = Counter(pair for run in stream for pair in pairwise(run))
    def score(self, item):
        return min(self.counts[pair] for pair in pairwise(item))
"""


def draw_parameters(name, rng):
    """Return parameters for the learner `name`: drawn from `rng`, or explicitly at a default."""
    if name in ("srn", "gru"):
        return {"hidden": int(rng.integers(4, 12)), "sequences": int(rng.integers(2, 9))}
    if LEARNER_CLASSES[name].hears == "codes":
        return {"lags": sorted(rng.choice(range(1, 12), 3, replace=False).tolist())}
    if "passes" in LEARNER_CLASSES[name].model_fields:
        return {"audible_ms": 50, "passes": 2}
    return {"audible_ms": 50}


def create_learners(seed):
    rng = np.random.default_rng(seed)
    learners = {}
    for name, learner_class in LEARNER_CLASSES.items():

        class Subclass(learner_class):
            def score(self, item):
                return super().score(item) + 1

        learners[name] = learner_class(**draw_parameters(name, rng))
        learners[f"subclass of {name}"] = Subclass(**draw_parameters(name, rng))
    return learners


@pytest.mark.parametrize("seed", range(2))
def test_scores_are_independent_of_worker_count_learner_order_and_cache(
    seed, tmp_path, monkeypatch
):
    learners = create_learners(seed)
    built_in = {name: learners[name] for name in LEARNER_CLASSES}

    def run_learners(selection, workers, cache_name):
        monkeypatch.setenv("WORDCUES_CACHE", str(tmp_path / cache_name))
        tables = loop.run(
            SAFFRAN_DESIGN, CONFIG, selection, seed=seed, workers=workers, control=True
        )
        return tables.scores.sort_values(["learner", "listener"], kind="stable", ignore_index=True)

    expected = run_learners(learners, 1, "a")
    assert expected["score"].notna().all()
    assert expected["learner"].nunique() == 2 * len(LEARNER_CLASSES)
    assert (expected.groupby("learner")["score"].nunique() > 1).all()
    reversed_learners = dict(reversed(learners.items()))
    pd.testing.assert_frame_equal(
        run_learners(reversed_learners, 2, "b"), expected, check_exact=True
    )

    expected = expected[expected["learner"].isin(built_in)].reset_index(drop=True)
    pd.testing.assert_frame_equal(run_learners(built_in, 2, "a"), expected, check_exact=True)
    monkeypatch.setattr(loop, "evaluate_learner", None)  # so the next result is from the cache
    pd.testing.assert_frame_equal(run_learners(built_in, 1, "a"), expected, check_exact=True)


@pytest.mark.parametrize("label", create_learners(0))
def test_scores_are_unchanged_by_serialization_and_refit(label, tmp_path):
    from joblib.externals.loky.backend.reduction import dumps  # which pickles local classes

    model = create_learners(0)[label]
    listener = Listener(SAFFRAN_DESIGN, ear=CONFIG)
    stream, probes = listener.hear(model)
    model.fit(stream, np.random.default_rng(1))
    expected = list(map(model.score, probes))
    restored = pickle.loads(dumps(model))
    if hasattr(model, "save"):
        model.save(tmp_path / "model.npz")
        restored = wordcues.load(tmp_path / "model.npz")
        # The file restores the base class, so the expected scores come from its method.
        expected = [type(restored).score(model, probe) for probe in probes]
    assert list(map(restored.score, probes)) == expected
    with pytest.raises(InputError):
        restored.fit([], np.random.default_rng(1))
    assert list(map(restored.score, probes)) == expected
    assert list(map(restored.fit(stream, np.random.default_rng(1)).score, probes)) == expected


def test_loaded_network_keeps_single_pass_default_on_refit(tmp_path):
    runs = [["pu", "li", "ki"], ["be", "ra", "ga"]]
    model = wordcues.SRN(hidden=5).fit(runs)
    model.save(tmp_path / "model.npz")
    assert wordcues.load(tmp_path / "model.npz").fit(runs).score("pu-li") == model.score("pu-li")


def test_pickle_preserves_fields_set_and_cache_key_ignores_it(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCUES_CACHE", str(tmp_path))
    explicit_default = wordcues.PARSER(gain=0.5)
    assert pickle.loads(pickle.dumps(explicit_default)).model_fields_set == {"gain"}
    entry_counts = []
    for model in (wordcues.PARSER(), explicit_default, wordcues.PARSER(gain=1)):
        call_cached(repr, model)
        entry_counts.append(sum(path.is_file() for path in tmp_path.rglob("*")))
    assert entry_counts == [1, 1, 2]


def test_long_acoustic_tp_defaults_to_extended_lags():
    learner_class = LEARNER_CLASSES["acoustic_tp_long"]
    assert learner_class().lags == learner_class.from_config(CONFIG).lags == EXTENDED_LAGS


def test_learner_equality_includes_fitted_state():
    model, same_seed, different_seed = (
        wordcues.TRACX().fit("a b c a b c", seed) for seed in (0, 0, 1)
    )
    assert model == same_seed
    assert model != different_seed
    assert model != wordcues.TRACX()
    assert wordcues.UDLA().fit([0, 1] * 20) == wordcues.UDLA().fit([0, 1] * 20)
    assert len({wordcues.PARSER(), wordcues.PARSER(gain=0.5)}) == 1


def compute_mean_percents(learners, **options):
    preferences = loop.run(SAFFRAN_DESIGN, CONFIG, learners, **options).preferences
    return preferences.groupby("learner", sort=False)["percent"].mean().to_dict()


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("module_name", ["helper", "parts.helper"])
def test_learner_files_have_isolated_modules_and_may_share_a_class_name(
    tmp_path, monkeypatch, workers, module_name
):
    monkeypatch.chdir(tmp_path)
    source = LEARNER_SOURCE.replace(
        "return min", f"from {module_name} import SIGN\n        return SIGN * min"
    )
    for directory, sign in [("positive", 1), ("negative", -1)]:
        module_path = Path(directory, *module_name.split(".")).with_suffix(".py")
        module_path.parent.mkdir(parents=True)
        module_path.write_text(f"SIGN = {sign}")
        Path(directory, "learner.py").write_text(source)
    search_path = list(sys.path)
    means = compute_mean_percents(
        "positive/learner.py:Model,negative/learner.py:Model", workers=workers
    )
    assert means == {"positive/learner.py:Model": 100, "negative/learner.py:Model": 0}
    assert module_name not in sys.modules
    assert sys.path == search_path


@pytest.mark.parametrize(
    ("declaration", "options"),
    [
        ("class Leaky(Model):\n    counts = Counter()", ""),
        ("COUNTS = Counter()\nclass Leaky(Model):\n    counts = property(lambda _: COUNTS)", ""),
        (
            "class Leaky(Model):\n    def __init__(self, counts): self.counts = counts",
            "(counts={})",
        ),
    ],
    ids=["class attribute", "global", "option"],
)
def test_learner_file_state_does_not_leak_between_listeners(tmp_path, declaration, options):
    methods = """
    def fit(self, stream, rng):
        for pair in pairwise(stream[0]):
            self.counts[pair] = self.counts.get(pair, 0) + 1
    def score(self, item):
        return min(self.counts.get(pair, 0) for pair in pairwise(item))
"""
    path = tmp_path / "learner.py"
    path.write_text(LEARNER_SOURCE + declaration + methods)
    actual, expected = (
        loop.run(SAFFRAN_DESIGN, CONFIG, f"{path}:{name}", workers=1, control=True).scores
        for name in (f"Leaky{options}", "Model")
    )
    pd.testing.assert_frame_equal(actual.drop(columns="learner"), expected.drop(columns="learner"))


class SharedCounts:
    hears = "syllables"
    counts = Counter()

    def fit(self, stream, rng):
        self.counts.update(pairwise(stream[0]))

    def score(self, item):
        return min(self.counts[pair] for pair in pairwise(item))


@pytest.mark.parametrize("learner", [SharedCounts, SharedCounts()], ids=["class", "instance"])
def test_mutable_class_attribute_is_copied_for_each_listener(learner):
    scores = loop.run(SAFFRAN_DESIGN, CONFIG, [learner], workers=1).scores
    assert set(scores["score"][scores["type"] == "word"]) == {15}  # 60 tokens of 4 words
    assert not SharedCounts.counts


def test_learner_with_external_state_is_rejected():
    external_counts = Counter()

    class ExternalState(SharedCounts):
        counts = property(lambda _: external_counts)

    with pytest.raises(InputError, match="ExternalState gave different scores for the same stream"):
        loop.run(SAFFRAN_DESIGN, CONFIG, [ExternalState()], workers=1)


def test_global_generators_are_seeded_and_restored():
    class RandomScorer(SharedCounts):
        def score(self, item):
            return random.random() + np.random.random()  # noqa: NPY002

    state = random.getstate()
    scores, same_seed, different_seed = (
        loop.run(SAFFRAN_DESIGN, CONFIG, [RandomScorer()], seed=seed, workers=1)
        .scores["score"]
        .tolist()
        for seed in (0, 0, 1)
    )
    assert scores == same_seed
    assert scores != different_seed
    assert len(set(scores)) == len(scores)
    assert random.getstate() == state
