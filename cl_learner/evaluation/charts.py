"""The report's charts, as SVG whose text the browser draws, in whatever script it is."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cl_learner.evaluation.metrics import NO_ANSWER
from cl_learner.evaluation.results import Row

# Each pair of colour and marker is different up to 70 rows. The glyphs are for the page's legend.
_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd"),
    *("#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf"),
)
_MARKERS = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"), ("*", "★"), ("P", "✚"))
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cl_learner",
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_LONGEST_TICK = 28
_MOST_CLASSES_DRAWN = 150
_MOST_CLASSES_NUMBERED = 20


def legend_key(index: int) -> tuple[str, str]:
    """The colour and the glyph of a row."""
    return _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)][1]


def accuracy_per_session(rows: Sequence[Row]) -> Markup:
    with _chart(5.6, 3.6) as axes:
        for index, row in enumerate(rows):
            curves = _accuracy_curves(row)
            sessions, mean = np.arange(1, curves.shape[1] + 1), curves.mean(axis=0)
            spread = curves.std(axis=0, ddof=1) if len(curves) > 1 else 0
            (line,) = axes.plot(sessions, mean, **_pen(index))
            band = (mean - spread, mean + spread)
            axes.fill_between(sessions, *band, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _label_accuracy_axes(axes, "Session")
        return _svg(axes)


def accuracy_against_time(rows: Sequence[Row]) -> Markup:
    with _chart(5.6, 3.6) as axes:
        totals = []
        for index, row in enumerate(rows):
            accuracy = _accuracy_curves(row).mean(axis=0)
            seconds = [
                [session.learn_seconds for session in run.sessions[: len(accuracy)]]
                for run in row.runs
            ]
            elapsed = np.mean(seconds, axis=0).cumsum()
            axes.plot(elapsed, accuracy, **_pen(index))
            totals.extend(elapsed[-1:])
        if totals and max(totals) > 20 * min(totals) > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        else:
            axes.set_xlim(left=0)
        _label_accuracy_axes(axes, "Seconds spent learning")
        return _svg(axes)


def confusion_matrix(row: Row) -> Markup:
    """What was said in the last test, summed over seeds; with too many classes, a note."""
    counts = row.said
    truths = [name for name in (*row.runs[0].classes, NO_ANSWER) if name in counts]
    named = filter(None, [*truths, *(name for line in counts.values() for name in line)])
    answers = [*dict.fromkeys(named), NO_ANSWER]
    if not truths or len(answers) > _MOST_CLASSES_DRAWN:
        return Markup("<p>Too large to draw: see results.json.</p>")
    shares = np.array([[counts[truth].get(name, 0) for name in answers] for truth in truths])
    shares = 100 * shares / shares.sum(axis=1, keepdims=True)
    numbered = len(answers) <= _MOST_CLASSES_NUMBERED
    cell, font = (0.34, 9) if numbered else (0.18, 8) if len(answers) <= 50 else (0.11, 7)
    with _chart(cell * len(answers), cell * len(truths)) as axes:
        axes.set_position((0, 0, 1, 1))
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
        columns = [_tick(name) or "(unknown)" for name in answers]
        lines = [_tick(name) or "(never taught)" for name in truths]
        axes.set_xticks(range(len(answers)), columns, rotation=90, fontsize=font)
        axes.set_yticks(range(len(truths)), lines, fontsize=font)
        axes.axvline(len(answers) - 1.5, color="#bbbbbb", linewidth=0.8)
        if NO_ANSWER in truths:
            axes.axhline(len(truths) - 1.5, color="#bbbbbb", linewidth=0.8)
        axes.set(xlabel="Said", ylabel="True")
        axes.spines[:].set(visible=True, color="#bbbbbb")
        for y, x in np.argwhere(shares >= 0.5) if numbered else ():
            ink = "white" if shares[y, x] > 55 else "black"
            axes.text(x, y, f"{shares[y, x]:.0f}", ha="center", va="center", color=ink, size=8)
        return _svg(axes)


def _accuracy_curves(row: Row) -> np.ndarray:
    """Seeds by sessions, as far as every seed got."""
    played = row.sessions_played
    curves = [[session.accuracy for session in run.sessions[:played]] for run in row.runs]
    return np.array(curves, dtype=float)


def _pen(index: int) -> dict:
    marker = _MARKERS[index % len(_MARKERS)][0]
    return {"color": legend_key(index)[0], "marker": marker, "markersize": 5}


def _label_accuracy_axes(axes: Axes, xlabel: str) -> None:
    axes.set(xlabel=xlabel, ylabel="Mean class accuracy, %")
    axes.set_ylim(top=min(axes.get_ylim()[1], 102))
    axes.grid(alpha=0.25)


def _tick(label: str) -> str:
    half = _LONGEST_TICK // 2
    return label if len(label) <= _LONGEST_TICK else f"{label[:half]}…{label[1 - half :]}"


@contextmanager
def _chart(width: float, height: float) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # matplotlib's font only measures the text, so a glyph that it lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure(figsize=(width, height)).add_subplot()


def _svg(axes: Axes) -> Markup:
    text = io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(text, format="svg", bbox_inches="tight", pad_inches=0.15, metadata=unsigned)
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])  # matplotlib has escaped the labels.
