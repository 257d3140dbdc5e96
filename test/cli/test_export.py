"""Lessons from a video, and lessons as a data set."""

from itertools import islice

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO

from cl_learner import Learner
from cl_learner.errors import InputError, StorageError
from cl_learner.streams.detection import open_detection_set
from cl_learner.streams.room import held_up
from cl_learner.vision.boxes import overlap
from harness.cli import assignments, run
from harness.rooms import GREEN, QUICK, RED, halved, lesson, rightly_found, scene

ODD = 'no: "../café" #1'
IMAGE, BOXES = scene(RED, GREEN)


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    learner, (images, labels, boxes) = Learner(**QUICK), lesson(RED, 2)
    learner.learn([*images, IMAGE], [*labels, RED], [*boxes, BOXES[RED]])
    learner.learn([IMAGE], [ODD], [BOXES[GREEN]])
    learner.learn([scene()[0], scene(GREEN)[0]], ["background"] * 2, [None, (0, 0, 50, 50)])
    # Unfitted, as a lesson of an earlier release is.
    learner.snapshot().write(path := tmp_path_factory.mktemp("export") / "two.cls")
    return path


@pytest.mark.parametrize("masks", ["--masks", "--no-masks"])
@pytest.mark.parametrize("kind", ["coco", "YOLO"])
def test_an_export_is_read_back_to_the_same_boxes(snapshot, tmp_path, kind, masks):
    said = run("export", snapshot, "--format", kind, "--out", tmp_path / "set", masks)
    assert "4 pictures with 4 objects" in said
    scenes = open_detection_set(tmp_path / "set")
    read = sorted(sorted((e.label, e.region) for e in each.load()[1]) for each in scenes.train)
    together = [(ODD, BOXES[GREEN]), (RED, BOXES[RED])]
    assert read == sorted([[], together, *([(RED, box)] for box in lesson(RED, 2)[2])])
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "set").rglob("*"))


def test_pycocotools_reads_the_masks(snapshot, tmp_path):
    run("export", snapshot, "--out", tmp_path)
    coco = COCO(tmp_path / "annotations.json")
    (learner := Learner.load(snapshot)).find([])
    masks = {
        box: mask
        for take in learner.history
        for box, mask in zip(take.boxes, take.masks, strict=True)
    }
    assert len(coco.anns) == 4
    for each in coco.anns.values():
        read, kept = coco.annToMask(each) > 0, masks[tuple(each["bbox"])]
        assert (read & kept).sum() / (read | kept).sum() > 0.95 and each["area"] == kept.sum()


def test_it_overwrites_nothing_and_needs_pictures(snapshot, tmp_path, new):
    (learner := new(keep_pictures=False)).learn(*lesson(RED, 2))
    learner.save(blind := tmp_path / "blind.cls")
    with pytest.raises(StorageError, match="never overwrites"):
        run("export", snapshot, "--out", tmp_path)
    with pytest.raises(InputError, match="no kept pictures"):
        run("export", blind, "--out", tmp_path / "set")
    assert list(tmp_path.iterdir()) == [blind]


def test_the_object_in_a_video_is_followed_from_when_it_is_in_the_middle(tmp_path):
    frames, boxes = zip(*map(halved, islice(held_up(GREEN, gap=0.2), 6)), strict=True)
    # It leaves the middle, where a photo's object must be.
    frames = [np.roll(frame, 15 * number, 1) for number, frame in enumerate(frames)]
    video = cv2.VideoWriter(
        tmp_path / f"{GREEN}.avi", cv2.VideoWriter.fourcc(*"MJPG"), 5, (320, 240)
    )
    for frame in (np.zeros_like(IMAGE), *frames):
        video.write(frame[..., ::-1].copy())
    video.release()
    path = tmp_path / "taught.cls"
    said = run("teach", tmp_path / f"{GREEN}.avi", "--snapshot", path, *assignments(QUICK))
    assert "not seen in 1 of 7 frames" in said
    (take,) = (learner := Learner.load(path)).history
    for number, (kept, box) in enumerate(zip(take.boxes, boxes, strict=True)):
        assert overlap(kept, np.add(box[GREEN], (15 * number, 0, 0, 0))) > 0.8
    assert rightly_found(learner.find([IMAGE])[0], BOXES) == [GREEN]
