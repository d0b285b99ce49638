"""Validate and decode a sound file or an array of samples."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from wordcues.errors import InputError
from wordcues.synthesis.phones import SAMPLE_RATE
from wordcues.synthesis.voice import MAX_MINUTES

Sound = ArrayLike | str | PathLike[str]

_MIN_MIX_POWER = 0.2  # relative to the power of a mix of uncorrelated channels
_MIN_PEAK_TO_PEAK = 2e-4  # a few steps of a 16-bit recording, which dither alone can reach
_LOSSLESS_SUBTYPES = ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAC_16", "ALAC_24")
_UNKNOWN_FRAME_COUNT = 2**62  # a FLAC file that was written to a pipe declares more
_MP3_HEADER = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xeb]")  # of a layer III frame
_MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MP3_PADDING_FRAMES = 4  # the encoder's header, delay and padding, which a decoder drops
_CANCELLATION_ERROR = "its channels cancel each other, since one is inverted; keep only one"
_CONCATENATION_ERROR = "holds several recordings end to end; join them in a sound editor"
_CONVERSION_HINT = "convert the original to WAV, for instance with Audacity or ffmpeg"


@dataclass(frozen=True)
class Recording:
    """A validated sound file. Iterating decodes it in pieces, mono at 16 kHz with a peak of 1.

    Attributes:
        path: The file.
        peak: The largest absolute sample before normalization.
        seconds: The decoded duration.
        encoding: The lossy encoding, such as ``U-Law at 8 kHz``, or ``lossless``.
        kbps: The bit rate of an MP3 or Ogg Vorbis file in kb/s, and otherwise 0.
    """

    path: Path
    peak: float
    seconds: float
    encoding: str
    kbps: float

    def __iter__(self) -> Iterator[np.ndarray]:
        """Yield consecutive float32 pieces of shape (samples,)."""
        return (piece / self.peak for piece in _decode_file(self.path))

    def read_samples(self, seconds: float | None = None) -> np.ndarray:
        """Return the sound as float32 of shape (samples,), or at most its first `seconds`."""
        pieces = []
        remaining_samples = round((seconds or self.seconds) * SAMPLE_RATE)
        for piece in self:
            pieces.append(piece[:remaining_samples])
            remaining_samples -= len(piece)
            if remaining_samples <= 0:
                break
        return np.concatenate(pieces)


class _SequentialFile(soundfile.SoundFile):
    """A file that is read without seeking. soundfile's seek after each block corrupts MP3."""

    def seekable(self) -> bool:
        return False


def read_sound(source: Sound, *, rate: int = SAMPLE_RATE) -> np.ndarray:
    """Convert a sound file or an array to mono at 16 kHz.

    Args:
        source: The path of a WAV, FLAC, OGG or MP3 file; or samples of shape (samples,),
            (samples, channels) or (channels, samples). Up to 8 channels are averaged.
        rate: The sampling rate of an array, in Hz.

    Returns:
        Samples with a peak of 1, float32 of shape (samples,).

    Raises:
        InputError: If `source` is not a sound, is damaged or silent, or if `rate` is invalid.

    >>> read_sound(np.sin(np.arange(44_100)), rate=44_100).shape
    (16000,)
    """
    if isinstance(source, str | PathLike):
        if rate != SAMPLE_RATE:
            raise InputError(f"rate = {rate} is for an array; a file states its own")
        return np.concatenate(read_pieces(str(source)))
    is_flat_list = isinstance(source, list | tuple) and all(map(np.isscalar, source))
    sound = np.asarray(source if is_flat_list or hasattr(source, "dtype") else [])
    if sound.dtype.kind not in "iuf" or sound.ndim not in (1, 2) or not sound.size:
        raise InputError(
            "a sound is the path of a file, or one array of samples without its rate; "
            "join several sounds with numpy.concatenate"
        )
    if sound.ndim == 2:
        channels = sound
        if min(channels.shape) > 8:
            raise InputError(f"an array of shape {sound.shape} is not a sound of 1 to 8 channels")
        sound = channels.mean(axis=int(np.argmin(channels.shape)))
        if min(channels.shape) * sound.var() < _MIN_MIX_POWER * channels.var():
            raise InputError(f"the sound: {_CANCELLATION_ERROR}")
    if not np.isfinite(sound).all() or sound.min() == sound.max():
        raise InputError("the sound is silent, or holds samples that are not numbers")
    if not 1000 <= rate <= 10**6:
        raise InputError(f"rate = {rate}: must be 1,000 to 1,000,000 Hz, such as 44100")
    sound = sound.astype(np.float32)
    if rate != SAMPLE_RATE:
        sound = soxr.resample(sound, rate, SAMPLE_RATE)
    return sound / np.abs(sound).max()


