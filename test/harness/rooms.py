"""Lessons and scenes from the synthetic room, at half size so that tests are quick."""

from functools import cache
from itertools import islice

import cv2

from cl_learner.inputs import crop
from cl_learner.streams.room import THINGS, held_up, room_frames, seen_from
from cl_learner.vision.boxes import overlap

QUICK = {"find": True, "find_size": 256, "find_scenes": 6}
RED, GREEN, BLUE, YELLOW = THINGS


def halved(frame):
    """The picture, and the box of each thing in it by label."""
    boxes = {each.label: tuple(value // 2 for value in each.box) for each in frame.things}
    return cv2.resize(frame.image, (320, 240), interpolation=cv2.INTER_AREA), boxes


@cache
def lesson(label, count=4):
    """What `Learner.learn` takes."""
    images, boxes = zip(*map(halved, islice(held_up(label, gap=0.7), count)), strict=True)
    return images, [label] * count, [each[label] for each in boxes]


@cache
def scene(*labels):
    return halved(next(room_frames(labels)))


@cache
def with_lookalike():
    """The red ring, and an orange one that passes for it."""
    frame = next(room_frames([RED, GREEN, RED]))
    (image, boxes), ring = halved(frame), next(e.box for e in frame.things if e.label == RED)
    boxes |= {RED: tuple(value // 2 for value in ring), "lookalike": boxes[RED]}
    pixels = crop(image, boxes["lookalike"])
    pixels[pixels[..., 0] > 2.5 * pixels[..., 1], 1] += 45
    return image, boxes


def rightly_found(found, boxes):
    """The labels of the found objects, with "misplaced" for each that is not on its thing."""
    return sorted(
        each.label if overlap(each.box, boxes.get(each.label, (0, 0, 1, 1))) > 0.5 else "misplaced"
        for each in found
    )


def view_of(slide, placed, screen=None):
    """The picture, depth and pose of `seen_from`. A `screen` so many millimetres off hides all."""
    frame = seen_from(slide, placed)
    if screen is not None:
        frame.image[60:420, 60:580], frame.depth[60:420, 60:580] = 150, screen
    return frame.image, frame.depth, frame.camera_to_world


def in_world(place):
    """Of a place that `view_of` was given."""
    return (seen_from(0, []).camera_to_world @ [*place, 1])[:3]
