"""Works out which object a box, a tap or the middle of a frame means."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import binary_fill_holes

from cl_learner.errors import NoObjectError
from cl_learner.inputs import Image, Point, Region, check_inside, clip
from cl_learner.segmentation.network import (
    BOTTOM_RIGHT,
    IT,
    LARGE,
    NOT_IT,
    SMALL,
    TOP_LEFT,
    Network,
    Window,
    prepare,
)
from cl_learner.vision.boxes import centres, corners_of, overlap, side_of, sizes
from cl_learner.vision.outline import Outline, filled

_BOX_WINDOW = 1.4
_LEAST_FIT = 0.5
"""An outline whose box overlaps the given one by less is of a part."""
_LEAST_SIDE = 6

_TAP_WINDOW = 0.52
"""As a share of the frame's size. The whole frame is looked at too, for a large object."""
_LEAST_QUALITY = 0.6
_AREA_WEIGHT, _STABILITY_WEIGHT, _EDGE_WEIGHT = 0.15, 0.3, 0.15
"""Beside the quality. People mean the whole object, and the network is surer of a part."""
_MOST_RIM = 0.2
"""What covers more of a window's rim is a table or a wall."""
_ANGLES = np.arange(12) * np.pi / 6
_NEAR_MIDDLE = np.transpose([np.cos(_ANGLES), np.sin(_ANGLES)] * np.tile([0.1, 0.05], 6))
_FAIR_QUALITY, _SURE_QUALITY = 0.75, 0.85
_KEPT_POINTS = 3


class _Reading(NamedTuple):
    score: float
    quality: float
    edges: int
    """How many of the frame's edges it touches."""
    outline: Outline


