"""What int8 changes: the default backbone's features, its answers and its speed, on held-out takes.

python benchmarks/int8.py STREAM
"""

from collections.abc import Sequence

import numpy as np
import typer
from accuracy import by_class
from speed import median_ms, show

from cl_learner import Learner
from cl_learner.streams import Sample, hold_out, open_stream
from cl_learner.vision.resize import resize_batch

ENGINES = {"float32": "onnx", "int8": "int8"}


def taught(engine: str, samples: Sequence[Sample]) -> Learner:
    learner = Learner(engine=engine)
    learner.learn([sample.load() for sample in samples], [sample.label for sample in samples])
    return learner


def main(source: str) -> None:
    stream = hold_out(open_stream(source))
    images, truths = [s.load() for s in stream.test], np.array([s.label for s in stream.test])
    fresh = {name: Learner(engine=engine) for name, engine in ENGINES.items()}
    exact, rounded = (learner.encode(images).astype(float) for learner in fresh.values())
    within = np.mean([exact[truths == label].var(0, ddof=1).sum() for label in set(truths)])
    print(f"Squared distance to float32's features: {np.square(exact - rounded).sum(1).mean():.4f}")
    print(f"Between two pictures of one class: {2 * within:.4f}")

    classes = list(by_class(stream).values())
    halves = [[sample for samples in classes[turn::2] for sample in samples] for turn in (0, 1)]
    for first, second in (("float32", "float32"), ("int8", "int8"), ("float32", "int8")):
        memory = taught(ENGINES[first], halves[0])
        memory.merge(taught(ENGINES[second], halves[1]))
        for name, engine in ENGINES.items():
            found = Learner.restore(
                memory.snapshot(), memory.settings.changed({"engine": engine})
            ).predict(images)
            right = np.mean(truths == [each.label for each in found])
            unknown = np.mean([not each.known for each in found])
            print(f"Taught in {first} and {second}, run in {name}: {right:.1%} right, ", end="")
            print(f"{unknown:.1%} unknown", flush=True)

    pixels = resize_batch(images[:1], memory.settings)
    runs = {name: learner.strategy.engine.run for name, learner in fresh.items()}
    jobs = {name: lambda run=run: run(pixels) for name, run in runs.items()}
    show("One frame", median_ms(jobs, rounds=5, burst=10))


if __name__ == "__main__":
    typer.run(main)
