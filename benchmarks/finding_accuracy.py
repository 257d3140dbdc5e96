"""Finding with thinner lessons: one box a frame, no box at all, or a peer's. Or in changed photos.

python benchmarks/finding_accuracy.py SET     (`cl-learner bench SET --config find` has all boxes)
python benchmarks/finding_accuracy.py SET --changed
"""

import typer

from cl_learner import Learner
from cl_learner.evaluation.finding import score
from cl_learner.inputs import crop
from cl_learner.streams.detection import DetectionSet, open_detection_set, teach_boxes
from harness import changed_photos


def one_box_a_frame(learner: Learner, scenes: DetectionSet) -> None:
    """Frame i gives only the boxes of class i mod C."""
    for number, label in enumerate(scenes.labels):
        teach_boxes(learner, scenes.train[number :: len(scenes.labels)], label)


def no_boxes(learner: Learner, scenes: DetectionSet) -> None:
    """Each lesson is a window of twice the box's size."""
    frames = [scene.load() for scene in scenes.train]
    for label in scenes.labels:
        windows = [
            crop(image, (x - width // 2, y - height // 2, 2 * width, 2 * height))
            for image, annotations in frames
            for each in annotations
            if each.label == label and not each.ignored
            for x, y, width, height in [each.region]
        ]
        learner.learn(windows, [label] * len(windows))


def from_a_peer(learner: Learner, scenes: DetectionSet) -> None:
    """Another robot is taught every box, and shares what it does by default: the objects alone."""
    peer = Learner(config="find")
    for label in scenes.labels:
        teach_boxes(peer, scenes.train, label)
    learner.absorb(peer.share(learner.inventory()), "the peer")


def in_changed_photos(scenes: DetectionSet) -> None:
    learner, frames = Learner(config="find"), [scene.load() for scene in scenes.test]
    for label in scenes.labels:
        teach_boxes(learner, scenes.train, label)
    for name in ("as_it_is", "on_its_side", "near", "half_cut_off", "between_twins", "in_grey"):
        share = changed_photos.share_found(learner, getattr(changed_photos, name), frames)
        print(f"{name}: {share:.0%} found", flush=True)


def main(source: str, holdout: bool = False, changed: bool = False) -> None:
    scenes = open_detection_set(source)
    scenes = scenes.held_out() if holdout else scenes
    if changed:
        in_changed_photos(scenes)
        return
    images, truths = zip(*(scene.load() for scene in scenes.test), strict=True)
    for teach in (from_a_peer, one_box_a_frame, no_boxes):
        teach(learner := Learner(config="find"), scenes)
        scores = score(truths, learner.find(images, min_score=0))
        print(
            f"{teach.__name__}: AP50 {scores.ap50:.1f}, AP {scores.ap:.1f}, found "
            f"{scores.recall:.1f}%, {scores.false_boxes_per_frame:.2f} false boxes a frame",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