class Segmenter:
    """Any thread may use it."""

    def __init__(self, threads: int) -> None:
        prepare()
        self.network = Network(threads)

    def outline(self, image: Image, mark: Region | Point | None) -> Outline:
        """Of the object in a box, at a point, or in the middle. Raises if it cannot tell."""
        if mark is None:
            return self._in_the_middle(image)
        if len(mark) == 4:
            return self.in_box(image, clip(image, mark))
        check_inside(image, mark)
        if readings := list(_readings(self._tap_windows(image, mark), [mark], [IT])):
            return self._sharpened(image, max(readings, key=lambda each: each.score).outline)
        raise NoObjectError(
            f"it cannot tell which object is at {mark[0]:.0f}, {mark[1]:.0f}: tap another part "
            "of it, or give a box"
        )

    def in_box(self, image: Image, box: Region) -> Outline:
        """Where nothing in it stands out, the box itself: someone said that this is the object."""
        return self.standing_out(image, box) or Outline.of_box(box, image.shape)

    def standing_out(self, image: Image, box: Region) -> Outline | None:
        """The object that the box is drawn around, if one can be told."""
        found = self._best_in(image, box) if min(box[2:]) >= _LEAST_SIDE else None
        return found if found and overlap(found.box, box) > _LEAST_FIT else None

    def corrected(self, image: Image, outline: Outline, tap: Point) -> Outline:
        """A tap inside the outline takes that part away, and one beside it adds a part.

        One that is farther off than the object is long means another object.
        """
        check_inside(image, tap)
        corners = corners_of(outline.box).reshape(2, 2)
        if np.abs(np.clip(tap, *corners) - tap).max() > max(outline.box[2:]):
            return self.outline(image, tap)
        removes = _contains(outline, tap)
        kept = _inner_points(outline, tap, 1 if removes else _KEPT_POINTS)
        points, kinds = np.vstack([kept, tap]), [IT] * len(kept) + [NOT_IT if removes else IT]
        corners = np.vstack([corners, tap])
        low, high = corners.min(0), corners.max(0)
        extent = max(2.5 * (high - low).max(), _TAP_WINDOW * side_of(clip(image, None)))
        window = self.network.look(image, (low + high) / 2, extent, LARGE)
        readings = _readings([window], points, kinds, least_quality=0.2)
        if obeying := [e for e in readings if _contains(e.outline, tap) != removes]:
            return max(obeying, key=lambda each: each.score).outline
        raise NoObjectError("it cannot tell what that tap changes: tap again, or give a box")

    def _in_the_middle(self, image: Image) -> Outline:
        middle = np.array(image.shape[1::-1]) / 2
        windows = self._tap_windows(image, middle)
        readings = list(_readings(windows, [middle], [IT]))
        # Other points come second, as they may lie on the person who holds the object.
        if not any(each.quality > _FAIR_QUALITY for each in readings):
            nearby = middle + side_of(clip(image, None)) * _NEAR_MIDDLE
            others = (e for point in nearby for e in _readings(windows, [point], [IT]))
            sure = [each for each in others if each.quality > _SURE_QUALITY and not each.edges]
            readings = [e for e in sure if _has_hole_at(e.outline, middle)] or readings or sure
        if not readings:
            raise NoObjectError(
                "no object stands out in the middle of the picture: hold it there, tap it, or "
                "give a box"
            )
        return self._sharpened(image, max(readings, key=lambda each: each.score).outline)

    def _tap_windows(self, image: Image, point: ArrayLike) -> list[Window]:
        extents = _TAP_WINDOW * side_of(clip(image, None)), max(image.shape)
        return [self.network.look(image, point, extent, LARGE) for extent in extents]

    def _sharpened(self, image: Image, rough: Outline) -> Outline:
        """A closer look, with a little room, in case the first one cut a thin end off."""
        x, y, width, height = rough.box
        room = clip(image, (x - width // 8, y - height // 8, width * 5 // 4, height * 5 // 4))
        found = self._best_in(image, rough.box, room)
        return found if found and overlap(found.box, rough.box) > 0.7 else rough

    def _best_in(self, image: Image, box: Region, room: Region | None = None) -> Outline | None:
        corners = corners_of(box)[0]
        # A thin box gets a wider window, but not a square one.
        extent = _BOX_WINDOW * sizes(corners) ** 0.25 * sizes(corners).max() ** 0.75
        window = self.network.look(image, centres(corners), extent, SMALL)
        return window.outline(window.prompt(corners, [TOP_LEFT, BOTTOM_RIGHT])[0], room or box)


def _contains(outline: Outline, point: ArrayLike) -> bool:
    x, y = np.floor(point).astype(int)
    return bool(filled(outline.polygons, (x, y, 1, 1)).any())


def _has_hole_at(outline: Outline, point: NDArray) -> bool:
    """As a ring has, through which a bit of the room shows."""
    x, y = point.astype(int)
    return bool(binary_fill_holes(outline.mask)[y, x]) and not _contains(outline, point)


def _readings(
    windows: Sequence[Window],
    points: ArrayLike,
    kinds: Sequence[int],
    least_quality: float = _LEAST_QUALITY,
) -> Iterator[_Reading]:
    """What the points may mean, of the things that lie whole in a window."""
    for window in windows:
        for mask in window.prompt(points, kinds):
            logits = mask.logits
            rim = np.hstack([logits[1], logits[-2], logits[:, 1], logits[:, -2]]) > 0
            outline = window.outline(mask) if mask.quality > least_quality else None
            if not outline or rim.mean() > _MOST_RIM or window.cuts(outline):
                continue
            if min(outline.box[2:]) < 2 or max(outline.box[2:]) < 2 * _LEAST_SIDE:
                continue
            area = (logits > 0).mean() * window.region[2] * window.region[3] + 1
            stability = (logits > 1).sum() / (logits > -1).sum()
            edges = int(window.touched_sides(outline).sum())
            score = _AREA_WEIGHT * np.log(area) + _STABILITY_WEIGHT * stability
            yield _Reading(
                mask.quality + score - _EDGE_WEIGHT * edges, mask.quality, edges, outline
            )


def _inner_points(outline: Outline, away_from: Point, count: int) -> list[NDArray]:
    """Points well inside it, each as far as can be from that one and from the others."""
    mask = np.pad(filled(outline.polygons, outline.box), 1)
    depths = cv2.distanceTransform(mask, cv2.DIST_L2, 3)[1:-1, 1:-1]
    inner = np.argwhere(depths >= 0.6 * depths.max())[:, ::-1] + outline.box[:2] + 0.5
    points, gaps = [], np.linalg.norm(inner - away_from, axis=1)
    for _ in range(count):
        points.append(inner[gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(inner - points[-1], axis=1))
    return points
