import io
import tracemalloc
from contextlib import nullcontext

import numpy as np
import pytest
import soundfile

from wordcues.errors import InputError
from wordcues.features.sound import read_pieces
from wordcues.files.audio import read_recordings


def create_tone(seconds, rate=16_000):
    return 0.3 * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate)) / rate)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "tolerance"),
    [
        ("a.wav", 8000, 1, 0.03),
        ("a.flac", 96_000, 6, 0.03),
        ("a.ogg", 22_050, 2, 0.1),
        ("a.MP3", 44_100, 2, 0.1),
    ],
)
def test_decoded_sound_is_independent_of_format_rate_and_channel_count(
    tmp_path, name, rate, channels, tolerance
):
    soundfile.write(tmp_path / name, np.tile(create_tone(14, rate)[:, None], channels), rate)
    sound = np.concatenate(read_pieces(tmp_path / name))
    assert len(sound) == 14 * 16_000
    np.testing.assert_allclose(sound[800:-800], create_tone(14)[800:-800] / 0.3, atol=tolerance)


def read_experiment(directory, rows, minutes=None):
    """Write `rows` to probes.csv in `directory`, and read it with stream.wav."""
    (directory / "probes.csv").write_text("\n".join(["file,type", *rows]))
    return read_recordings(
        directory / "stream.wav",
        directory / "probes.csv",
        shortest_ms=80,
        shortest_stream_ms=640,
        minutes=minutes,
    )


def test_probe_paths_are_relative_to_table_and_accept_backslashes(tmp_path):
    (tmp_path / "test").mkdir()
    for name, seconds in [("stream.wav", 2), ("test/a.wav", 0.5), ("null.wav", 0.5)]:
        soundfile.write(tmp_path / name, create_tone(seconds), 16_000)
    stream, probes = read_experiment(tmp_path, ["test\\a.wav,Foil", "null.wav,nan"])
    assert sum(map(len, stream)) == 32_000
    assert probes["type"].tolist() == ["Foil", "nan"]
    assert [len(sound.read_samples()) for sound in probes["sound"]] == [8000, 8000]


def test_long_familiarization_is_decoded_in_bounded_memory(tmp_path):
    for name, seconds in [("stream.wav", 600), ("a.wav", 0.5), ("b.wav", 0.5)]:
        soundfile.write(tmp_path / name, create_tone(seconds), 16_000)
    tracemalloc.start()
    stream, _ = read_experiment(tmp_path, ["a.wav,x", "b.wav,y"])
    sample_count = sum(map(len, stream))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sample_count == 600 * 16_000
    assert peak_bytes < sample_count  # a quarter of the size of the float32 samples
    np.testing.assert_allclose(stream.read_samples(20), create_tone(20) / 0.3, atol=1e-3)


def test_error_lists_every_invalid_recording(tmp_path):
    sounds = {
        "stream": np.zeros(32_000),
        "valid": create_tone(1),
        "silent": np.zeros(8000),
        "short": create_tone(0.05),
        "long": create_tone(61),
    }
    for name, sound in sounds.items():
        soundfile.write(tmp_path / f"{name}.wav", sound, 16_000)
    soundfile.write(tmp_path / "nan.wav", np.r_[create_tone(1), np.nan], 16_000, "FLOAT")
    (tmp_path / "text.wav").write_text("not sound")
    names = ["valid", "silent", "short", "long", "missing", "text", "./valid", "nan"]
    with pytest.raises(InputError) as error:
        read_experiment(tmp_path, [f"{name}.wav,{row % 2}" for row, name in enumerate(names)])
    for expected in [
        "stream.wav: is silent",
        "row 3, 'silent.wav': is silent",
        "row 4, 'short.wav': too short",
        "row 5, 'long.wav': lasts 61 s",
        "row 6, 'missing.wav': no such file",
        "row 7, 'text.wav': not a WAV",
        "row 8, './valid.wav': a duplicate of row 2",
        "row 9, 'nan.wav': holds samples that are not numbers",
    ]:
        assert expected in str(error.value)


