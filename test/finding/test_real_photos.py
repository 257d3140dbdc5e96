"""Finding on real photos, with the default settings. Drawn shapes would pass with far less."""

import pytest

from cl_learner import Learner
from cl_learner.evaluation.finding import score
from cl_learner.streams.detection import open_detection_set, teach_boxes
from cl_learner.vision.files import read_image
from harness.changed_photos import half_cut_off, near, on_its_side, share_found
from harness.tiny import SHARED_DATA

pytestmark = pytest.mark.slow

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
    return [scene.load() for scene in scenes.test[::2]]


def test_objects_taught_in_one_office_are_found_in_other_places(learner, frames):
    images, truths = zip(*frames, strict=True)
    scores = score(truths, learner.find(images, min_score=0))
    assert scores.ap50 > 85 and scores.recall > 72 and scores.false_boxes_per_frame < 0.3


def test_little_is_found_in_rooms_that_hold_none(learner):
    rooms = map(read_image, sorted((SHARED_DATA / "rooms").glob("*.jpg"))[60::2])
    assert sum(map(len, learner.find(rooms))) <= 3


@pytest.mark.parametrize("changed", [on_its_side, half_cut_off, near])
def test_objects_are_found_as_they_were_never_shown(learner, frames, changed):
    assert share_found(learner, changed, frames) > 0.45
