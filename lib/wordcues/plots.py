"""The book's style (the colour-blind-safe Okabe-Ito palette), and plots that chapters share."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import mlab
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from wordcues.stats import compute_error_bars, concat_with_keys, summarize
from wordcues.stimuli.lexicon import Lexicon
from wordcues.synthesis.phones import SAMPLE_RATE, SAMPLES_PER_MS

BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#8C8C8C"
COLOUR_CYCLE = [BLUE, ORANGE, GREEN, PINK, RED, SKY, BLACK, GREY]
#: The fixed colour of each category; usable as seaborn's ``palette``.
COLOURS = {
    **dict.fromkeys(["word", "short", "calibrated", "replicated", "holds"], BLUE),
    **dict.fromkeys(["part-word", "long", "inconclusive"], ORANGE),
    **dict.fromkeys(["gapped", "not replicated", "fails"], RED),
    **dict.fromkeys(["continuous", "replicated after calibration"], SKY),
    **dict.fromkeys(["published", "people"], BLACK),
    **dict.fromkeys(["a_priori", "ideal", "not testable", "undecided"], GREY),
    "rule": GREEN,
    "class": PINK,
}
FIGURE_WIDTH = 6.0  # inches: narrow enough that the text stays legible on a phone
_UNIT_MARKERS = {"short": "o", "long": "s"}  # of the lexical unit of each word in a pair
_POINT_TITLES = (
    "AP1: end of short word",
    "AP2: before next vowel",
    "AP3: that vowel",
    "AP4: end of word",
)
#: By each panel's title, a table from `trials.time_course` and the labels of its segments.
CoursePanels = Mapping[str, tuple[pd.DataFrame, Sequence[str]]]


def apply_style() -> None:
    """Set matplotlib's global style. The background stays white, in a dark theme too."""
    rc_params = {
        "figure.constrained_layout.use": True,
        "figure.figsize": (FIGURE_WIDTH, 3.2),
        "savefig.dpi": 140,
        "svg.fonttype": "none",  # text is not converted to paths
        "svg.hashsalt": "wordcues",
        "savefig.facecolor": "white",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "text.parse_math": False,  # a $ in a user's label is literal
    }
    plt.style.use("default")  # overrides the user's matplotlibrc
    sns.set_theme("notebook", "ticks", COLOUR_CYCLE, "DejaVu Sans", font_scale=0.92, rc=rc_params)


def assign_colours(names: Iterable[str]) -> list[str]:
    """Return the entry in `COLOURS` for each of `names`, or else the next unused colour."""
    fixed = [COLOURS.get(name) for name in names]
    unused = cycle([colour for colour in COLOUR_CYCLE if colour not in fixed] or COLOUR_CYCLE)
    return [colour or next(unused) for colour in fixed]


def format_label(value: object) -> str:
    """Return `value` as the text of a tick or a legend entry."""
    return "a priori" if value == "a_priori" else str(value)


def format_word_label(word: str, lexicon: Lexicon) -> str:
    """Return `word` in at most 18 characters, as its phones in `lexicon` if a glyph is missing."""
    glyphs = get_font(findfont(FontProperties())).get_charmap()
    text = word if all(ord(letter) in glyphs for letter in word) else "".join(lexicon.words[word])
    return text if len(text) <= 18 else text[:17] + "…"


def create_panels(
    rows: int = 1, columns: int = 1, *, height: float = 3.2, **options: Any
) -> tuple[Figure, Any]:
    """Return ``plt.subplots(rows, columns, **options)`` at `FIGURE_WIDTH` by `height` inches."""
    return plt.subplots(rows, columns, figsize=(FIGURE_WIDTH, height), **options)


def add_legend(figure: Figure, ax: Axes) -> None:
    """Put the legend of `ax` above `figure`, where it covers no data."""
    handles, labels = ax.get_legend_handles_labels()
    if legend := ax.get_legend():
        legend.remove()
    column_count = 3 if len(labels) > 4 else len(labels) or 1
    figure.legend(handles, labels, loc="outside upper center", ncols=column_count)