def test_familiarization_over_two_hours_is_rejected(tmp_path):
    for name, rate in [("stream", 1), ("a", 8000), ("b", 8000)]:
        soundfile.write(tmp_path / f"{name}.wav", create_tone(0.5), rate)
    with pytest.raises(InputError, match="stream.wav: lasts 8,000 s, and the limit is 7,200 s"):
        read_experiment(tmp_path, ["a.wav,x", "b.wav,y"])


def encode_sound(sound, file_format, rate=16_000, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, sound, rate, format=file_format, **options)
    return buffer.getvalue()


def strip_length_header(mp3):
    """Remove the first frame of `mp3`, which holds the length of a variable-bit-rate file."""
    return mp3[mp3.index(mp3[:2], 100) :]


def set_data_size(wav, size):
    return wav[:40] + size.to_bytes(4, "little") + wav[44:]


NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 16_000)
NOISE_THEN_TONE = np.r_[NOISE, 0.01 * create_tone(5)]  # its first frames are its largest
QUIET_NOISE = 1e-3 * NOISE


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mp3", encode_sound(create_tone(3), "MP3") * 4, r"only 3.0 s of its 12\.\d s"),
        (
            "a.mp3",
            (encode_sound(create_tone(3), "MP3") + b"TAG" + bytes(125)) * 2,
            "only 3.0 s of its 6",
        ),
        (
            "a.mp3",
            strip_length_header(encode_sound(NOISE_THEN_TONE, "MP3")),
            "of its [56].* lack a length header",
        ),
        (
            "a.ogg",
            encode_sound(create_tone(1), "OGG") + encode_sound(create_tone(2), "OGG"),
            "several recordings",
        ),
        ("a.flac", encode_sound(create_tone(1), "FLAC") * 2, "several recordings"),
        ("a.wav", encode_sound(create_tone(1), "WAV") * 2, "several recordings"),
        (
            "a.wav",
            set_data_size(encode_sound(create_tone(2), "WAV"), 32_000),
            "header covers only part",
        ),
        (
            "a.wav",
            encode_sound(np.c_[create_tone(1), QUIET_NOISE - create_tone(1)], "WAV"),
            "channels cancel",
        ),
        (
            "a.wav",
            encode_sound(np.c_[create_tone(9), np.r_[create_tone(8), -create_tone(1)]], "WAV"),
            "channels cancel",
        ),
        ("a.m4a", b"\0\0\0\x1cftypM4A " + bytes(99), "M4A .* convert the original to WAV"),
        ("a.wav", b"", "the file is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_that_would_lose_audio_is_rejected(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_pieces(tmp_path / name)


def clear_sample_count(flac):
    """Zero the sample count of `flac`, as an encoder does when it writes to a pipe."""
    return flac[:21] + bytes([flac[21] & 0xF0, 0, 0, 0, 0]) + flac[26:]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.flac", clear_sample_count(encode_sound(create_tone(1), "FLAC"))),
        ("a.wav", set_data_size(encode_sound(create_tone(1), "WAV"), 2**32 - 1)),
        (
            "a.wav",
            encode_sound(create_tone(1), "WAV")
            + b"iXML"
            + (2000).to_bytes(4, "little")
            + b"x" * 2000,
        ),
        ("a.wav", encode_sound(np.c_[create_tone(1), QUIET_NOISE], "WAV")),
        (
            "a.mp3",
            encode_sound(create_tone(1), "MP3")
            + b"APETAGEX"
            + np.random.default_rng(0).bytes(10**5),
        ),
    ],
    ids=["streamed FLAC", "streamed WAV", "tagged WAV", "one channel", "MP3 with a picture"],
)
def test_streamed_and_tagged_files_are_decoded_completely(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    sound = np.concatenate(read_pieces(tmp_path / name))
    np.testing.assert_allclose(sound[800:-800], create_tone(1)[800:-800] / 0.3, atol=0.1)


def encode_cbr_mp3(compression_level):
    return encode_sound(NOISE, "MP3", compression_level=compression_level, bitrate_mode="CONSTANT")


@pytest.mark.parametrize(
    ("word", "foil", "message"),
    [
        (
            encode_sound(NOISE, "MP3"),
            encode_sound(NOISE, "WAV"),
            "word: MPEG Layer III, .*; foil: lossless",
        ),
        (encode_cbr_mp3(0.9), encode_cbr_mp3(0), "word: .*, 24 kb/s; foil: .*, 160 kb/s"),
        (encode_sound(NOISE, "WAV", 8000), encode_sound(NOISE, "WAV"), "word: lossless at 8 kHz"),
        (encode_sound(NOISE, "FLAC", 44_100), encode_sound(NOISE, "WAV"), None),
    ],
    ids=["codec", "bit rate", "bandwidth", "both lossless"],
)
def test_encoding_confounded_with_probe_type_is_rejected(tmp_path, word, foil, message):
    files = {
        "stream.wav": encode_sound(create_tone(2), "WAV"),
        "w": word,
        "w2": word,
        "f": foil,
        "f2": foil,
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    _, balanced_probes = read_experiment(tmp_path, ["w,word", "f,foil", "f2,word", "w2,foil"])
    assert len(balanced_probes) == 4
    if message:
        with pytest.raises(InputError, match=f"stored differently .{message}"):
            read_experiment(tmp_path, ["w,word", "f,foil"])
    else:
        _, probes = read_experiment(tmp_path, ["w,word", "f,foil"])
        assert len(probes) == 2


def test_minutes_longer_than_recording_is_rejected(tmp_path):
    for name, seconds in [("stream", 6), ("a", 0.5), ("b", 0.5)]:
        soundfile.write(tmp_path / f"{name}.wav", create_tone(seconds), 16_000)
    stream, _ = read_experiment(tmp_path, ["a.wav,x", "b.wav,y"], minutes=0.1)
    assert stream.seconds == 6
    with pytest.raises(InputError, match="lasts 6.00 s, less than minutes = 0.2"):
        read_experiment(tmp_path, ["a.wav,x", "b.wav,y"], minutes=0.2)


@pytest.mark.parametrize(
    ("streams", "familiarization", "message"),
    [
        (["one.wav", "two.wav"], None, None),
        (["one.wav", "two.wav"], "two.wav", None),
        (["one.wav", "two.wav"], "a.wav", "a.wav: no listener would hear this"),
        (["", ""], "one.wav", "version 'A' has no familiarization"),
        (["one.wav", ""], "one.wav", "version 'B' has no familiarization"),
    ],
)
def test_each_version_uses_the_stream_named_in_the_table(
    tmp_path, streams, familiarization, message
):
    for name, seconds in [("one", 1), ("two", 2), ("a", 0.5), ("b", 0.5)]:
        soundfile.write(tmp_path / f"{name}.wav", create_tone(seconds), 16_000)
    rows = "a.wav,x,A,{0}\nb.wav,y,A,{0}\na.wav,y,B,{1}\nb.wav,x,B,{1}".format(*streams)
    (tmp_path / "probes.csv").write_text(f"file,type,version,familiarization\n{rows}")
    stream_path = tmp_path / familiarization if familiarization else None
    with pytest.raises(InputError, match=message) if message else nullcontext():
        _, table = read_recordings(
            stream_path, tmp_path / "probes.csv", shortest_ms=80, shortest_stream_ms=200
        )
        assert [stream.seconds for stream in table["stream"]] == [1, 1, 2, 2]


def test_missing_familiarization_is_rejected(tmp_path):
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.wav", create_tone(0.5), 16_000)
    (tmp_path / "probes.csv").write_text("file,type\na.wav,x\nb.wav,y")
    with pytest.raises(InputError, match="give the parameter familiarization"):
        read_recordings(None, tmp_path / "probes.csv", shortest_ms=80, shortest_stream_ms=200)
