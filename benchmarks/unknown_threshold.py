"""Whether the unknown threshold holds for few and many classes, photos and near-identical frames.

python benchmarks/unknown_threshold.py STREAM [--config PRESET] [--holdout] [--classes N ...]
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from typing import Annotated

import numpy as np
import typer
from accuracy import by_class, print_rows, scored, teaching

from cl_learner.evaluation.results import SAID
from cl_learner.inputs import Image
from cl_learner.settings import parse_assignments
from cl_learner.streams import Sample, Stream, hold_out, open_stream

Lesson = Callable[[list[Sample]], list[Sample]]
COLOURINGS = list(product((False, True), permutations(range(3))))


def still_frame(sample: Sample, seed: int) -> Image:
    """As a camera on a slightly shaking robot gives it."""
    rng, image = np.random.default_rng(seed), sample.load()
    top, left = rng.integers(0, 3, 2)
    image = image[top : len(image) - 2 + top, left : image.shape[1] - 2 + left]
    return (image + rng.integers(-4, 5, image.shape, np.int16)).clip(0, 255).astype(np.uint8)


def still_take(frames: int, samples: list[Sample]) -> list[Sample]:
    return [replace(samples[0], load=partial(still_frame, samples[0], n)) for n in range(frames)]


def recoloured_frame(sample: Sample, negative: bool, channels: Sequence[int]) -> Image:
    image = np.ascontiguousarray(sample.load()[..., channels])
    return 255 - image if negative else image


def recoloured(samples: Sequence[Sample], colourings: int) -> list[Sample]:
    """Each colouring of a class is a class of its own, as no set here has hundreds."""
    return [
        replace(each, label=f"{each.label} {index}", load=partial(recoloured_frame, each, *colours))
        for index, colours in enumerate(COLOURINGS[:colourings])
        for each in samples
    ]


def drawn(stream: Stream, count: int, colourings: int, lesson: Lesson, seed: int) -> Stream:
    """So many classes are taught, and the others are the strangers."""
    classes = by_class(stream)
    names = np.random.default_rng(seed).permutation(list(classes))[:count]
    lessons = [sample for name in names for sample in lesson(classes[name])]
    strangers = [sample for sample in stream.test if sample.label not in names]
    stream = replace(stream, test=recoloured(stream.test, colourings))
    return teaching(stream, recoloured(lessons, colourings), recoloured(strangers, colourings))


def main(
    source: str,
    config: str = "analytic",
    holdout: bool = False,
    classes: Annotated[list[int] | None, typer.Option()] = None,
    colourings: Annotated[int, typer.Option(min=1, max=len(COLOURINGS))] = 1,
    frames: int = 300,
    draws: int = 5,
    assignments: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    stream = hold_out(open_stream(source)) if holdout else open_stream(source)
    settings, rows = parse_assignments(assignments or []), []
    lessons: dict[str, Lesson] = {
        "1 photo": lambda samples: samples[:1],
        f"{frames} frames of one view": partial(still_take, frames),
        "up to 20 photos": lambda samples: samples[:20],
    }
    for count, (name, lesson) in product(classes or [2, 20], lessons.items()):
        streams = [drawn(stream, count, colourings, lesson, seed) for seed in range(draws)]
        title = f"{count * colourings} classes, {name}"
        rows.append(scored(title, streams, config=config, **settings))
    print_rows(rows, SAID)


if __name__ == "__main__":
    typer.run(main)
