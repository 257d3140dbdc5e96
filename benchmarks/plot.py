"""Draws the README's picture of the presets from results.csv.

python benchmarks/plot.py docs/images/presets.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from results import Column, methods_of, read_results, scores_by_seed

PANELS = (
    Column(
        "30 grocery products, one after another:\nfinal accuracy (%)", "grocery", "final_accuracy"
    ),
    Column("Traffic signs from a car:\naccuracy averaged over the drive (%)", "signs", "amca"),
)


def main(out: str) -> None:
    lines, figure = read_results(), Figure(figsize=(8, 3.6), dpi=110, layout="constrained")
    methods = [name for name in methods_of(PANELS[:1]) if name in methods_of(PANELS[1:])]
    methods.sort(key=lambda method: np.mean(scores_by_seed(lines, PANELS[0], method)))
    colours = ["tab:blue" if name in ("analytic", "cwr", "bocl") else "silver" for name in methods]
    for axes, column in zip(figure.subplots(1, 2, sharey=True), PANELS, strict=True):
        scores = [scores_by_seed(lines, column, method) for method in methods]
        means, lowest, highest = (np.array([*map(of, scores)]) for of in (np.mean, min, max))
        bars = axes.barh(methods, means, xerr=np.abs([lowest, highest] - means), color=colours)
        axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.set_title(column.heading, loc="left", fontsize=10)
        axes.set_xlim(0, 105)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
