"""An object cut out of a kept picture, ready to be pasted elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.finding.outline import outline, with_margin
from cl_learner.inputs import Image, Region, crop

_SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


@dataclass(frozen=True)
class View:
    """A kept picture."""

    image: Image
    box: Region
    """What was taught."""
    scale: float
    """What a search of its frame would have resized it by."""
    twins: tuple[Region, ...] = ()
    """Other objects of its class that were taught in the same frame."""
    cropped: bool = False
    """Whether it lacks the room around the object."""


class Cutout:
    def __init__(self, view: View) -> None:
        self.view = view = _with_made_up_margin(view) if view.cropped else view
        x, y, width, height = view.box
        self.taught_size = view.scale * (width * height) ** 0.5
        """In a search's pixels. A size is the side of a square with the box's area."""
        self.size = (width * height) ** 0.5
        window = with_margin(view.image, view.box)
        self.image = crop(view.image, window)
        box = x - window[0], y - window[1], width, height
        self.alone = np.zeros(self.image.shape[:2], np.uint8)
        """How opaque each pixel is, if only the object is pasted."""
        crop(self.alone, box)[:] = 255 * outline(view.image, view.box)
        whole_box = np.zeros_like(self.alone)
        crop(whole_box, box)[:] = 255
        faded = cv2.blur(whole_box, (width // 3 + 1, height // 3 + 1))
        self.with_surroundings = np.maximum(cv2.add(faded, faded), self.alone)
        """An outline is never exact, so some copies keep what lay around them."""
        hull = cv2.convexHull(cv2.findNonZero(self.alone))[:, 0].astype(float)
        # Stretched to the taught box, which is surer than the outline.
        extent = np.ptp(hull, axis=0)
        hull = (hull - hull.min(0)) / extent if extent.all() else _SQUARE
        self.hull = np.array(box[:2]) + hull * box[2:]
        if view.cropped:
            self.alone = self.with_surroundings


def _with_made_up_margin(view: View) -> View:
    """Pasted as it is, a crop would teach that the object is a sharp rectangle."""
    *_, width, height = view.box
    left, top = width // 3, height // 3
    image = cv2.copyMakeBorder(
        crop(view.image, view.box), top, top, left, left, cv2.BORDER_REPLICATE
    )
    return replace(view, image=np.asarray(image, np.uint8), box=(left, top, width, height))


def colours_of(cutouts: Sequence[Cutout]) -> NDArray[np.uint8]:
    """About a hundred of each one's pixels."""
    pixels = (each.image[each.alone > 0] for each in cutouts)
    return np.vstack([each[:: len(each) // 100 + 1] for each in pixels])
