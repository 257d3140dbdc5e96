"""Separates an object from its surroundings, by colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image, Region, clip, crop

Mask = NDArray[np.uint8]
"""1 on the object, and 0 off it."""

_WORKING_SIDE = 56
_LEAST_FILL = 0.35
_LEAST_SPAN = 0.8


def outline(image: Image, box: Region) -> Mask:
    """Which of the box's pixels are the object's. Where colour cannot tell, a rounded box."""
    x, y, width, height = box
    window = with_margin(image, box)
    across, down = _WORKING_SIDE / width, _WORKING_SIDE / height
    small = cv2.resize(crop(image, window), None, fx=across, fy=down, interpolation=cv2.INTER_AREA)
    left, top = round((x - window[0]) * across), round((y - window[1]) * down)
    marks = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    inside = marks[top : top + _WORKING_SIDE, left : left + _WORKING_SIDE]
    radius = rounded_radius(inside.shape)
    inside[:] = np.select([radius < 0.3, radius < 1], [cv2.GC_FGD, cv2.GC_PR_FGD], cv2.GC_PR_BGD)
    mask = cut_out(small, marks)[top : top + _WORKING_SIDE, left : left + _WORKING_SIDE]
    if mask.mean() < _LEAST_FILL or min(cv2.boundingRect(mask)[2:]) < _LEAST_SPAN * _WORKING_SIDE:
        return (rounded_radius((height, width)) < 1).astype(np.uint8)
    return (cv2.resize(mask * 255, (width, height)) > 127).astype(np.uint8)


def with_margin(image: Image, box: Region) -> Region:
    """The box, and a third of it again on each side."""
    x, y, width, height = box
    return clip(image, (x - width // 3, y - height // 3, width * 5 // 3, height * 5 // 3))


def rounded_radius(shape: tuple[int, ...]) -> NDArray:
    """1 on the edge of a box with rounded corners, and 0 in its middle."""
    down, across = (np.abs((np.arange(side) + 0.5) * 2 / side - 1) for side in shape)
    return (down[:, None] ** 3 + across**3) ** (1 / 3)


def cut_out(image: NDArray, marks: NDArray, rounds: int = 2) -> Mask:
    """GrabCut's piece that holds the sure marks, with its holes filled."""
    sure = marks == cv2.GC_FGD
    # It starts from k-means, which draws on this thread's random state.
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(image, marks, (0, 0, 0, 0), *models, rounds, cv2.GC_INIT_WITH_MASK)
    smooth = cv2.morphologyEx(marks & 1, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, pieces = cv2.connectedComponents(smooth | sure)
    mask = (pieces == pieces[sure][0]).astype(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(mask, contours, -1, 1, cv2.FILLED), np.uint8)
