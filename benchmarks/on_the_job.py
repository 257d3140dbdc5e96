"""Learning on the job, on real footage. Each command takes --strategy.

python benchmarks/on_the_job.py corrections WALK     through the real node
python benchmarks/on_the_job.py questions SET        a simulated user, on a set with boxes
python benchmarks/on_the_job.py tracks CLIP ROOMS    with --backwards, the clip is played so
python benchmarks/on_the_job.py laps WALK
python benchmarks/on_the_job.py health STREAM

With --taught FILE, the first lessons are read from that snapshot, or saved there for the next run.
"""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count, cycle
from pathlib import Path

import numpy as np
import typer
from finding_walk import read_walk, right_boxes, tally, teach_walk

from cl_learner import Learner
from cl_learner.detections import Detection
from cl_learner.evaluation.finding import score
from cl_learner.feedback.questions import Question
from cl_learner.feedback.views import HeldFrame, View
from cl_learner.inputs import Image
from cl_learner.streams import open_stream
from cl_learner.streams.detection import open_detection_set, teach_boxes
from cl_learner.vision.boxes import overlap
from cl_learner.vision.files import read_image

app = typer.Typer()
_ANSWERS = 50
_MOST_CORRECTIONS = 2


def taught_by(
    teach: Callable[[Learner], object], strategy: str, file: Path | None, **settings: object
) -> Learner:
    if file and file.exists():
        return Learner.load(file, strategy=strategy, **settings)
    teach(learner := Learner(strategy, find=True, **settings))
    if file:
        learner.save(file)
    return learner


@app.command()
def corrections(
    folder: Path, strategy: str = "analytic", taught: Path | None = None, threshold: float = 0.5
) -> None:
    """After each lap, the track with the most false boxes is corrected, if most of its are."""
    from teaching_node import robot

    walk, images = read_walk(folder)
    learner = taught_by(lambda each: teach_walk(each, walk, images), strategy, taught)
    with robot(images[0], rate=6, strategy=strategy, find_threshold=threshold) as node:
        learner.save(node.graph.folder / "store/taught.safetensors")
        assert node.graph.call("load_snapshot", name="taught").success
        takes: list[str] = []
        while True:
            print(f"{len(takes)} corrections:", tally(folder, walk, found := node.play(images)))
            false = [
                (each, image)
                for frame, image, objects in zip(walk["frames"], images, found, strict=True)
                for each in objects
                if each not in right_boxes(walk, frame, objects).values()
            ]
            lengths = Counter(each.id for objects in found for each in objects)
            ranked = Counter(each.id for each, _ in false).most_common()
            worst = next((track for track, boxes in ranked if 2 * boxes > lengths[track]), None)
            if not worst or len(takes) == _MOST_CORRECTIONS:
                break
            box, image = next(each for each in false if each[0].id == worst)
            was_shown = _shows(node.play([image] * 12)[-1], box)
            start, answer = time.monotonic(), node.graph.call("correct", id=worst)
            answered = time.monotonic() - start
            while _shows(node.play([image])[0], box) and time.monotonic() < start + 10:
                pass
            gone = f"gone after {time.monotonic() - start:.2f} s" if was_shown else "not in view"
            print(f"{box.label} {box.box}: {answer.message} Answered in {answered:.2f} s, {gone}")
            takes.append(answer.take_id)
        undone = [node.graph.call("undo", take_id=take).success for take in reversed(takes)]
        print(f"{sum(undone)} undone:", tally(folder, walk, node.play(images)))


def _shows(objects: list[Detection], one: Detection) -> bool:
    return any(each.label == one.label and overlap(each.box, one.box) > 0.3 for each in objects)


@app.command()
def questions(
    source: str, strategy: str = "analytic", taught: Path | None = None, seed: int | None = None
) -> None:
    """Every second test frame is shown in turn, for one answer each time. The rest are scored.

    With a seed, the answers are about boxes drawn at random from those that a search gives.
    """
    scenes = open_detection_set(source)
    learner = taught_by(
        lambda each: [teach_boxes(each, scenes.train, e) for e in scenes.labels], strategy, taught
    )
    images, truths = zip(*(scene.load() for scene in scenes.test[1::2]), strict=True)

    def report(when: str) -> None:
        found = score(truths, learner.find(images, min_score=0))
        figures = f"{found.recall:.1f}% found, {found.false_boxes_per_frame:.2f} false a frame"
        print(f"{when}: AP50 {found.ap50:.1f}, {figures}", flush=True)

    report("before")
    shown, random = [scene.load() for scene in scenes.test[::2]], np.random.default_rng(seed)
    answers: Counter[str] = Counter()
    silent, seconds = 0, count()
    for image, annotations in cycle(shown):
        if answers.total() == _ANSWERS or silent == len(shown):
            break
        if seed is None:
            # Time goes back, so that no track of the last frame goes on.
            learner.track([image] * 4, np.arange(4) / 10 - next(seconds))
            question = learner.ask()
        else:
            question = _at_random(learner, image, random)
        silent = 0 if question else silent + 1
        if question:
            truth = max(annotations, key=lambda each: overlap(each.box, question.box))
            label = truth.label if overlap(truth.box, question.box) > 0.3 else None
            learner.answer(question, label)
            is_right = question.guesses and question.guesses[0][0] == label
            answers["its guess" if is_right else "another name" if label else "no object"] += 1
    report(f"after {dict(answers)}")


