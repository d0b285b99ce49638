import re
import shutil
import subprocess
from itertools import product

import numpy as np
import pandas as pd
import parselmouth
import pytest
import soundfile

from tools.voices import (
    compute_tables,
    measure_quiet_time,
    run_controls,
    run_exposures,
    synthesize_recordings,
)
from wordcues import InputError, synthesize
from wordcues.studies import voices
from wordcues.synthesis import mbrola
from wordcues.synthesis.speaker import parse_words

VOICE_NAMES = [*voices.REAL_VOICES, "fr4"]
HAS_VOICES = all((mbrola.VOICE_DIRECTORY / name).exists() for name in VOICE_NAMES)
requires_mbrola = pytest.mark.skipif(
    not shutil.which("mbrola") or not HAS_VOICES,
    reason=f"needs MBROLA with the voices {', '.join(VOICE_NAMES)}",
)


def test_missing_program_or_voice_reports_the_install_command(monkeypatch):
    with pytest.raises(InputError, match="sudo apt-get install mbrola mbrola-zz9"):
        synthesize("pa", voice="mbrola:zz9")
    with pytest.raises(InputError, match="no such file"):
        synthesize("pa", voice="mbrola:voices/missing")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="sudo apt-get install mbrola mbrola-it4"):
        mbrola.locate_voice("mbrola:it4")


def test_shipped_recordings_total_at_most_3_mb():
    assert 2e6 < sum(path.stat().st_size for path in voices.VOICE_DIRECTORY.iterdir()) <= 3e6


@requires_mbrola
@pytest.mark.parametrize("name", ["es1", "us3", "fr4"])
def test_parsed_diphones_match_those_that_mbrola_accepts(name):
    database = mbrola.read_database(f"mbrola:{name}")
    pairs = list(product(database.phones, repeat=2))
    pho_text = "".join(f"_ 5\n{first} 20\n{second} 20\n_ 5\n#\n" for first, second in pairs)
    command = ["mbrola", "-e", database.path, "-", "-"]
    stderr = subprocess.run(command, input=pho_text.encode(), capture_output=True).stderr.decode()
    reported_pairs = re.findall(r"Warning: (\S+?)-(\S+) unk", stderr)
    missing_pairs = {pair for pair in reported_pairs if "_" not in pair}
    assert missing_pairs == set(pairs) - database.diphones


@requires_mbrola
@pytest.mark.parametrize("name", ["it4", "fr4"])
def test_long_stream_has_exact_timing_and_pitch_at_both_sample_rates(name):
    sound = synthesize("ma-li " * 300, voice=f"mbrola:{name}", gap_ms=100, pitch_hz=200)
    words = sound.reshape(300, 16 * (464 + 100))
    gap_peak = np.abs(words[:, -1200:-400]).max()
    word_peaks = np.abs(words).max(axis=1)
    assert gap_peak < 0.05 * word_peaks.min()
    pitch = parselmouth.Sound(sound[:32_000].astype(float), 16_000).to_pitch()
    frequencies_hz = pitch.selected_array["frequency"]
    assert np.median(frequencies_hz[frequencies_hz > 0]) == pytest.approx(200, abs=3)


@requires_mbrola
def test_spliced_gap_preserves_the_words_and_spoken_gap_changes_their_end():
    def synthesize_words(**settings):
        return synthesize("pu-li-ki be-ra-ga", voice="mbrola:it4", **settings).reshape(2, -1)

    continuous = synthesize_words()
    spliced = synthesize_words(gap_ms=25, gaps="spliced")
    spoken = synthesize_words(gap_ms=25)
    word_interior = slice(100, 16 * 696 - 100)
    np.testing.assert_array_equal(spliced[:, word_interior], continuous[:, word_interior])
    word_end = slice(16 * 650, 16 * 690)
    assert np.abs(spoken[0, word_end] - continuous[0, word_end]).max() > 0.05


@requires_mbrola
def test_unknown_phone_missing_diphone_and_invalid_voice_file_are_reported(tmp_path):
    with pytest.raises(InputError, match="unknown phone 'r' in 'ra'; mbrola:fr4 has .* R "):
        synthesize("be-ra", voice="mbrola:fr4")
    database = mbrola.read_database("mbrola:us3")
    first, second = min(set(product("hjwN", repeat=2)) - database.diphones)
    with pytest.raises(InputError, match=f"lacks the diphones .*{first}-{second}"):
        synthesize(f"A{first}-{second}A", voice="mbrola:us3")
    assert mbrola.split_phones("tSr=AI", "mbrola:us3") == ("tS", "r=", "AI")
    voice_path = tmp_path / "voice"
    voice_path.write_text("no")
    with pytest.raises(InputError, match="not an MBROLA voice"):
        synthesize("pa", voice=f"mbrola:{voice_path}")


