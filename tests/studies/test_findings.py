from collections import Counter

import numpy as np
import pandas as pd
import pytest

import wordcues
from wordcues.learners import registry
from wordcues.stimuli import experiments
from wordcues.studies import findings
from wordcues.synthesis.voice import Voice

NOISE = np.linspace(-10, 10, 100)


class ConstantLearner:
    hears = "syllables"

    def fit(self, stream, rng):
        pass

    def score(self, item):
        return 0


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (20 + NOISE, "prefers"),
        (-20 + NOISE, "opposite"),
        (4 + NOISE, "small prefers"),
        (NOISE, "none"),
        (0 * NOISE, "none"),
        (15 * NOISE, "unclear"),
    ],
)
def test_classify_effect_by_mean_and_spread(points, expected):
    assert findings.classify_effect(points) == expected


def get_human_percent(finding):
    """Return the published percentage of `finding`, or 75 if only its direction is known."""
    if finding.expected == "none":
        return 50
    return 75 if np.isnan(finding.people) else finding.people


def test_human_percentages_agree_and_inverted_percentages_disagree():
    human_data = findings.read_findings()
    comparisons = findings.number_designs(human_data).drop_duplicates(["design", "first"])
    rows = []
    for finding in comparisons.itertuples():
        human_percent = get_human_percent(finding)
        for learner, percent in [("matching", human_percent), ("inverted", 100 - human_percent)]:
            rows += [
                (
                    learner,
                    listener,
                    finding.design,
                    finding.first,
                    finding.second,
                    percent + noise,
                    0,
                )
                for listener, noise in enumerate(NOISE)
            ]
    columns = ["learner", "listener", "design", "first", "second", "percent", "ties"]
    preferences = pd.DataFrame(rows, columns=columns)
    table = findings.compare_with_human_data(preferences, human_data, trials=600)
    matching = table[table["learner"] == "matching"]
    inverted = table[table["learner"] == "inverted"]
    assert set(matching["agrees"]) == {"yes", "small"}
    assert set(inverted[inverted["expected"] == "prefers"]["agrees"]) == {"no"}
    # Frank's three series share one design, which here has the first series' percentage.
    first_trend = matching.iloc[-3]
    assert first_trend["ours"] == pytest.approx(first_trend["people"])


def test_constant_learner_is_at_chance_in_every_finding():
    table = wordcues.compare(ConstantLearner(), listeners=3, workers=1)
    assert len(table) == len(findings.read_findings()) + 3  # one more row for each trend
    outcomes = table.dropna(subset="tied")[["ours", "tied", "outcome"]]
    assert set(outcomes.itertuples(index=False)) == {(50, 100, "none")}


@pytest.mark.parametrize("language", "AB")
def test_aslin_foils_and_test_words_are_equally_frequent(language):
    script = experiments.create_aslin_script(Voice(), np.random.default_rng(0), language=language)
    (syllables,) = script.runs()
    trigram_counts = Counter(zip(syllables, syllables[1:], syllables[2:], strict=False))
    _, probes = script.items()
    assert [trigram_counts[probe] for probe in probes] == [45] * 4


@pytest.mark.parametrize("language", "AB")
def test_endress_probes_have_transition_probabilities_one_and_one_third(language):
    rng = np.random.default_rng(0)
    script = experiments.create_endress_script(Voice(), rng, language=language, gap_ms=0)
    model = registry.resolve_learners("syllable_tp")["syllable_tp"].fit(script.runs())
    _, probes = script.items()
    scores = [model.score(probe) for probe in probes]
    assert scores == pytest.approx([1] * 3 + [1 / 3] * 3, abs=0.02)


def test_endress_means_exclude_nobody():
    table = findings.read_findings("endress").set_index("id")
    assert table.loc["endress_words", ["people", "n"]].tolist() == [55.1, 103]
    assert table.loc["endress_gapped_words", ["people", "n"]].tolist() == [88.4, 97]


def test_every_named_human_condition_exists():
    table = findings.read_findings()
    assert table["people"].notna().equals(table["human_condition"].notna())
