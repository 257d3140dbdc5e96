"""Outlining an object from a box, a tap or the middle, and following it through a take."""

import json
from itertools import islice

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO

from cl_learner import Learner
from cl_learner.errors import InputError, NoObjectError, SettingsError
from cl_learner.memory.pictures import Picture
from cl_learner.streams.room import THINGS, held_up
from cl_learner.vision.boxes import overlap
from cl_learner.vision.files import read_image
from cl_learner.vision.outline import MAX_POINTS, Outline
from cl_learner.vision.rotation import Rotation
from harness.rooms import GREEN, QUICK, RED, halved, lesson, scene
from harness.tiny import SHARED_DATA

pytestmark = pytest.mark.slow

WALL = np.full((240, 320, 3), 120, np.uint8)


@pytest.fixture(scope="module")
def learner():
    return Learner(**QUICK)


def real(name):
    if not (SHARED_DATA / name).is_dir():
        pytest.skip(f"{name} is not in ../shared/data")
    return SHARED_DATA / name


def mask_overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def test_a_tapped_can_is_followed_in_a_hand_and_picked_up_again_behind_a_leaf(learner):
    folder, take = real("clips/can"), slice(112, None, 2)
    truths = json.loads((folder / "boxes.json").read_text())[take]
    x, y, width, height = truths[0]
    frames = map(read_image, sorted(folder.glob("*.jpg"))[take])
    outlines = learner.segment(frames, point=(x + width / 2, y + height / 2))
    overlaps = [each and overlap(each.box, box) for each, box in zip(outlines, truths, strict=True)]
    assert None in overlaps and min(overlaps[:5] + overlaps[-4:]) > 0.5


def test_a_small_mug_in_the_middle_of_a_kitchen_is_followed_as_the_camera_moves(learner):
    walk = json.loads((real("walk") / "frames.json").read_text())
    (shown,) = (e["lesson"] for e in walk["objects"] if e["label"] == "patterned_mug")
    frames = [read_image(real("walk") / walk["frames"][each["frame"]]["image"]) for each in shown]
    for outline, each in zip(learner.segment(frames), shown, strict=True):
        assert overlap(outline.box, each["box"]) > 0.6


def test_a_box_gives_the_true_outline_and_bare_table_gives_none(learner):
    coco, overlaps = COCO(real("table") / "test.json"), []
    for each in list(coco.anns.values())[::60]:
        image = read_image(real("table") / coco.imgs[each["image_id"]]["file_name"])
        (outline,) = learner.segment([image], box=each["bbox"])
        assert outline.mask.shape == image.shape[:2] and outline.mask.dtype == bool
        overlaps.append(mask_overlap(outline.mask, coco.annToMask(each) > 0))
    assert np.mean(overlaps) > 0.8
    with pytest.raises(NoObjectError, match="cannot tell"):
        learner.segment([read_image(real("table") / coco.imgs[1]["file_name"])], point=(400, 420))


@pytest.mark.parametrize("label", THINGS)
def test_the_drawn_object_in_the_middle_is_followed(learner, label):
    frames, boxes = zip(*map(halved, islice(held_up(label, gap=0.3), 4)), strict=True)
    for outline, box in zip(learner.segment(frames), boxes, strict=True):
        assert overlap(outline.box, box[label]) > 0.65


def test_it_is_out_of_sight_until_it_returns_at_another_resolution(learner):
    frame = next(held_up(GREEN))
    small, boxes = halved(frame)
    _, hidden, back = learner.segment([small, WALL, frame.image], box=boxes[GREEN])
    assert hidden is None and overlap(back.box, frame.things[0].box) > 0.8
    assert back.mask.shape == frame.image.shape[:2]


def test_another_tap_adds_a_part_takes_it_away_or_marks_another_object(learner):
    image, segmenter = WALL.copy(), learner._core.segmenter
    image[90:150, 60:120], image[105:135, 120:170] = (200, 30, 30), (30, 30, 200)
    cv2.circle(image, (290, 40), 18, (30, 200, 30), cv2.FILLED)
    head = segmenter.outline(image, (60, 90, 60, 60))
    hammer = segmenter.corrected(image, head, (150, 120))
    assert overlap(hammer.box, (60, 90, 110, 60)) > 0.85
    assert overlap(segmenter.corrected(image, hammer, (150, 120)).box, head.box) > 0.85
    assert overlap(segmenter.corrected(image, head, (290, 40)).box, (272, 22, 37, 37)) > 0.8


