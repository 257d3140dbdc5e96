"""CUDA beside the CPU of the same machine: the answers, the speed, and snapshots that cross over.

python benchmarks/devices.py STREAM SET     (a stream, and a detection set)
"""

import itertools
import time

import numpy as np
import typer
from speed import median_ms, show

from cl_learner import Learner
from cl_learner.evaluation.finding import score
from cl_learner.streams import open_stream
from cl_learner.streams.detection import open_detection_set, teach_boxes

DEVICES = ("cpu", "cuda")


def on(device: str, learner: Learner) -> Learner:
    return Learner.restore(learner.snapshot(), learner.settings.changed({"device": device}))


def naming(source: str, config: str) -> None:
    stream = open_stream(source)
    images, truths = [e.load() for e in stream.test], np.array([e.label for e in stream.test])
    sessions = [([e.load() for e in each], [e.label for e in each]) for each in stream.sessions]
    jobs = {}
    for teacher in DEVICES:
        learner, start = Learner(config=config, device=teacher), time.perf_counter()
        for frames, labels in sessions:
            learner.learn(frames, labels)
            learner.end_session()
        print(f"{config} learns on {teacher} in {time.perf_counter() - start:.1f} s")
        for device in DEVICES:
            right = np.mean(truths == [each.label for each in on(device, learner).predict(images)])
            print(f"  run on {device}: {right:.1%} right", flush=True)
        jobs[teacher] = lambda learner=learner: learner.predict(images[:1])
    show("Predicting one frame", median_ms(jobs, rounds=4, burst=15))


def finding(source: str) -> None:
    scenes, jobs = open_detection_set(source), {}
    images, truths = zip(*(scene.load() for scene in scenes.test), strict=True)
    frames = itertools.cycle(images)
    for teacher in DEVICES:
        learner = Learner(config="find", device=teacher)
        for label in scenes.labels:
            teach_boxes(learner, scenes.train, label)
        learner.find([])
        for device in DEVICES:
            scores = score(truths, on(device, learner).find(images, min_score=0))
            print(
                f"Taught on {teacher}, run on {device}: AP50 {scores.ap50:.1f}, found "
                f"{scores.recall:.1f}%, {scores.false_boxes_per_frame:.2f} false boxes a frame",
                flush=True,
            )
        jobs[teacher] = lambda learner=learner: learner.find([next(frames)])
    show("Searching one frame", median_ms(jobs, rounds=4, burst=len(images)))


def main(stream: str, detection_set: str) -> None:
    finding(detection_set)
    for config in ("analytic", "cwr", "finetune/cwr", "finetune/bocl"):
        naming(stream, config)


if __name__ == "__main__":
    typer.run(main)
