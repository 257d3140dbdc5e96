"""How accuracy, calibration and rejection grow with the photos taught of each class.

python benchmarks/accuracy.py STREAM [--config PRESET] [--holdout]
"""

from collections import defaultdict
from typing import Annotated

import numpy as np
import typer

from cl_learner import Learner
from cl_learner.evaluation import metrics
from cl_learner.settings import parse_assignments
from cl_learner.streams import hold_out, open_stream


def main(
    source: str,
    config: str = "analytic",
    holdout: bool = False,
    shots: Annotated[list[int] | None, typer.Option()] = None,
    assignments: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    stream = hold_out(open_stream(source)) if holdout else open_stream(source)
    learner = Learner(config=config, **parse_assignments(assignments or []))
    by_class = defaultdict(list)
    for session in stream.sessions:
        for sample in session:
            by_class[sample.label].append(sample)
    shots = shots or [1, 5, 20]
    lessons = {
        label: learner.encode([sample.load() for sample in samples[: max(shots)]])
        for label, samples in by_class.items()
    }
    test, unknown = (
        learner.encode([sample.load() for sample in part]) for part in (stream.test, stream.unknown)
    )
    truths = [sample.label for sample in stream.test]

    print("photos  accuracy  calibration error  AUROC  known rejected  unknown rejected")
    for count in shots:
        for label, samples in lessons.items():
            learner.learn_encoded(samples[:count], [label] * len(samples[:count]))
        known, strange = learner.predict_encoded(test), learner.predict_encoded(unknown)
        confusion = metrics.confusion(truths, [found.label for found in known])
        hits = [found.label == truth for found, truth in zip(known, truths, strict=True)]
        figures = [
            np.mean(list(metrics.class_accuracies(confusion).values())),
            metrics.calibration_error([found.score for found in known], hits),
            metrics.auroc([p.novelty for p in known], [p.novelty for p in strange]),
            *(metrics.share([not found.known for found in part]) for part in (known, strange)),
        ]
        print(count, *("-" if figure is None else f"{figure:.3f}" for figure in figures), sep="\t")
        for label in lessons:
            learner.forget(label)


if __name__ == "__main__":
    typer.run(main)
