"""Separates an object from its surroundings, by colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import Image, Region, clip, crop

Mask = NDArray[np.uint8]
"""1 on the object, and 0 off it."""

_WORKING_SIDE = 56
_LEAST_SPAN = 0.8
_COMMONER_INSIDE = 2.0
"""A colour is taken for the object's if it is so many times commoner in the box than around it."""


def outline(image: Image, box: Region) -> Mask:
    """Which of the box's pixels are the object's. Where colour cannot tell, a rounded box."""
    x, y, width, height = box
    window = with_margin(image, box)
    across, down = _WORKING_SIDE / width, _WORKING_SIDE / height
    small = cv2.resize(crop(image, window), None, fx=across, fy=down, interpolation=cv2.INTER_AREA)
    left, top = round((x - window[0]) * across), round((y - window[1]) * down)
    inside = np.s_[top : top + _WORKING_SIDE, left : left + _WORKING_SIDE]
    mask = _largest_piece(small, inside)
    if min(cv2.boundingRect(mask)[2:]) < _LEAST_SPAN * _WORKING_SIDE:
        return (rounded_radius((height, width)) < 1).astype(np.uint8)
    return (cv2.resize(mask * 255, (width, height)) > 127).astype(np.uint8)


def _largest_piece(image: NDArray, inside: tuple[slice, slice]) -> Mask:
    """No pixel is sure to be the object's: the middle of a fork's box may well be table."""
    marks = np.full(image.shape[:2], cv2.GC_BGD, np.uint8)
    marks[inside] = cv2.GC_PR_BGD
    colours = (image // 32).astype(int) @ (64, 8, 1)
    within, around = (
        np.bincount(each, minlength=512) / max(each.size, 1)
        for each in (colours[inside].ravel(), colours[marks == cv2.GC_BGD])
    )
    likely = (within > _COMMONER_INSIDE * around)[colours[inside]]
    mask = np.zeros(likely.shape, np.uint8)
    if likely.mean() < 0.02 or not around.any():
        return mask
    marks[inside][likely] = cv2.GC_PR_FGD
    _grab_cut(image, marks, rounds=2)
    joined = cv2.morphologyEx(marks[inside] & 1, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    pieces, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(pieces, key=cv2.contourArea)[-1:]
    return np.asarray(cv2.drawContours(mask, largest, -1, 1, cv2.FILLED), np.uint8)


def with_margin(image: Image, box: Region) -> Region:
    """The box, and a third of it again on each side."""
    x, y, width, height = box
    return clip(image, (x - width // 3, y - height // 3, width * 5 // 3, height * 5 // 3))


def rounded_radius(shape: tuple[int, ...]) -> NDArray:
    """1 on the edge of a box with rounded corners, and 0 in its middle."""
    down, across = (np.abs((np.arange(side) + 0.5) * 2 / side - 1) for side in shape)
    return (down[:, None] ** 3 + across**3) ** (1 / 3)


def cut_out(image: NDArray, marks: NDArray, rounds: int) -> Mask:
    """GrabCut's piece that holds the sure marks, with its holes filled."""
    sure = marks == cv2.GC_FGD
    _grab_cut(image, marks, rounds)
    smooth = cv2.morphologyEx(marks & 1, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, pieces = cv2.connectedComponents(smooth | sure)
    mask = (pieces == pieces[sure][0]).astype(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(mask, contours, -1, 1, cv2.FILLED), np.uint8)


def _grab_cut(image: NDArray, marks: NDArray, rounds: int) -> None:
    # It starts from k-means, which draws on this thread's random state.
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(image, marks, (0, 0, 0, 0), *models, rounds, cv2.GC_INIT_WITH_MASK)