def read_pieces(path: str | Path) -> list[np.ndarray]:
    """Return all the pieces of the `Recording` at `path`. An InputError starts with `path`."""
    try:
        return list(open_recording(Path(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def open_recording(
    path: Path, shortest_ms: int = 0, longest_s: int = 60 * MAX_MINUTES
) -> Recording:
    """Decode `path` once, to validate it and to find its peak. An InputError omits `path`."""
    declared_s, encoding, kbps = _read_metadata(path)
    if declared_s > longest_s:
        raise InputError(f"lasts {declared_s:,.0f} s, and the limit is {longest_s:,} s")
    sample_count = 0
    extremes = []
    powers: list[np.ndarray] = []
    for piece in filter(len, _decode_file(path, powers)):
        extremes += [piece.min(), piece.max()]
        sample_count += len(piece)
        if sample_count > (longest_s + 1) * SAMPLE_RATE:
            raise InputError(f"lasts longer than the limit of {longest_s:,} s")
    seconds = sample_count / SAMPLE_RATE
    if seconds < declared_s - 0.01:
        raise InputError(
            f"only {seconds:.1f} s of its {declared_s:.1f} s can be decoded, as when files were "
            f"joined end to end, lack a length header, or are damaged; {_CONVERSION_HINT}"
        )
    if (ms := 1000 * seconds) <= shortest_ms:
        raise InputError(f"too short: lasts {ms:.0f} ms, and must exceed {shortest_ms} ms")
    if not np.isfinite(extremes).all():
        raise InputError("holds samples that are not numbers")
    mix_power, channel_power = np.transpose(powers or [np.zeros(2)])  # equal if uncorrelated
    is_loud = channel_power > 0.01 * np.quantile(channel_power, 0.9)
    if (is_loud & (mix_power < _MIN_MIX_POWER * channel_power)).any():
        raise InputError(_CANCELLATION_ERROR)
    if np.ptp(extremes) < _MIN_PEAK_TO_PEAK:
        raise InputError("is silent")
    return Recording(path, float(np.abs(extremes).max()), seconds, encoding, kbps)


def _decode_file(path: Path, powers: list[np.ndarray] | None = None) -> Iterator[np.ndarray]:
    """Yield mono pieces of `path`. Append each second's (mix, mean channel) power to `powers`."""
    try:
        with _SequentialFile(path) as file:
            resampler = soxr.ResampleStream(file.samplerate, SAMPLE_RATE, 1)
            weights = np.full(file.channels, 1 / file.channels, np.float32)
            while len(block := file.read(2**18, "float32", always_2d=True)):
                mono = block @ weights
                if powers is not None and file.channels > 1:
                    starts = np.arange(0, len(block), file.samplerate)
                    squares = [file.channels * mono**2, block**2 @ weights]
                    powers.extend(np.add.reduceat(squares, starts, axis=1).T)
                yield resampler.resample_chunk(mono)
            yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
    except soundfile.SoundFileError as error:
        raise InputError(f"is damaged or cut short, and cannot be decoded: {error}") from None


def _read_metadata(path: Path) -> tuple[float, str, float]:
    """Return the seconds that decoding `path` must yield, its encoding, and its kb/s."""
    if not path.is_file():
        raise InputError("no such file")
    if not path.stat().st_size:
        raise InputError("the file is empty")
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            _check_container(data)
            info = soundfile.info(path)
            seconds = info.duration if info.frames < _UNKNOWN_FRAME_COUNT else 0.0
            kbps = 0.0
            if info.format == "MP3":  # its declared duration may be an estimate
                seconds, kbps = _measure_mp3(data)
            elif info.format == "OGG" and data[28:35] == b"\x01vorbis":
                kbps = max(0, int.from_bytes(data[48:52], "little", signed=True)) / 1000
    except soundfile.SoundFileError:
        raise InputError(f"not a WAV, FLAC, OGG or MP3 recording; {_CONVERSION_HINT}") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    encoding = "lossless" if info.subtype in _LOSSLESS_SUBTYPES else info.subtype_info
    if info.samplerate < SAMPLE_RATE:
        encoding += f" at {info.samplerate / 1000:g} kHz"
    return seconds, encoding, kbps


def _check_container(data: mmap.mmap) -> None:
    """Raise InputError if `data` is MP4, or has trailing audio that libsndfile would ignore."""
    if data[4:8] == b"ftyp":
        raise InputError(f"M4A and MP4 cannot be read; {_CONVERSION_HINT}")
    if data[:4] in (b"OggS", b"fLaC") and data.find(data[:6], 1) > 0:
        raise InputError(_CONCATENATION_ERROR)
    if data[:4] != b"RIFF":
        return
    offset = 12
    while re.fullmatch(rb"(?!RIFF|TAG|ID3[^ ])[\w ]{4}", data[offset : offset + 4]):
        size = int.from_bytes(data[offset + 4 : offset + 8], "little")
        if offset + size > len(data) and data[offset : offset + 4] != b"data":
            break  # samples that resemble a chunk identifier
        offset += 8 + size + size % 2
    trailer = data[offset : offset + 2**24]
    if trailer.startswith(b"RIFF"):
        raise InputError(_CONCATENATION_ERROR)
    if len(trailer.strip(b"\0")) > 1024 and not trailer.startswith(b"ID3"):
        raise InputError("its header covers only part of its sound, as after a recorder's crash")


def _measure_mp3(data: mmap.mmap) -> tuple[float, float]:
    """Return the seconds and mean kb/s of the frames in `data` that another frame follows."""
    durations_s, bit_rates = [], []
    offset = 0
    while match := _MP3_HEADER.search(data, offset):
        header = match[0]
        version, flags = header[1] >> 3 & 3, header[2]
        sample_count, kbps_table = (1152, _MPEG1_KBPS) if version == 3 else (576, _MPEG2_KBPS)
        rate = (44_100, 48_000, 32_000, 44_100)[flags >> 2 & 3] // (4, 4, 2, 1)[version]
        kbps = kbps_table[flags >> 4]
        offset = match.start() + sample_count * 125 * kbps // rate + (flags >> 1 & 1)
        if data[offset : offset + 2] == header[:2]:
            durations_s.append(sample_count / rate)
            bit_rates.append(kbps)
        else:
            offset = match.start() + 1
    return sum(durations_s[_MP3_PADDING_FRAMES:]), sum(bit_rates[1:]) / max(1, len(bit_rates) - 1)
