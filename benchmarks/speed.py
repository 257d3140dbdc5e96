"""Speed of the default learner beside its yardsticks, in one run, on 640 x 480 frames.

python benchmarks/speed.py     (the Avalanche rows need the avalanche extra)
"""

import importlib.util
import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torchvision
from torchvision import transforms

from cl_learner import Learner
from cl_learner.settings import resolve
from cl_learner.vision.resize import resize_batch
from harness.tiny import THINGS, pictures

FRAMES = {thing: pictures(thing, 40, size=(480, 640)) for thing in THINGS}


def median_ms(jobs: dict[str, Callable[[], object]], rounds: int, burst: int) -> dict[str, float]:
    """The jobs take turns, so that a noisy moment hits them all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            # The last job's threads may still be spinning, so the first call is not timed.
            job()
            for _ in range(burst):
                start = time.perf_counter()
                job()
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(values) for name, values in times.items()}


def show(title: str, times: dict[str, float]) -> None:
    print(f"\n{title}")
    first = next(iter(times.values()))
    for name, milliseconds in times.items():
        print(f"  {name:44}{milliseconds:9.1f} ms {milliseconds / first:7.2f} x", flush=True)


def filled(classes: int, samples: int) -> tuple[Learner, Callable[[], object]]:
    """A learner with a long past of noisy copies of real features, and one further lesson."""
    learner, rng = Learner(), np.random.default_rng(0)
    base = learner.encode([frames[0] for frames in FRAMES.values()])
    centres = base[rng.integers(len(base), size=classes)] + rng.normal(
        0, 0.01, (classes, len(base.T))
    )
    turn = itertools.cycle(range(classes))

    def lesson(count: int = 10) -> object:
        rows = centres[index := next(turn)] + rng.normal(0, 0.008, (count, len(base.T)))
        return learner.learn_encoded(rows.astype(np.float16), [str(index)] * count)

    for _ in range(samples // 20):
        lesson(20)
    return learner, lesson


def usual_node() -> Callable[[np.ndarray], object]:
    # Only its time matters, so its network needs no trained weights.
    network = torchvision.models.resnet18().eval()
    steps = [transforms.ToPILImage(), transforms.Resize(256), transforms.CenterCrop(224)]
    prepare = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(0.45, 0.23)])
    return torch.inference_mode()(lambda frame: network(prepare(frame)[None]).argmax())


def predicting() -> None:
    learner, _ = filled(30, 600)
    frames = itertools.cycle(FRAMES[THINGS[0]])
    pixels = resize_batch([next(frames)], learner.settings)
    usual = usual_node()
    others = {
        "analytic in float32": Learner(engine="onnx"),
        "accurate": Learner(config="accurate"),
    }
    for other in others.values():
        other.learn([FRAMES[thing][0] for thing in THINGS], THINGS)
    jobs = {
        "analytic": lambda: learner.predict([next(frames)]),
        "its bare backbone": lambda: learner.strategy.engine.run(pixels),
        "torchvision, eager ResNet-18, 224 px": lambda: usual(next(frames)),
        **{name: lambda each=each: each.predict([next(frames)]) for name, each in others.items()},
    }
    show("Predicting one frame", median_ms(jobs, rounds=8, burst=10))


def turn_ms(learner: Any, turn: int) -> float:
    """The mean time to predict and then learn ten frames of each thing, which no turn repeats."""
    lessons = {
        thing: [np.roll(frame, turn, axis=1) for frame in frames[turn % 4 :: 4]]
        for thing, frames in FRAMES.items()
    }
    time.sleep(0.1)  # The last learner's threads may still be spinning.
    start = time.perf_counter()
    for thing, images in lessons.items():
        learner.predict(images)
        learner.learn(images, [thing] * len(images))
    return 1000 * (time.perf_counter() - start) / len(lessons)


def learning() -> None:
    learners: dict[str, Any] = {"analytic": Learner()}
    learners["analytic, altered_views=0"] = Learner(altered_views=0)
    learners["cwr"] = Learner("cwr")
    learners["finetune/cwr, 64 px"] = Learner(config="finetune/cwr")
    learners["finetune/cwr, 128 px"] = Learner(config="finetune/cwr", image_size=128, stages=[4])
    if importlib.util.find_spec("avalanche"):
        from avalanche_rivals import StreamingLda

        learners["Avalanche StreamingLDA, last layer, 128 px"] = StreamingLda(
            resolve(strategy="slda"), len(THINGS) + 1
        )
        learners["Avalanche StreamingLDA, analytic's features"] = StreamingLda(
            resolve(), len(THINGS) + 1
        )
    for learner in learners.values():
        # With only a few samples, Avalanche's pseudo-inverse fails to converge.
        learner.learn(pictures("white burst", 200), ["white burst"] * 200)
        learner.end_session()
    # Means, as altered views are made now and then, and more often in a class's first lessons.
    turns = np.array([[turn_ms(each, turn) for each in learners.values()] for turn in range(20)])
    for title, part in (("first 50", turns[:5]), ("next 150", turns[5:]), ("200", turns)):
        times = dict(zip(learners, part.mean(0), strict=True))
        show(f"Predicting and learning 10 frames, over the {title} frames of each class", times)


def scaling() -> None:
    frame, predict, update = FRAMES[THINGS[0]][:1], {}, {}
    for classes, samples in ((30, 10_000), (30, 100_000), (300, 10_000)):
        learner, lesson = filled(classes, samples)
        name = f"{classes} classes, {samples:,} samples"
        predict[name] = lambda learner=learner: learner.predict(frame)
        update[name] = lambda learner=learner, go=lesson: (go(), learner.strategy.classifier())
    show("Predicting one frame, after a long past", median_ms(predict, rounds=5, burst=10))
    show("Adding 10 encoded frames and solving", median_ms(update, rounds=4, burst=5))


if __name__ == "__main__":
    predicting()
    learning()
    scaling()
