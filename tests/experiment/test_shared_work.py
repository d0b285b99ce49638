"""Work that listeners, learners and checkpoints share is done once, and changes no result."""

import numpy as np
import pandas as pd
import pytest

from wordcues.experiment import listener, loop
from wordcues.learners import udla
from wordcues.settings.gaps import CONFIGURATIONS, GapConfig
from wordcues.studies import gaps

CONFIG = GapConfig(listeners=1, minutes=0.3)
EXTENDED_FIELDS = {"lags": udla.EXTENDED_LAGS, "window_ms": udla.EXTENDED_WINDOW_MS}


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDCUES_CACHE", str(tmp_path))
    listener._analyze_items.cache_clear()
    monkeypatch.setattr(loop, "_check_independence", lambda *_: None)  # it would add fit calls


def record_calls(monkeypatch, name, *modules):
    """Return a list that receives the keyword arguments of each call of `name` in `modules`."""
    calls = []
    function = getattr(modules[0], name)

    def record_call(*args, **kwargs):
        calls.append(kwargs)
        return function(*args, **kwargs)

    for module in modules:
        monkeypatch.setattr(module, name, record_call)
    return calls


class RefittedUDLA(udla.UDLA):
    """Overrides `fit`, so that the loop cannot share its patterns."""

    def fit(self, codes, rng=None):
        return super().fit(codes, rng)


class MutatingUDLA(udla.UDLA):
    def score(self, codes):
        self.learned.counts[:] = 0
        return 0


def test_listener_is_synthesized_once_for_all_runs_and_learners(monkeypatch):
    calls = record_calls(monkeypatch, "generate_speech", listener)

    def count_syntheses():
        stream_count = sum("gap_ms" in kwargs for kwargs in calls)  # probes have no gap_ms
        return {"streams": stream_count, "probe_sets": len(calls) - stream_count}

    gaps.run(CONFIG, "udla", workers=1)
    gaps.run(CONFIG.replace_fields(threshold=0.1), ["acoustic_tp", RefittedUDLA], workers=1)
    _, probe_codes = gaps.create_listener(CONFIG.replace_fields(listeners=7), "gapped", 0).codes
    assert len(probe_codes) == 69
    assert count_syntheses() == {"streams": 2, "probe_sets": 1}
    gaps.run(CONFIG.replace_fields(padding_ms=30), "udla", workers=1)
    assert count_syntheses() == {"streams": 2, "probe_sets": 2}


@pytest.mark.parametrize(
    "changes",
    [
        {"pitch_hz": 130},
        {"gap_ms": 30},
        {"minutes": 0.4},
        {"seams": True},
        {"noise_floor": 1e-3},
        {"padding_ms": 40},
        {"frames": "locked"},
        {"codebook_size": 300},
        {"codebook_frames": 600},
        {"part_words": "XCA"},
    ],
    ids=str,
)
def test_cached_codes_equal_uncached_codes_after_config_change(changes, monkeypatch):
    def get_codes(config):
        stream, probes = gaps.create_listener(config, "gapped", 0).codes
        return np.concatenate([stream, *probes])

    changed_config = CONFIG.replace_fields(**changes)
    baseline_codes = get_codes(CONFIG)
    cached_codes = get_codes(changed_config)
    monkeypatch.setattr(listener.Listener, "is_cacheable", False)
    np.testing.assert_array_equal(cached_codes, get_codes(changed_config), strict=True)
    assert not np.array_equal(cached_codes, baseline_codes)


@pytest.mark.parametrize("name", CONFIGURATIONS)
@pytest.mark.parametrize(
    "changes", [{}, EXTENDED_FIELDS, {"reach_back": True, "penalize_unseen": True}]
)
def test_single_pass_equals_refit_at_each_checkpoint(name, changes, monkeypatch):
    config = CONFIGURATIONS[name].replace_fields(listeners=1, minutes=0.5, **changes)
    calls = record_calls(monkeypatch, "learn_patterns", udla, loop)

    def run_learner(learner_class):
        learners = {"udla": learner_class.from_config(config)}
        return gaps.run(config, learners, checkpoints=[0.02, 0.2, 0.5], workers=1)

    single_pass_tables = run_learner(udla.UDLA)
    refit_tables = run_learner(RefittedUDLA)
    assert len(calls) == 2 * (1 + 3)  # for each stream, one pass and three refits
    for actual, expected in zip(single_pass_tables, refit_tables, strict=True):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_scoring_rules_get_independent_copies_of_one_fit(monkeypatch):
    calls = record_calls(monkeypatch, "learn_patterns", udla, loop)
    scores = gaps.run(CONFIG, [MutatingUDLA(), "udla", "udla(threshold=0.1)"], workers=1).scores
    assert len(calls) == 2 * 2  # streams * thresholds
    expected = gaps.run(CONFIG, [RefittedUDLA], workers=1).scores["score"]
    np.testing.assert_array_equal(scores.query("learner == 'udla'")["score"], expected)