@requires_mbrola
def test_shipped_recordings_match_regenerated_ones():
    sounds, probe_tables = synthesize_recordings()
    for stem, table in probe_tables.items():
        pd.testing.assert_frame_equal(table, voices.read_probes(stem)[1])
    for name, sound in sounds.items():
        shipped, _ = soundfile.read(voices.VOICE_DIRECTORY / f"{name}.ogg", frames=20 * 16_000)
        assert np.corrcoef(shipped, sound[: len(shipped)])[0, 1] > 0.98


def assert_matches_shipped_table(name, table):
    """Compare means, because rounding on a different processor gives different codebooks."""
    conditions = ["voice", "gap", "learner", "version", "stream", "exposure_min", "first"]
    key_columns = list(table.columns.intersection(conditions))
    value_columns = list(table.columns.difference([*conditions, "listener"]))
    shipped_table = pd.read_csv(voices.VOICE_DIRECTORY / f"{name}.csv")
    shipped = shipped_table.merge(table[key_columns].drop_duplicates())
    shipped = shipped.groupby(key_columns)[value_columns]
    regenerated = table.groupby(key_columns)[value_columns]
    tolerance = 4.5 * shipped.std().div(np.sqrt(regenerated.size()), axis=0) + 2
    assert ((shipped.mean() - regenerated.mean()).abs() <= tolerance).all(axis=None)


@requires_mbrola
def test_shipped_tables_match_regenerated_ones():
    for name, table in compute_tables(listener_count=12).items():
        assert_matches_shipped_table(name, table)


@requires_mbrola
def test_shipped_control_tables_match_regenerated_ones_in_one_voice():
    assert_matches_shipped_table("controls", run_controls("de4", 8).assign(voice="de4"))
    conditions = voices.read_human_results().query("exposure_min == 2")
    exposures = run_exposures("de4", conditions, 4)
    assert_matches_shipped_table("exposures", exposures)
    quiet_ms = pd.read_csv(voices.VOICE_DIRECTORY / "quiet_ms.csv", index_col="voice")
    np.testing.assert_allclose(measure_quiet_time("de4").iloc[0], quiet_ms.loc["de4"], atol=0.5)


@requires_mbrola
@pytest.mark.parametrize(
    ("text", "message"),
    [("t-u-p-i", "a syllable has no vowel"), ("tupir@U", "more than one syllable")],
)
def test_syllable_validation_applies_to_an_mbrola_voice(text, message):
    assert parse_words(["tu-pr=-r@U"], "mbrola:us3") == [("tu", "pr=", "r@U")]
    with pytest.raises(InputError, match=message):
        parse_words([text], "mbrola:us3")


def test_dot_is_not_a_syllable_separator_if_a_phone_contains_it(monkeypatch):
    phones = ("a", "a.", "i", "k", "t", "t.")  # as in the Arabic voice ar1
    diphones = frozenset(product([*phones, "_"], repeat=2))
    database = mbrola.Database("", 16_000, diphones, phones)
    monkeypatch.setattr(mbrola, "read_database", lambda _: database)
    assert parse_words(["t.a.-ki"], "mbrola:dotted") == [("t.a.", "ki")]
    with pytest.raises(InputError, match="more than one syllable"):
        parse_words(["ta.ki"], "mbrola:dotted")


@requires_mbrola
def test_voice_path_may_be_a_directory_or_use_a_tilde_but_not_be_truncated(tmp_path, monkeypatch):
    expected = synthesize("pa-ti", voice="mbrola:es1")
    monkeypatch.setenv("HOME", str(tmp_path))
    voice_path = shutil.copytree(mbrola.VOICE_DIRECTORY / "es1", tmp_path / "es1") / "es1"
    for voice in ("mbrola:~/es1/es1", "mbrola:~/es1"):
        np.testing.assert_array_equal(synthesize("pa-ti", voice=voice), expected)
    content = voice_path.read_bytes()
    for byte_count in (len(content) - 1_000_000, 5000, 12):
        voice_path.write_bytes(content[:byte_count])
        with pytest.raises(InputError, match="truncated"):
            synthesize("pa-ti", voice=f"mbrola:{voice_path}")


@requires_mbrola
def test_samples_are_not_read_from_standard_output(tmp_path, monkeypatch):
    # Like text mode on Windows, this wrapper inserts a carriage return before each line feed.
    expected = synthesize("pa-ti", voice="mbrola:es1")
    wrapper = tmp_path / "mbrola"
    wrapper.write_text(f"#!/bin/sh\n{shutil.which('mbrola')} \"$@\" | sed 's/$/\\r/'\n")
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    np.testing.assert_array_equal(synthesize("pa-ti", voice="mbrola:es1"), expected)