def plot_spectrogram(ax: Axes, sound: np.ndarray, *, top_khz: float = 6) -> None:
    """Plot a wide-band spectrogram of `sound` up to `top_khz`, with a range of 60 dB."""
    emphasized = np.pad(np.diff(sound), (0, max(0, 257 - len(sound))))
    power = mlab.specgram(np.pad(emphasized, 48), 96, noverlap=96 - SAMPLES_PER_MS, pad_to=256)[0]
    levels_db = 10 * np.log10(np.maximum(power, 1e-6 * np.max(power) + 1e-30))
    extent = (0, len(sound) / SAMPLES_PER_MS, 0, SAMPLE_RATE / 2000)
    ax.imshow(levels_db, origin="lower", aspect="auto", cmap="gray_r", extent=extent)
    ax.set(ylim=(0, top_khz), xlabel="Time (ms)", ylabel="Frequency (kHz)")


def label_syllables(
    ax: Axes, words: Sequence[Sequence[str]], syllable_ms: int, *, gap_ms: int = 0
) -> None:
    """Write the syllables of `words` above `ax`, `syllable_ms` apart and `gap_ms` between words."""
    transform = ax.get_xaxis_transform()
    centre_ms = syllable_ms / 2
    for word in words:
        for syllable in word:
            ax.text(centre_ms, 1, syllable, transform=transform, ha="center", va="bottom")
            centre_ms += syllable_ms
        centre_ms += gap_ms


def plot_curves(ax: Axes, table: pd.DataFrame, x: str, y: str, hue: str) -> None:
    """Plot the mean of `table`'s column `y` against `x` for each `hue`, with its 95% band."""
    groups = summarize(table, y, by=[hue, x]).groupby(hue, sort=False)
    for (name, rows), colour in zip(groups, assign_colours(table[hue].unique()), strict=True):
        rows = rows.sort_values(x)
        ax.plot(rows[x], rows["ours"], color=colour, label=format_label(name), marker=".")
        ax.fill_between(rows[x], rows["low"], rows["high"], color=colour, alpha=0.2, linewidth=0)


def plot_intervals(
    ax: Axes, summary: pd.DataFrame, y: str, hue: str | None = None, *, chance: float | None = 50
) -> np.ndarray:
    """Plot the intervals in `summary` by its columns `y` and `hue`, with a line at any `chance`.

    Returns the y coordinate of each row.
    """
    y_indices, y_names = pd.factorize(summary[y])
    hue_indices, hue_names = pd.factorize(summary[hue] if hue else np.full(len(summary), ""))
    offsets = (hue_indices - (len(hue_names) - 1) / 2) * min(0.25, 0.7 / len(hue_names))
    positions = y_indices + offsets
    for index, colour in enumerate(assign_colours(hue_names)):
        mask = hue_indices == index
        x, errors = summary["ours"][mask], compute_error_bars(summary[mask])
        label = format_label(hue_names[index])
        ax.errorbar(x, positions[mask], xerr=errors, c=colour, fmt="o", ms=4.5, label=label)
    if chance is not None:
        ax.axvline(chance, color=BLACK, linewidth=0.6, zorder=0)
    ax.set_yticks(range(len(y_names)), [format_label(name) for name in y_names])
    ax.set_ylim(len(y_names) - 0.5, -0.5)
    return positions


def plot_preferences(summary: pd.DataFrame) -> Figure:
    """Plot each learner's choices and its control's, for the first 15 pairs in `summary`."""
    rows = summary.assign(pair=summary["first"].str[:20] + " vs\n" + summary["second"].str[:20])
    rows = rows[rows["pair"].isin(rows["pair"].unique()[:15])]
    figure, ax = create_panels(height=1.4 + 0.15 * len(rows) + 0.2 * rows["pair"].nunique())
    positions = plot_intervals(ax, rows, "pair", "learner")
    ax.plot(rows["control"], positions, "x", color=BLACK, label="shuffled control", zorder=5)
    ax.set(xlim=(-2, 102), xlabel="Trials in which the first is chosen (%)")
    add_legend(figure, ax)
    return figure


def plot_pair_effects(effects: pd.DataFrame, lexicon: Lexicon) -> Figure:
    """Plot the context `effects` of the embedded pairs of `lexicon`, the largest first."""
    rows = effects.sort_values("ours", ascending=False).assign(rank=range(len(effects)))
    words = rows[["short_word", "long_word"]].map(format_word_label, lexicon=lexicon)
    figure, ax = create_panels(height=1 + 0.2 * len(rows))
    positions = plot_intervals(ax, rows, "rank", chance=None)  # truncated labels may be equal
    ax.set_yticks(positions, words["short_word"] + " / " + words["long_word"])
    ax.axvline(0, color=GREY, lw=0.8)
    ax.set(xlabel="Context effect (activation)")
    return figure


