import shutil
import subprocess

import numpy as np
import pandas as pd
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call

from wordcues.errors import InputError, InputWarning
from wordcues.experiment import loop
from wordcues.experiment.listener import Listener, Recordings
from wordcues.files import stimuli
from wordcues.files.audio import read_recordings
from wordcues.files.wordlists import read_language
from wordcues.learners import registry
from wordcues.settings import StreamConfig
from wordcues.settings.gaps import GapConfig
from wordcues.stimuli.language import shuffle_words
from wordcues.studies import materials
from wordcues.synthesis import mbrola

CONFIG = GapConfig(listeners=12, minutes=3, gap_ms=0)
EXAMPLE_PATH = materials.EXAMPLE_DIRECTORY / "language.csv"
SAFFRAN_CSV = """item,type,version
pa-bi-ku,word,A\nti-bu-do,word,a\ngo-la-tu,stream-only,A\nda-ro-pi,Stream only,A
tu-da-ro,part-word,A\npi-go-la,part-word,A
pa-bi-ku,part-word,B\nti-bu-do,part-word,B
tu-da-ro,word,B\npi-go-la,word,B\nbi-ku-ti,stream-only,B\nbu-do-pa,stream-only,B
"""


def read_designs(path, config=CONFIG, **stream_fields):
    table = read_language(path, syllable_ms=232, shortest_ms=80, voice=config.voice)
    return materials.create_word_lists(
        table, config, StreamConfig(sentence_words=3, **stream_fields)
    )


def create_scripts(designs, config=CONFIG, orders=1):
    return {
        version: [Listener(design, config, number=number).script for number in range(orders)]
        for version, design in designs.items()
    }


def export_designs(designs, output_directory, config=CONFIG, orders=1, fade_s=0):
    scripts = create_scripts(designs, config, orders)
    return stimuli.export_stimuli(scripts, config, output_directory, seed=0, fade_s=fade_s)


def compute_predictions(designs, learners, config=CONFIG, workers=None):
    preferences = loop.run(designs, config, learners, control=True, workers=workers).preferences
    return materials.summarize_predictions(preferences, trials=config.quartets)


@pytest.fixture
def saffran_designs(tmp_path):
    (tmp_path / "saffran.csv").write_text(SAFFRAN_CSV)
    return read_designs(tmp_path / "saffran.csv", CONFIG.replace_fields(minutes=2))


def test_exported_textgrid_aligns_with_sound_in_praat(tmp_path):
    designs = read_designs(
        EXAMPLE_PATH, CONFIG.replace_fields(minutes=0.5, gap_ms=30), pause_ms=200
    )
    export_designs(designs, tmp_path)
    (script,) = create_scripts(designs)[""]
    sound, rate = soundfile.read(tmp_path / "stream.wav")
    grid = parselmouth.read(str(tmp_path / "stream.TextGrid"))
    assert grid.xmax == pytest.approx(len(sound) / rate) == pytest.approx(30, abs=1.5)
    assert 0.5 < np.abs(sound).max() <= 0.9
    for tier in (1, 2, 3):
        transcript = ""
        for interval in range(1, call(grid, "Get number of intervals", tier) + 1):
            label = call(grid, "Get label of interval", tier, interval)
            start, end = (
                round(rate * call(grid, f"Get {edge} time of interval", tier, interval))
                for edge in ("start", "end")
            )
            assert sound[start:end].any() == bool(label)
            transcript += label
        assert transcript == "".join(sum(script.runs(), []))


def test_pooled_versions_prefer_words_and_control_is_at_chance(saffran_designs):
    table = compute_predictions(
        saffran_designs, "acoustic_tp,syllable_tp", CONFIG.replace_fields(listeners=40)
    )
    assert set(table["version"]) == {"pooled", "A", "B"}
    assert set(table[["first", "second"]].itertuples(index=False)) == {("word", "part-word")}
    pooled = table[table["version"] == "pooled"]
    assert pooled["prediction"].tolist() == ["word", "word"]
    assert pooled["control"].between(35, 65).all()


def test_exported_versions_load_as_recordings(saffran_designs, tmp_path):
    streams = export_designs(saffran_designs, tmp_path, orders=2, fade_s=5).streams
    sounds = [soundfile.read(tmp_path / name)[0] for name in streams["file"]]
    assert len({sound.tobytes() for sound in sounds}) == 4
    for sound in sounds:
        assert np.abs(sound[:4000]).max() < 0.05
        assert np.abs(sound[-4000:]).max() < 0.05
        assert sound.max() > 0.5
    stream, probes = read_recordings(
        tmp_path / "stream.wav", tmp_path / "probes.csv", shortest_ms=80, shortest_stream_ms=640
    )
    designs = materials.load_recordings(stream, probes)
    assert [len(design.probes) for design in designs.values()] == [4, 4]
    assert (
        compute_predictions(designs, "acoustic_tp", CONFIG.replace_fields(listeners=24))["ours"][0]
        > 60
    )
    # Other probes cannot change a probe's score, as they would through a shared codebook.
    design = designs["A"]
    subset = Recordings(design.stream, design.probes[:3], design.types[:3], design.files[:3])
    config = CONFIG.replace_fields(listeners=1)
    all_scores = loop.run(design, config, "udla").scores["score"]
    subset_scores = loop.run(subset, config, "udla").scores["score"]
    assert subset_scores.tolist() == all_scores[:3].tolist()


