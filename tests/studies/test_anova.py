from itertools import product

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.anova import AnovaRM

from tests.notebook_references import load_chapter_code
from wordcues.studies import anova

CONDITIONS = list(product(("short", "long"), repeat=2))  # as (stimulus, unit)
CELL_MEANS = [[5, 1, 2, 4], [6, 1, 1, 5], [4, 2, 2, 3]]  # (networks, CONDITIONS)


def create_activation_table(cell_means):
    rows = [
        (network, stimulus, unit, activation)
        for network, activations in enumerate(cell_means)
        for (stimulus, unit), activation in zip(CONDITIONS, activations, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["network", "stimulus", "unit", "activation"])
    return table.assign(point=1, short_word="cap", long_word="captain")


def test_f_tests_match_closed_form_contrasts():
    # Interaction contrasts 6, 9, 3: F = 3 * 6**2 / 9. Unit: -2, -1, -1. Stimulus: 0, -1, -1.
    result = anova.f_tests(create_activation_table(CELL_MEANS))
    assert result["effect"].tolist() == ["interaction", "unit", "stimulus"]
    assert result["F"].tolist() == pytest.approx([12, 16, 4])
    assert result["contrast"].tolist() == pytest.approx([3, -2 / 3, -1 / 3])
    assert result["higher"].tolist() == ["matching unit", "short unit", "short stimulus"]
    assert result["p"][0] == pytest.approx(1 - np.sqrt(12 / 14))  # closed form for F(1, 2)


@pytest.mark.parametrize("network_count", [2, 10, 41])
def test_f_tests_match_statsmodels(network_count):
    table = create_activation_table(np.random.default_rng(network_count).random((network_count, 4)))
    reference = AnovaRM(table, "activation", "network", ["stimulus", "unit"]).fit().anova_table
    expected = reference.loc[["stimulus:unit", "unit", "stimulus"], ["F Value", "Den DF", "Pr > F"]]
    np.testing.assert_allclose(anova.f_tests(table)[["F", "df", "p"]], expected, rtol=1e-8)


def test_item_analysis_uses_word_pairs_as_subjects():
    table = create_activation_table(CELL_MEANS)
    table = table.assign(long_word=table["network"].astype(str), network=0)
    assert anova.f_tests(table, items=True)["F"].tolist() == pytest.approx([12, 16, 4])
    assert anova.f_tests(table)["F"].isna().all()


@pytest.mark.parametrize(
    ("effect", "p_value", "contrast", "agrees"),
    [
        ("interaction", 0.015, 0.1, True),
        ("interaction", 0.001, -0.1, False),
        ("interaction", 0.3, 0.1, False),
        ("unit", 0.7, 0.1, True),
        ("unit", 0.015, -0.1, False),
        ("stimulus", 0.015, 0.1, False),
    ],
)
def test_agreement_with_thesis_requires_same_significance_and_sign(
    effect, p_value, contrast, agrees
):
    tests = pd.DataFrame([{"point": 1, "effect": effect, "p": p_value, "contrast": contrast}])
    assert load_chapter_code("priming").compare_with_thesis(tests)["agrees"].item() == agrees


def test_recurrence_over_ten_networks_equals_single_experiment():
    chapter = load_chapter_code("priming")
    table = pd.concat(
        create_activation_table(np.random.default_rng(point).random((10, 4))).assign(point=point)
        for point in (1, 2, 3, 4)
    )
    expected = chapter.compare_with_thesis(anova.f_tests(table))
    recurrence = chapter.estimate_recurrence(table, np.random.default_rng(0))
    np.testing.assert_allclose(recurrence["median_F"], expected["F"])
    assert recurrence["share"].tolist() == expected["agrees"].tolist()
