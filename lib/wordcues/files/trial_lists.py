"""Read a user's pairs of probes, and export trial lists and a jsPsych experiment."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from wordcues.core.rng import create_rng
from wordcues.core.storage import DATA_DIRECTORY, write_atomically
from wordcues.errors import InputError, format_unknown_name
from wordcues.files import columns
from wordcues.files.results import write_table
from wordcues.files.tables import read_table
from wordcues.stimuli.trial_lists import Pair, Probe, order_trials
from wordcues.synthesis.speaker import parse_item

MAX_PARTICIPANT_TRIALS = 500_000
#: The pairs of each version of a language.
VersionPairs = Mapping[str, Sequence[Pair]]


def read_pairs(path: str | Path, language: pd.DataFrame, voice: str) -> VersionPairs:
    """Return the ``target`` and ``foil`` of each row at `path`, as probes of `language`.

    `language` is a table of `read_language` in `voice`. A row without a ``version`` belongs to all.
    """
    table = read_table(path, ["target", "foil"], ["version"])
    versions = columns.split_versions(language)
    row_versions = table.rows["version"].str.casefold()
    pairs: dict[str, list[Pair]] = {}
    with table.problems as problems:
        is_known = row_versions.isin(["", *map(str.casefold, versions)])
        problems.add_cell_errors(
            "the language has no such version", table.rows["version"][~is_known]
        )
        for version, items in versions.items():
            where = f"version {version!r}" if version else "the language"
            words = set(items["item"][items["type"].isin(columns.STREAM_TYPES)])
            types = items[items["type"] != columns.STREAM_ONLY].groupby("item")["type"].first()
            probes = {"-".join(item): Probe(name, item) for item, name in types.items()}
            pairs[version] = []
            for row, *texts, _ in table.rows[
                row_versions.isin(["", version.casefold()])
            ].itertuples():
                names = ["-".join(parse_item(text, voice)[0]) or text for text in texts]
                if unknown_names := [name for name in names if name not in probes]:
                    message = format_unknown_name("probe", unknown_names[0], list(probes)[:200])
                    problems.add_error(f"{where} has an {message}", row)
                    continue
                target, foil = (probes[name] for name in names)
                if target == foil:
                    problems.add_error("the target and the foil are the same", row, names[0])
                elif foil.item in words and target.item not in words:
                    advice = "swap them, or give the row its version"
                    problems.add_error(f"in {where} only the foil is a word; {advice}", row)
                pairs[version].append(Pair(target, foil))
            if not pairs[version] and not problems.errors:
                problems.add_error(f"{where} has no row")
    return pairs


def create_trial_list(pairs: VersionPairs, probes: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return ``trials.csv``: each of `pairs` in both orders, with the files in `probes`.

    ``correct`` is the word's position, or 0 if neither probe is one.
    """
    rows = []
    for version, version_pairs in pairs.items():
        files = _index_files(probes, version)
        order = order_trials(len(version_pairs), create_rng(seed, "trials", version))
        for trial, (index, side) in enumerate(zip(*order, strict=True), 1):
            first, second, _ = version_pairs[index]
            a, b = (first, second) if side == 1 else (second, first)
            correct = side if first.type == "word" else 0
            items = "-".join(a.item), "-".join(b.item)
            rows.append((version, trial, files[a], files[b], a.type, b.type, *items, correct))
    pair_columns = ["sound_1", "sound_2", "type_1", "type_2", "item_1", "item_2"]
    table = pd.DataFrame(rows, columns=["version", "trial", *pair_columns, "correct"])
    return table if "version" in probes else table.drop(columns="version")


def create_participant_trials(
    pairs: VersionPairs, streams: pd.DataFrame, probes: pd.DataFrame, count: int, seed: int
) -> pd.DataFrame:
    """Return ``participant_trials.csv`` for `count` participants, who take `streams` in turn.

    It holds only numbers and file names, because experiment programs convert or evaluate text.
    """
    files = {}
    for version, version_pairs in pairs.items():
        file_by_probe = _index_files(probes, version)
        tested_pairs = (pair for pair in version_pairs if pair.is_tested)
        files[version] = np.array(
            [[file_by_probe[a], file_by_probe[b]] for a, b, _ in tested_pairs]
        )
    if (row_count := 2 * count * max(map(len, files.values()))) > MAX_PARTICIPANT_TRIALS:
        raise InputError(
            f"participants = {count} gives {row_count:,} trials in all, and the limit is "
            f"{MAX_PARTICIPANT_TRIALS:,}; lower it, or give fewer trials"
        )
    stream_rows = streams.sort_values("order", kind="stable").to_dict("records")
    tables = []
    for number in range(1, count + 1):
        stream = stream_rows[(number - 1) % len(stream_rows)]
        pair_files = files[stream.get("version", "")]
        indices, sides = order_trials(len(pair_files), create_rng(seed, "participant", number))
        trials = {
            "participant": number,
            "trial_number": np.arange(len(sides)) + 1,
            "file_1": pair_files[indices, sides - 1],
            "file_2": pair_files[indices, 2 - sides],
            "correct": sides,
            "stream_file": stream["file"],
        }
        tables.append(pd.DataFrame(trials))
    return pd.concat(tables, ignore_index=True)


def _index_files(probes: pd.DataFrame, version: str) -> dict[Probe, str]:
    rows = columns.split_versions(probes)[version].itertuples()
    return {Probe(row.type, tuple(row.item.split("-"))): row.file for row in rows}


def export_trials(trials: pd.DataFrame, participant_trials: pd.DataFrame, directory: Path) -> None:
    """Write both tables to `directory`, with ``experiment.html`` and the scripts that it loads."""
    write_table(trials, directory / "trials.csv")
    write_table(participant_trials, directory / "participant_trials.csv")
    records = participant_trials.to_json(orient="records", lines=True).replace("}\n", "},\n")
    texts = {
        "trials.json": json.dumps(trials.to_dict("records"), indent=1),
        # A page that is opened as a file may load a script, but may not fetch a table.
        "participant_trials.js": f"const PARTICIPANT_TRIALS = [\n{records}];\n",
        "experiment.html": (DATA_DIRECTORY / "experiment.html").read_text("utf-8"),
    }
    for name, text in texts.items():
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
    (directory / "jspsych").mkdir(exist_ok=True)
    for path in (DATA_DIRECTORY / "jspsych").iterdir():
        shutil.copyfile(path, directory / "jspsych" / path.name)