def test_export_removes_stale_sounds_and_keeps_user_files(saffran_designs, tmp_path):
    export_designs(saffran_designs, tmp_path / "out", orders=2)
    (tmp_path / "out" / "probes" / "user.wav").touch()
    designs = read_designs(EXAMPLE_PATH, CONFIG.replace_fields(minutes=0.1))
    probes = export_designs(designs, tmp_path / "out").probes
    wav_names = {path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.rglob("*.wav")}
    assert wav_names == {"stream.wav", "probes/user.wav", *probes["file"]}


@pytest.mark.parametrize(
    ("frequencies", "stream_fields", "expected"),
    [
        ([1, 1, 1, 1], {}, [97] * 4),  # 3 minutes hold 387.9 words of 464 ms
        ([45, 45, 90, 90], {"tokens": 270}, [45, 45, 90, 90]),
        ([10, 10, 1, 1], {"tokens": 11}, [5, 5, 1]),
    ],
)
def test_token_counts_follow_frequencies(tmp_path, frequencies, stream_fields, expected):
    words = ["pa-ti", "ku-lo", "mi-ne", "so-fa"]
    rows = [f"{word},word,{frequency}" for word, frequency in zip(words, frequencies, strict=True)]
    (tmp_path / "words.csv").write_text("\n".join(["item,type,frequency", *rows, "ti-ku,foil,"]))
    (word_list,) = read_designs(tmp_path / "words.csv", **stream_fields).values()
    assert list(word_list.design.words.values()) == expected


def test_dominant_word_repeats_by_default_and_is_refused_if_repeats_are_forbidden(tmp_path):
    path = tmp_path / "words.csv"
    path.write_text("item,type,frequency\npa-ti,word,9\nku-lo,word,1\nti-ku,foil,\n")
    with pytest.warns(InputWarning, match="pa-ti is over half of the stream"):
        assert read_designs(path, tokens=100)[""].design.words == {"pa-ti": 90, "ku-lo": 10}
    with pytest.raises(InputError, match="pa-ti has 90 of the 100 tokens"):
        read_designs(path, tokens=100, allow_repeats=False)


def test_language_without_pairs_of_equal_length_is_refused(tmp_path):
    (tmp_path / "words.csv").write_text("item,type\npa-ti,word\nku-lo,word\nti-ku-lo,foil\n")
    with pytest.raises(InputError, match="no word has a foil with as many syllables"):
        read_designs(tmp_path / "words.csv")


def create_tone_recordings(words, seed):
    def synthesize_tones(notes):
        times_s = np.arange(4800) / 16_000
        ramp = np.minimum(np.minimum(times_s, times_s[::-1]) / 0.005, 1)
        return np.concatenate(
            [np.sin(2 * np.pi * 262 * 2 ** (note / 12) * times_s) * ramp for note in notes],
            dtype=np.float32,
        )

    stream = synthesize_tones(sum(shuffle_words(words, 150, rng=np.random.default_rng(seed)), ()))
    probes = [(0, 7, 3), (9, 1, 5), (5, 10, 2), (8, 4, 11)]
    return Recordings(stream, list(map(synthesize_tones, probes)), list("aabb"), list("1234"))


def test_prediction_for_tone_words_reverses_with_language():
    language_a = [(0, 7, 3), (9, 1, 5), (10, 2, 8), (4, 11, 6)]
    language_b = [(5, 10, 2), (8, 4, 11), (3, 9, 1), (6, 0, 7)]
    for words, expected in [(language_a, "a"), (language_b, "b")]:
        table = compute_predictions(create_tone_recordings(words, seed=0), "acoustic_tp_long")
        assert table["prediction"].iloc[0] == expected


class LengthScorer:
    hears = "codes"

    def fit(self, stream, rng):
        pass

    def score(self, item):
        return round(len(item), -1)


