"""The errors of 3D positions: true boxes on real depth, and drawn pens in front of real depth.

python benchmarks/positions.py YCB_DEPTH WALK
"""

from pathlib import Path

import numpy as np
import typer

from cl_learner.segmentation.segmenter import Segmenter
from harness.depth import PENS, pen_errors, real_backgrounds, ycb_errors


def main(ycb_depth: Path, walk: Path) -> None:
    errors = np.array(ycb_errors(ycb_depth))
    median, high = 100 * np.percentile(errors, [50, 90])
    print(f"{len(errors)} boxes: median {median:.1f} cm, 90th percentile {high:.1f} cm, ", end="")
    print(f"{(errors == 1).sum()} without a position")
    for how in PENS:
        errors = pen_errors(real_backgrounds(walk), how, count=300, seed=2, segmenter=Segmenter(0))
        right, wrong = (errors <= 0.05).mean(), (errors > 0.05).mean()
        print(f"A pen {how}: {right:.1%} right, {1 - right - wrong:.1%} none, {wrong:.1%} wrong")


if __name__ == "__main__":
    typer.run(main)
