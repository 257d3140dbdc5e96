"""Draws accuracy against compute from `cl-learner bench` and avalanche_rivals.py results.

python benchmarks/plot.py OUT.png FOLDER...
"""

import json
import math
import sys
from pathlib import Path

from matplotlib.figure import Figure


def main(out: str, *folders: str) -> None:
    figure = Figure(figsize=(7.5, 4), dpi=110, layout="constrained")
    axes, drawn = figure.subplots(), []
    for folder in folders:
        for row in json.loads((Path(folder) / "results.json").read_text())["rows"]:
            run = row["runs"][0]
            frames = sum(sum(session["taught"].values()) for session in run["sessions"])
            point = (1000 * run["learn_seconds"] / frames, run["amca"])
            rival = row["name"].startswith("Avalanche")
            name = row["name"].split()[1] if rival else run["settings"]["strategy"]
            colour = "tab:gray" if rival else "tab:blue"
            axes.scatter(*point, color=colour, marker="s" if rival else "o")
            crowded = any(math.dist(point, other) < 1.5 for other in drawn)
            offset, side = ((-6, -3), "right") if crowded else ((6, -3), "left")
            axes.annotate(name, point, offset, textcoords="offset points", color=colour, ha=side)
            drawn.append(point)
    axes.set_xlabel("Milliseconds of learning a frame, on one core")
    axes.set_ylabel("AMCA (%)")
    axes.set_title("cl_learner (circles) and Avalanche (squares)", loc="left")
    axes.margins(x=0.2)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
