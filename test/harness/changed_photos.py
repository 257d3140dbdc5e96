"""Real photos, changed so that an object in them is seen as it was never taught."""

import cv2
import numpy as np

from cl_learner.vision.boxes import overlap


def share_found(learner, changed, frames):
    """`changed` gives another picture and box for one object of a frame."""
    hits = []
    for number, (image, objects) in enumerate(frames):
        each = objects[number % len(objects)]
        image, box = changed(image, *each.region)
        (found,) = learner.find([np.ascontiguousarray(image)])
        hits.append(any(e.label == each.label and overlap(e.box, box) > 0.5 for e in found))
    return np.mean(hits)


def as_it_is(image, *box):
    return image, box


def in_grey(image, *box):
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB), box


def between_twins(image, x, y, width, height):
    """A copy touches it on each side, as far as there is room."""
    image = image.copy()
    for left in (x - width, x + width):
        if 0 <= left <= image.shape[1] - width:
            image[y : y + height, left : left + width] = image[y : y + height, x : x + width]
    return image, (x, y, width, height)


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