def test_unlearned_bias_and_ties_give_no_prediction(tmp_path):
    rows = "item,type\npa-ti-ku,word\nlo-mi-ne,word\nti-pa,short\nne-ti-lo,long\n"
    (tmp_path / "words.csv").write_text(rows)
    designs = read_designs(tmp_path / "words.csv", CONFIG.replace_fields(minutes=0.2))
    table = compute_predictions(designs, LengthScorer(), workers=1).set_index(["first", "second"])
    bias = table.loc["word", "short"]
    tie = table.loc["word", "long"]
    assert (bias["ours"], bias["control"], bias["prediction"]) == (100, 100, "")
    assert "has this preference too" in bias["reason"]
    assert "tied" in tie["reason"]
    assert (tie["ours"], tie["prediction"]) == (50, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            SAFFRAN_CSV.replace("part-word,B", "foil,B"),
            "version 'A' has no item of the type 'foil'",
        ),
        (SAFFRAN_CSV + "pa-bi-ku,word,\n", "a duplicate of row 2"),
        (SAFFRAN_CSV + "pa-bi-ku,stream-only,A\n", "a duplicate of row 2"),
    ],
)
def test_inconsistent_versions_are_rejected(tmp_path, text, message):
    (tmp_path / "words.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_designs(tmp_path / "words.csv")


@pytest.mark.skipif(
    not shutil.which("mbrola") or not (mbrola.VOICE_DIRECTORY / "us3").exists(),
    reason="needs MBROLA's us3",
)
def test_exported_pho_file_reproduces_mbrola_sound(tmp_path):
    config = CONFIG.replace_fields(voice="mbrola:us3", gaps="spoken")
    (tmp_path / "words.csv").write_text(
        "item,type\nwr=-lEI,word\nfAI-zO,word\nr{-b{,word\nlEI-fAI,foil\n"
    )
    designs = read_designs(tmp_path / "words.csv", config.replace_fields(minutes=0.1, gap_ms=30))
    _, probes = export_designs(designs, tmp_path, config)
    voice_path = mbrola.locate_voice(config.voice)
    for name in ["stream.wav", *probes["file"]]:
        pho_path = (tmp_path / name).with_suffix(".pho")
        subprocess.run(
            ["mbrola", "-v", "0.5", voice_path, pho_path, tmp_path / "reference.wav"],
            check=True,
        )
        actual, _ = soundfile.read(tmp_path / name)
        expected, _ = soundfile.read(tmp_path / "reference.wav")
        assert np.corrcoef(actual[:-800], expected[800 : len(actual)])[0, 1] > 0.99
        if name != "stream.wav":  # MBROLA's sound has ended where the probe ends
            assert np.abs(expected[800 + len(actual) :]).max() < 0.02 * np.abs(expected).max()
    (tmp_path / "words.csv").write_text("item,type\npAh,word\nNAp,word\nqA,foil\n")
    with pytest.raises(InputError, match="row 4, 'qA': unknown phone 'q'"):
        read_designs(tmp_path / "words.csv", config)


@pytest.mark.parametrize(
    ("percent", "control", "prediction", "reason"),
    [
        ([80, 82, 78], [50, 48, 52], "word", ""),
        ([20, 18, 22], [50, 48, 52], "foil", ""),
        ([100, 91, 70], [50, 50, 50], "", "too few listeners to tell it from chance"),
        ([79], [50], "", "too few listeners to tell it from chance"),
        ([79, 80, 78], [20, 50, 80], "", "too few listeners to tell it from its control"),
        ([56, 57, 55], [46, 54, 51], "", "too few listeners to tell it from its control"),
        ([80, 82, 78], [81, 80, 79], "", "its control, which heard shuffled sounds, has this"),
        ([50, 52, 48], [50, 48, 52], "", "it is within 10 points of chance"),
    ],
)
def test_prediction_and_reason_follow_from_percentages(percent, control, prediction, reason):
    preferences = pd.DataFrame({"percent": percent, "control": control})
    preferences = preferences.assign(learner="x", first="word", second="foil", ties=0)
    (row,) = materials.summarize_predictions(preferences, trials=600).itertuples()
    assert row.prediction == prediction
    assert row.reason.startswith(reason)
    assert bool(row.reason) == bool(reason)


@pytest.mark.skipif(not (mbrola.VOICE_DIRECTORY / "it4").exists(), reason="needs MBROLA's it4")
def test_check_controls_reports_diphone_missing_for_control(tmp_path):
    config = CONFIG.replace_fields(voice="mbrola:it4")
    (tmp_path / "words.csv").write_text(
        "item,type\npam-bi,word\ngo-la,word\nte-fu,word\nbi-go,foil\n"
    )
    designs = read_designs(tmp_path / "words.csv", config)
    materials.check_controls(designs, config, registry.resolve_learners("parser"))
    with pytest.raises(InputError, match="lacks the diphones m-f, which the control needs"):
        materials.check_controls(designs, config, registry.resolve_learners("parser,acoustic_tp"))


def test_export_rejects_duration_over_limit(tmp_path):
    designs = read_designs(EXAMPLE_PATH, CONFIG.replace_fields(minutes=120))
    with pytest.raises(InputError, match="9 streams .* the limit is 1,000"):
        export_designs(designs, tmp_path, orders=9)