def _at_random(learner: Learner, image: Image, random: np.random.Generator) -> Question | None:
    (found,) = learner.find([image], min_score=0.3)
    if not (boxes := list({each.box: each for each in reversed(found)}.values())):
        return None
    chosen, frame = boxes[random.integers(len(boxes))], HeldFrame(image)
    views = [View(frame, frame.region(chosen.box), 0)]
    return Question("doubtful", tuple(chosen.scores.items()), views)


@app.command()
def tracks(clip: Path, rooms: Path, strategy: str = "analytic", backwards: bool = False) -> None:
    """It is taught the first frame, and watches the first half. Then it learns no more."""
    step = -1 if backwards else 1
    images = list(map(read_image, sorted(clip.glob("*.jpg"))))[::step]
    truths = json.loads((clip / "boxes.json").read_text())[::step]
    half, times = len(images) // 2, np.arange(len(images)) / 15
    learner = Learner(strategy, find=True, learn_from_tracks=True)
    learner.learn(images[:1], [clip.name], truths[:1])
    learner.find([])

    def report(when: str) -> None:
        fixed = _without_learning(learner)
        tracked, searched = fixed.track(images[half:], times[half:]), fixed.find(images[half:])
        for name, found in (("track", tracked), ("find", searched)):
            pairs = zip(found, truths[half:], strict=True)
            overlaps = [[overlap(each.box, truth) for each in seen] for seen, truth in pairs]
            missed = sum(max(each, default=0) < 0.5 for each in overlaps)
            false = (np.hstack(overlaps) < 0.3).sum()
            print(f"{when}, {name}: missed in {missed} of {len(found)} frames, {false} false boxes")
        in_rooms = sum(map(len, fixed.find(map(read_image, sorted(rooms.glob("*.jpg"))[60:]))))
        print(f"{when}: {in_rooms} false boxes in rooms", flush=True)

    report("before")
    learner.track(images[:half], times[:half])
    report(f"with {_own_pictures(learner)} pictures of its own")


@app.command()
def laps(
    folder: Path, strategy: str = "analytic", taught: Path | None = None, one_box: bool = False
) -> None:
    """With `one_box`, each object is taught from one frame, so that there are views to learn."""
    walk, images = read_walk(folder)
    for thing in walk["objects"] if one_box else ():
        del thing["lesson"][1:]
    learner = taught_by(
        lambda each: teach_walk(each, walk, images), strategy, taught, learn_from_tracks=True
    )
    times = np.array([frame["time"] for frame in walk["frames"]])
    for lap in range(10):
        found = learner.track(images, times + lap * (times[-1] + 1))
        with tempfile.TemporaryDirectory() as place:
            learner.save(file := Path(place, "lap.safetensors"))
            size = (
                f"{_own_pictures(learner)} pictures of its own, {file.stat().st_size / 1e6:.2f} MB"
            )
        print(f"lap {lap + 1}: {tally(folder, walk, found)}; {size}", flush=True)


@app.command()
def health(source: str, strategy: str = "analytic", photos_a_take: int = 10_000) -> None:
    """Health beside the share of test pictures that are named rightly and known."""
    stream, learner = open_stream(source), Learner(strategy)
    train = [sample for session in stream.sessions for sample in session]
    for label in dict.fromkeys(sample.label for sample in train):
        images = _pictures_of(train, label)
        for start in range(0, len(images), photos_a_take):
            learner.learn(take := images[start : start + photos_a_take], [label] * len(take))
        learner.end_session()
    pairs = []
    for each in learner.health():
        if each.recognised is not None and (images := _pictures_of(stream.test, each.label)):
            right = [e.known and e.label == each.label for e in learner.predict(images)]
            pairs.append((each.recognised, np.mean(right)))
    print(f"{len(pairs)} of {len(learner.classes)} classes get a figure")
    if pairs:
        (said, true), off = np.mean(pairs, 0), np.abs(np.diff(pairs)).mean()
        print(f"health {said:.1%}, test {true:.1%}; a class is {100 * off:.0f} points off")


def _pictures_of(samples: Sequence, label: str) -> list[Image]:
    return [sample.load() for sample in samples if sample.label == label]


def _without_learning(learner: Learner) -> Learner:
    return Learner.restore(
        learner.snapshot(), learner.settings.changed({"learn_from_tracks": False})
    )


def _own_pictures(learner: Learner) -> int:
    return sum(take.picture_count for take in learner.history if take.tracked)


if __name__ == "__main__":
    app()