def test_outlines_are_taught_and_kept_and_frames_without_one_are_left_out():
    learner, (images, labels, boxes) = Learner(**QUICK), lesson(GREEN)
    frames = [*images[:2], WALL, images[2]]
    outlines = learner.segment(frames, box=boxes[0])
    learner.learn(iter(frames), labels, outlines=outlines)
    (take,) = Learner.restore(learner.snapshot(), learner.settings).history
    assert take.frames == 3
    for kept, outline in zip(take.masks, filter(None, outlines), strict=True):
        assert mask_overlap(kept, outline.mask) > 0.95
    for wrong in ({"outlines": outlines[:3]}, {"outlines": [boxes[0]] * 4}):
        with pytest.raises(InputError, match="what `segment` gives"):
            learner.learn(frames, labels, **wrong)
    for wrong in (frames[:3], [*frames, WALL], [each[:100] for each in frames]):
        with pytest.raises(InputError, match="outline"):
            learner.learn(wrong, labels, outlines=outlines)
    assert learner.classes == {GREEN: 3}


def test_boxes_get_masks_when_they_are_fitted_and_a_peer_gets_them_too(caplog):
    learner, peer, (images, labels, boxes) = Learner(**QUICK), Learner(**QUICK), lesson(RED, 2)
    learner.learn([*images, WALL], [*labels, RED], [*boxes, None])
    assert learner.history[0].masks == [None] * 3
    learner.find([])
    assert f"1 of the 3 pictures of {RED} do not help to find it" in caplog.text
    peer.absorb(learner.share(peer.inventory()), "the teacher")
    (ours,), (theirs,) = learner.history, peer.history
    assert ours.boxes[:2] == boxes and ours.masks[2] is None and len(theirs.masks) == 2
    for own, given, (x, y, width, height) in zip(ours.masks, theirs.masks, boxes, strict=False):
        assert mask_overlap(own[y : y + height, x : x + width], given) == 1
        assert 0.3 < given.mean() < 0.85


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({}, "no object stands out"),
        ({"point": (320, 10)}, "outside"),
        ({"point": (float("nan"), 10)}, "outside"),
        ({"point": "12"}, "a point is"),
        ({"box": (400, 0, 10, 10)}, "outside"),
        ({"box": (1, 2, 3)}, "a box is"),
        ({"box": (0, 0, 9, 9), "point": (1, 1)}, "not both"),
    ],
)
def test_what_marks_no_object_is_refused_by_name(learner, asked, cause):
    with pytest.raises(InputError, match=cause):
        learner.segment([WALL], **asked)


def test_without_find_there_is_no_segmenter(new):
    with pytest.raises(SettingsError, match="find=True"):
        new().segment([scene(RED)[0]])


def test_any_mask_survives_turning_and_storing():
    random = np.random.default_rng(0)
    for _ in range(60):
        shape, grain = random.integers(40, 900, 2), random.integers(3, 40)
        noise = random.normal(size=(grain, grain)).astype(np.float32)
        mask = cv2.resize(noise, shape[::-1].tolist(), interpolation=cv2.INTER_CUBIC) > 0
        outline = Outline.of_mask(mask, (0, 0, *shape[::-1]), shape)
        assert sum(map(len, outline.polygons)) <= MAX_POINTS
        assert mask[outline.mask].mean() > 0.7
        turn = Rotation(int(random.choice([90, 180, 270])))
        assert mask_overlap(outline.turned(turn).mask, turn.image(outline.mask * 1.0) > 0) > 0.85
        picture = Picture.of_outline(
            np.zeros((*shape, 3), np.uint8), outline, random.random() < 0.5
        )
        for each in (picture, picture.object_alone()):
            assert Picture.checked(each.record()) == each and each.outline


def test_a_ring_in_the_middle_is_not_taken_for_what_shows_through_it(learner):
    frames = list(islice(held_up(RED), 55))
    for frame in (frames[0], frames[36], frames[52]):
        (outline,) = learner.segment([frame.image])
        assert overlap(outline.box, frame.things[0].box) > 0.8