def compute_course_means(panels: CoursePanels) -> pd.DataFrame:
    """Return each unit's 95% interval and ``ideal`` activation at each segment of `panels`."""
    from wordcues.studies.trials import IDEAL_OBSERVER  # slow to import

    keys = ["unit", "segment"]
    summaries = {}
    for title, (table, _) in panels.items():
        means = table.groupby([*keys, "network"], sort=False, as_index=False)["activation"].mean()
        is_ideal = means["network"] == IDEAL_OBSERVER
        ideal = means[is_ideal].set_index(keys)["activation"].rename("ideal")
        summaries[title] = summarize(means[~is_ideal], "activation", by=keys).join(ideal, on=keys)
    return concat_with_keys(summaries, "panel")


def plot_courses(panels: CoursePanels, *, ends: Sequence[int] | None = None) -> Figure:
    """Plot `panels` in two columns, with a line at the shared syllable's `ends` (default: 3)."""
    row_count = ceil(len(panels) / 2)
    figure, axes = create_panels(row_count, 2, height=0.6 + 2.3 * row_count, sharey=True)
    means = compute_course_means(panels)
    for index, (ax, title) in enumerate(zip(axes.flat, panels, strict=True)):
        for unit, rows in means[means["panel"] == title].groupby("unit"):
            x, errors = rows["segment"], compute_error_bars(rows)
            colour, marker = COLOURS[unit], _UNIT_MARKERS[unit]
            ax.plot(x, rows["ideal"], color=colour, lw=7, alpha=0.25)
            ax.errorbar(x, rows["ours"], errors, c=colour, elinewidth=0.8, marker=marker, ms=4)
        _, segments = panels[title]
        ax.set_xticks(range(len(segments)), list(segments))
        ax.set(ylim=(-0.03, 1.05), xlabel="Input segment")
        ax.axvline(ends[index] if ends else 3, color=GREY, ls=":", lw=1)
        ax.set_title(title, loc="left", fontsize="small")
        if index % 2 == 0:
            ax.set_ylabel("Activation (0 to 1)")
    handles = [
        Line2D([], [], color=COLOURS[unit], marker=marker, label=f"{unit} word's unit")
        for unit, marker in _UNIT_MARKERS.items()
    ]
    handles.append(Line2D([], [], color=GREY, lw=7, alpha=0.35, label="ideal observer"))
    figure.legend(handles=handles, loc="outside upper center", ncols=3, columnspacing=1)
    return figure


def compute_priming_means(activations: pd.DataFrame, ideal: pd.DataFrame) -> pd.DataFrame:
    """Return each cell's ``mean`` and ``sem`` over networks in `activations`, and its `ideal`."""
    keys = ["point", "stimulus", "unit"]
    network_means = activations.groupby([*keys, "network"])["activation"].mean()
    summary = network_means.groupby(keys).agg(["mean", "sem"])
    return summary.assign(ideal=ideal.groupby(keys)["activation"].mean()).reset_index()


def plot_priming(
    activations: pd.DataFrame, ideal: pd.DataFrame, titles: Sequence[str] = _POINT_TITLES
) -> Figure:
    """Plot `activations` and `ideal` from `trials.priming` under `titles` (Figs. 6.6b-6.9b)."""
    figure, axes = create_panels(2, 2, height=5, sharey=True)
    lengths = list(_UNIT_MARKERS)
    points = compute_priming_means(activations, ideal).groupby("point")
    for ax, title, (_, rows) in zip(axes.flat, titles, points, strict=True):
        x = rows["stimulus"].map(lengths.index) + 0.4 * rows["unit"].map(lengths.index) - 0.2
        ax.bar(x, rows["mean"], 0.4, yerr=rows["sem"], color=assign_colours(rows["unit"]))
        ax.hlines(rows["ideal"], x - 0.2, x + 0.2, color=BLACK, lw=1.2, ls=":")
        ax.set_xticks([0, 1], [f"{length} word" for length in lengths])
        ax.set(xlabel="Stimulus", ylabel="Activation (0 to 1)", ylim=(0, 1.05))
        ax.set_title(title, loc="left", fontsize="small")
    patches = [Patch(color=COLOURS[unit], label=f"{unit} word's unit") for unit in lengths]
    line = Line2D([], [], color=BLACK, ls=":", label="ideal observer")
    figure.legend(handles=[*patches, line], loc="outside upper center", ncols=3, columnspacing=1)
    return figure
