"""Whether the unknown line holds for few and many classes, photos and near-identical frames.

python benchmarks/unknown_line.py STREAM [--config PRESET] [--holdout]
"""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
import typer
from accuracy import by_class, print_rows, scored, teaching

from cl_learner.evaluation.summary import SAID
from cl_learner.inputs import Image
from cl_learner.settings import parse_assignments
from cl_learner.streams import Sample, Stream, hold_out, open_stream

FRAMES, DRAWS = 300, 5


def still_frame(sample: Sample, seed: int) -> Image:
    """As a camera on a slightly shaking robot gives it."""
    rng, image = np.random.default_rng(seed), sample.load()
    top, left = rng.integers(0, 3, 2)
    image = image[top : len(image) - 2 + top, left : image.shape[1] - 2 + left]
    return (image + rng.integers(-4, 5, image.shape, np.int16)).clip(0, 255).astype(np.uint8)


def still_take(samples: list[Sample]) -> list[Sample]:
    return [replace(samples[0], load=partial(still_frame, samples[0], n)) for n in range(FRAMES)]


LESSONS = {
    "1 photo": lambda samples: samples[:1],
    f"{FRAMES} frames of one view": still_take,
    "up to 20 photos": lambda samples: samples[:20],
}


def drawn(stream: Stream, count: int, lesson: str, seed: int) -> Stream:
    """So many classes are taught, and the others are the strangers."""
    classes = by_class(stream)
    names = np.random.default_rng(seed).permutation(list(classes))[:count]
    lessons = [sample for name in names for sample in LESSONS[lesson](classes[name])]
    strangers = [sample for sample in stream.test if sample.label not in names]
    return teaching(stream, lessons, strangers)


def main(
    source: str,
    config: str = "analytic",
    holdout: bool = False,
    classes: Annotated[list[int] | None, typer.Option()] = None,
    assignments: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    stream = hold_out(open_stream(source)) if holdout else open_stream(source)
    settings, rows = parse_assignments(assignments or []), []
    for count in classes or [2, 20]:
        for lesson in LESSONS:
            streams = [drawn(stream, count, lesson, seed) for seed in range(DRAWS)]
            rows.append(scored(f"{count} classes, {lesson}", streams, config=config, **settings))
    print_rows(rows, SAID)


if __name__ == "__main__":
    typer.run(main)
