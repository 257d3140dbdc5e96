"""Finding on real photos, with the default settings. Drawn shapes would pass with far less."""

import cv2
import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.evaluation.finding import score
from cl_learner.streams.detection import open_detection_set, teach_boxes
from cl_learner.vision.boxes import overlap
from cl_learner.vision.files import read_image
from harness.tiny import SHARED_DATA

if not all((SHARED_DATA / name).is_dir() for name in ("drinks", "rooms")):
    pytest.skip("the drinks and rooms photos are not in ../shared/data", allow_module_level=True)


@pytest.fixture(scope="module")
def scenes():
    return open_detection_set(SHARED_DATA / "drinks")


@pytest.fixture(scope="module")
def learner(scenes):
    learner = Learner(find=True)
    for label in scenes.labels:
        teach_boxes(learner, scenes.train, label)
    return learner


@pytest.fixture(scope="module")
def frames(scenes):
    return [scene.load() for scene in scenes.test[::4]]


def share_found(learner, changed, frames):
    """`changed` gives another picture and box for one object of a frame."""
    hits = []
    for number, (image, objects) in enumerate(frames):
        each = objects[number % len(objects)]
        image, box = changed(image, *each.region)
        (found,) = learner.find([np.ascontiguousarray(image)])
        hits.append(any(e.label == each.label and overlap(e.box, box) > 0.5 for e in found))
    return np.mean(hits)


def test_objects_taught_in_one_office_are_found_in_other_places(learner, frames):
    images, truths = zip(*frames, strict=True)
    scores = score(truths, learner.find(images, min_score=0))
    assert scores.ap50 > 85 and scores.recall > 72 and scores.false_boxes_per_frame < 0.3


def test_little_is_found_in_rooms_that_hold_none(learner):
    rooms = map(read_image, sorted((SHARED_DATA / "rooms").glob("*.jpg"))[60::2])
    assert sum(map(len, learner.find(rooms))) <= 3


def on_its_side(image, x, y, width, height):
    return np.rot90(image), (y, image.shape[1] - x - width, height, width)


def half_cut_off(image, x, y, width, height):
    return image[:, : x + width // 2], (x, y, width // 2, height)


def near(image, x, y, width, height):
    """1.3 frames high."""
    zoom = 1.3 * image.shape[0] / height
    move = np.divide(image.shape[1::-1], 2) - zoom * np.array([x + width / 2, y + height / 2])
    pose, size = np.column_stack([zoom * np.eye(2), move]), image.shape[1::-1]
    box = ((size[0] - zoom * width) / 2, 0, zoom * width, size[1])
    return cv2.warpAffine(image, pose, size, borderMode=cv2.BORDER_REPLICATE), box


@pytest.mark.parametrize("changed", [on_its_side, half_cut_off, near])
def test_objects_are_found_as_they_were_never_shown(learner, frames, changed):
    assert share_found(learner, changed, frames) > 0.5
