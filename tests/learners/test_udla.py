import numpy as np
import pytest

from tests.notebook_references import load_chapter_code
from wordcues import UDLA, InputError, synthesize
from wordcues.learners import udla


def test_fit_and_activations_match_a_hand_computed_example():
    # 0101 creates pattern 0 and 2323 pattern 1. On 0102, pattern 0 scores (1 + 1 + 0) / 4 and wins.
    model = UDLA(lags=[1], window_ms=40, step_ms=40, threshold=0.4)
    patterns = model.fit([0, 1, 0, 1, 2, 3, 2, 3, 0, 1, 0, 2]).learned
    assert patterns.winners.tolist() == [0, 1, 0]
    row = patterns.rows[0, 0, 1]  # the transition from 0 to 1, which has P = 3/4 in pattern 0
    assert patterns.counts[row].tolist() == [3, 0]
    assert patterns.totals[patterns.origins[row]].tolist() == [4, 0]
    assert model.activations([0, 1, 3, 2]).tolist() == [[0, 0], [0.5, -0.5], [0, 0], [-0.5, 0.5]]


def test_activation_equal_to_the_threshold_creates_a_new_pattern():
    model = UDLA(lags=[1], window_ms=40, step_ms=40, threshold=0.5)
    assert model.fit([0, 1, 0, 1, 0, 1, 0, 2]).n_patterns == 2


@pytest.mark.parametrize(
    ("settings", "expected_counts", "expected_winners"),
    [
        # Lags 1 and 2 in 0123: backward has 01 12 23 0_2 1_3, and forward lacks 23.
        # The second window repeats the first, so its sum is the number of transitions.
        ({"window_rule": "backward"}, 10, [0, 0]),  # 5 / 8 exceeds 0.55
        ({"window_rule": "forward"}, 8, [0, 1]),  # 4 / 8 does not
        ({"window_rule": "forward", "window_divisor": "transitions"}, 8, [0, 0]),  # 4 / 4
    ],
)
def test_window_rule_and_divisor_match_a_hand_computed_example(
    settings, expected_counts, expected_winners
):
    model = UDLA(lags=[1, 2], window_ms=40, step_ms=40, threshold=0.55, **settings)
    patterns = model.fit([0, 1, 2, 3] * 2).learned
    assert patterns.counts.sum() == expected_counts
    assert patterns.winners.tolist() == expected_winners


def test_forward_rule_credits_the_start_frame_and_skips_the_last_frames_of_a_probe():
    model = UDLA(lags=[1], window_ms=40, step_ms=40, threshold=0.4, window_rule="forward")
    model.fit([0, 1, 0, 1, 2, 3, 2, 3])
    assert model.activations([0, 1, 3, 2]).tolist() == [[0.5, -0.5], [0, 0], [-0.5, 0.5], [0, 0]]
    assert model.score([0]) == 0


@pytest.mark.parametrize("seed", range(24))
def test_fit_and_activations_match_the_reference_implementation(seed):
    rng = np.random.default_rng(seed)
    code_count = int(rng.integers(3, 9))
    lags = rng.permutation(6)[:3] + 1
    codes = rng.integers(0, code_count, 200)
    probe = rng.integers(0, code_count + 1, 25)  # includes a code that is not in `codes`
    model = UDLA(
        lags=lags,
        window_ms=100,
        step_ms=10 * (seed % 4 + 1),
        threshold=[0.16, 0.3, 0.5][seed % 3],
        reach_back=seed % 2 == 1,
        penalize_unseen=seed % 2 == 1,
        window_rule=["backward", "forward"][seed // 12],
        window_divisor=["length", "transitions"][seed // 6 % 2],
    ).fit(codes)
    chapter = load_chapter_code("udla")
    expected_patterns, expected_winners = chapter.learn_plain_patterns(codes, model)
    assert model.learned.winners.tolist() == expected_winners
    expected = chapter.compute_plain_activations(expected_patterns, probe, model)
    np.testing.assert_allclose(model.activations(probe), expected, atol=1e-12)


def test_checkpoint_equals_a_fit_on_the_same_prefix():
    codes = np.random.default_rng(0).integers(0, 12, 900)
    model = UDLA(lags=[1, 3], threshold=0.2)
    expected = model.fit(codes[:300]).activations(codes)
    checkpoint, final_patterns = udla.learn_patterns(model, codes, frame_counts=[300, 900])
    assert len(checkpoint) < len(final_patterns)
    model._learned = checkpoint
    np.testing.assert_array_equal(model.activations(codes), expected)


def test_unseen_code_gets_a_low_score():
    model = UDLA(threshold=0.9).fit([0, 1, 2] * 20 + [3, 4] * 30)
    assert model.score([9] * 20) < model.score([0, 1, 2] * 7)


def test_fit_raises_input_error_at_the_memory_limit(monkeypatch):
    monkeypatch.setattr(udla, "MAX_BYTES", 2**20)
    codes = np.random.default_rng(0).integers(0, 64, 5000)
    with pytest.raises(InputError, match="as many as fit in 1 MB"):
        UDLA(lags=[1, 2], threshold=0.9).fit(codes)


@pytest.mark.parametrize(
    ("codes", "message"),
    [([0] * 5, "window of 20 frames, got 5"), ([udla.MAX_CODE + 1] * 50, "from 0 to 4095")],
)
def test_learn_patterns_rejects_short_or_out_of_range_codes(codes, message):
    with pytest.raises(InputError, match=message):
        list(udla.learn_patterns(udla.UDLAConfig(lags=[1]), codes))


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: UDLA(0.2), "arguments must be keywords"),
        (lambda: UDLA(lags=range(1, 30)), "must exceed the longest"),
        (lambda: UDLA().fit(synthesize("pu-li-ki be-ra-ga")), "Codebook.transform"),
        (lambda: UDLA().fit("abc"), "Codebook.transform"),
        (lambda: UDLA().fit([[0, 1], [2]]), "Codebook.transform"),
        (lambda: UDLA().fit([0, 1]), "must fill UDLA's window"),
        (lambda: UDLA(lags=range(1, 19)).fit([4095] * 50), "fewer lags"),
        (lambda: UDLA().score([0, 1]), "call fit first"),
    ],
)
def test_invalid_call_raises_input_error(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call()
