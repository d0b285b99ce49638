"""Read a user's recordings of familiarization streams and probes."""

from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from wordcues.errors import InputError
from wordcues.features.sound import Recording, open_recording
from wordcues.files import columns
from wordcues.files.tables import Table, read_table
from wordcues.files.wordlists import MAX_ITEMS
from wordcues.synthesis.voice import MAX_MINUTES

MAX_PROBE_S = 60


def read_recordings(
    familiarization: str | Path | None,
    probes: str | Path,
    *,
    shortest_ms: int,
    shortest_stream_ms: int,
    minutes: float | None = None,
) -> tuple[Recording, pd.DataFrame]:
    """Read and validate the recordings of an experiment.

    Args:
        familiarization: The stream's sound file. If the table names the streams, it must be one
            of them, or None.
        probes: A text or .xlsx table with the columns ``file`` (relative to the table) and
            ``type``, and optionally ``version`` and ``familiarization``.
        shortest_ms: The duration that every probe must exceed, in ms.
        shortest_stream_ms: The duration that every stream must exceed, in ms.
        minutes: The exposure, which every stream must cover. None accepts any duration.

    Returns:
        The first stream, and a table with ``file``, ``type`` and ``sound`` (a `Recording`) for
        each probe. With versions, it also has ``version`` and that version's ``stream``.

    Raises:
        InputError: If the table or a recording is invalid. The message lists every problem.
    """
    table = read_table(probes, ["file", "type"], ["version", "familiarization"])
    rows = table.rows
    limit_error = f"{probes}: the limits are {MAX_ITEMS:,} probes and {MAX_MINUTES} minutes in all"
    if len(rows) > MAX_ITEMS:
        raise InputError(limit_error)
    with table.problems as problems:
        rows["type"] = columns.parse_types(rows["type"], problems)
        rows["version"] = columns.parse_versions(rows, problems)
        sounds: dict[int, Recording] = {}
        first_rows: dict[tuple[Path, str], int] = {}
        total_s = 0.0
        for row, name in rows["file"].items():
            with problems.catch_errors(row, name):
                path = locate_file(Path(probes).parent, name)
                sounds[row] = open_recording(path, shortest_ms, MAX_PROBE_S)
                total_s += sounds[row].seconds
                first_row = first_rows.setdefault((path.resolve(), rows["version"][row]), row)
                if first_row != row:
                    raise InputError(f"a duplicate of row {first_row}")
            if total_s > 60 * MAX_MINUTES:
                raise InputError(limit_error)
        rows["sound"] = rows.index.map(sounds.get)
        if sounds:
            with problems.catch_errors():
                _check_encodings(rows.loc[list(sounds)])
        streams: dict[str, Recording] = {}
        for version, path in _locate_streams(table, familiarization).items():
            with replace(problems, path=path).catch_errors():  # the copy shares the error list
                streams[version] = stream = open_recording(path, shortest_stream_ms)
                if minutes and 60 * minutes > stream.seconds + 0.01:
                    raise InputError(
                        f"lasts {stream.seconds:,.2f} s, less than minutes = {minutes:g}; "
                        "leave minutes out to hear all of it"
                    )
    rows = rows.drop(columns="familiarization")
    if "" in streams:
        return streams[""], rows.drop(columns="version")
    return next(iter(streams.values())), rows.assign(stream=rows["version"].map(streams.get))


def locate_file(directory: Path, name: str) -> Path:
    """Find `name` in `directory`, allowing Windows separators and macOS's decomposed accents."""
    names = [name, name.replace("\\", "/")]
    paths = [directory / form for text in names for form in (text, normalize("NFD", text))]
    return next(filter(Path.is_file, paths), paths[0])


def _locate_streams(table: Table, familiarization: str | Path | None) -> dict[str, Path]:
    """Return each version's stream: the one that `table` names, or else `familiarization`."""
    paths = {}
    versions = columns.split_versions(table.rows)
    for version, rows in versions.items():
        names = set(rows["familiarization"]) - {""}
        subject = f"version {version!r}" if version else "the table"
        if len(names) > 1:
            table.problems.add_error(f"{subject} names more than one familiarization")
        elif names:
            paths[version] = locate_file(Path(table.path).parent, names.pop())
        elif familiarization and len(versions) == 1:
            paths[version] = Path(familiarization)
        else:
            alternative = "" if len(versions) > 1 else "give the parameter familiarization, or "
            advice = f"{alternative}name its stream in a column familiarization"
            table.problems.add_error(f"{subject} has no familiarization; {advice}")
    used_paths = {path.resolve() for path in paths.values()}
    if familiarization and used_paths and Path(familiarization).resolve() not in used_paths:
        replace(table.problems, path=familiarization).add_error(
            f"no listener would hear this, because {table.path} names other streams; leave it out"
        )
    return paths


def _check_encodings(probes: pd.DataFrame) -> None:
    """Raise InputError if a learner could tell the types of `probes` apart by their encoding."""
    formats = pd.DataFrame([vars(sound) for sound in probes["sound"]], probes["type"])
    shares = pd.crosstab(formats.index, formats["encoding"].to_numpy(), normalize="index")
    kbps = formats["kbps"].groupby("type", sort=False).mean()
    if len(shares.round(6).drop_duplicates()) > 1 or kbps.max() > 1.5 * kbps.min():
        encodings = formats["encoding"].groupby("type").unique().str.join(" and ")
        details = "; ".join(
            f"{name}: {encodings[name]}" + (f", {rate:.0f} kb/s" if rate else "")
            for name, rate in kbps.items()
        )
        raise InputError(
            f"the types are stored differently ({details}), which alone makes a preference; "
            "save all probes alike, from the originals"
        )
