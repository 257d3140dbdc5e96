"""What the learner accepts as an image or a label, and the limits on both."""

import math
import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import ImageError, InputError

Image = NDArray[np.uint8]
"""H x W x 3, RGB."""

Region = tuple[int, int, int, int]
"""x, y, width, height, in pixels."""

Box = tuple[float, float, float, float]
"""A region that need not lie on whole pixels."""

Point = tuple[float, float]
"""x and y, in pixels."""

MAX_PIXELS = 64_000_000
MAX_LABEL_LENGTH = 256
MAX_TAKE_LENGTH = 64
BATCH_BYTES = 128 << 20

_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"
_SHAPING = re.compile("[\u200c\u200d\U000e0020-\U000e007f]+")


def check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise ImageError(f"the image is empty ({width} x {height})", "empty")
    if width * height > MAX_PIXELS:
        raise ImageError(
            f"the image is {width} x {height}; the limit is {MAX_PIXELS:,} pixels", "too_large"
        )


def same_shape(first: Sequence[float], second: Sequence[float], tolerance: float = 0.005) -> bool:
    """Whether two sizes have one aspect ratio, and so may be one view at two scales."""
    across, down = first[0] * second[1], first[1] * second[0]
    return min(first) > 0 and math.isclose(across, down, rel_tol=tolerance)


def check_image(image: object) -> Image:
    if not isinstance(image, np.ndarray):
        raise ImageError(f"an image must be a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise ImageError(f"an image must be H x W x 3 uint8, not {image.shape} {image.dtype}")
    check_size(image.shape[1], image.shape[0])
    return image


def check_label(label: object) -> str:
    """Return the label without what cannot be seen at its ends, so "mug " is "mug"."""
    if not (name := trimmed(check_stored_label(label))):
        raise InputError(f"a label must not be blank, and {label!a} has nothing visible")
    return name


def trimmed(label: str) -> str:
    """Joiners shape the letter before them, and tags a flag, so at the end they stay."""
    visible = [
        index
        for index, character in enumerate(label)
        if unicodedata.category(character)[0] != "Z"
        and unicodedata.category(character) != "Cf"
        and character not in _BLANK_LETTERS
    ]
    if not visible:
        return ""
    end = _SHAPING.match(label, visible[-1] + 1)
    return label[visible[0] : end.end() if end else visible[-1] + 1]


def check_stored_label(label: object) -> str:
    """The first release's rules. It is put in NFC, so an accent is one however it was typed."""
    if not isinstance(label, str):
        raise InputError(f"a label must be a string, not {type(label).__name__}")
    if len(label) <= MAX_LABEL_LENGTH:
        # This makes some scripts longer.
        label = unicodedata.normalize("NFC", str(label))
    if len(label) > MAX_LABEL_LENGTH:
        raise InputError(f"a label has {len(label)} characters; the limit is {MAX_LABEL_LENGTH}")
    if not label.strip():
        raise InputError("a label must not be blank")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in label):
        raise InputError(f"the label {label!r} has a control character or is not valid Unicode")
    return label


def checked_batches(images: Any) -> Iterator[list[Image]]:
    """A few at a time, so that a generator's large photos are never all in RAM."""
    if not hasattr(images, "__iter__") or getattr(images, "ndim", 4) != 4:
        raise InputError("expected a list of images; put a single image in a list")
    batch, size = [], 0
    for image in images:
        batch.append(check_image(image))
        if (size := size + image.nbytes) >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def check_labels(labels: Any, classes: Container[str] = ()) -> list[str]:
    if isinstance(labels, str) or not hasattr(labels, "__iter__"):
        raise InputError("expected a list of labels, one for each image")
    return [class_name(label, classes) for label in labels]


def class_name(name: Any, classes: Container[str]) -> str:
    """A stored name is taken as it is, as the first release accepted some that are now refused."""
    return name if isinstance(name, str) and name in classes else check_label(name)


def check_take(take: object) -> str:
    if not isinstance(take, str) or len(take) > MAX_TAKE_LENGTH:
        raise InputError(f"a take's id must be a string of at most {MAX_TAKE_LENGTH} characters")
    return str(take)


def check_boxes(boxes: Any, labels: int) -> list[Region | None]:
    if boxes is None:
        return [None] * labels
    if not hasattr(boxes, "__len__") or len(boxes) != labels:
        raise InputError(f"expected a list with a box, or None, for each of the {labels} labels")
    return [check_box(box) for box in boxes]


def check_box(box: Any) -> Region | None:
    """Round a box to whole pixels."""
    if box is None:
        return None
    try:
        x, y, width, height = (round(float(value)) for value in box)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"a box is x, y, width and height in pixels, not {box!r:.80}") from None
    return x, y, width, height


def check_point(point: Any) -> Point:
    try:
        x, y = map(float, () if isinstance(point, str) else point)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"a point is x and y in pixels, not {point!r:.80}") from None
    return x, y


def check_inside(image: Image, point: Point) -> None:
    (x, y), (rows, columns) = point, image.shape[:2]
    if not (0 <= x < columns and 0 <= y < rows):
        size = f"{columns} x {rows}"
        raise ImageError(f"the point {x:g}, {y:g} lies outside the {size} image", "bad_region")


def region_of(x: int, y: int, width: int, height: int) -> Region | None:
    """As in sensor_msgs/RegionOfInterest, no width or no height means the whole frame."""
    return (x, y, width, height) if width and height else None


def clip(image: Image, region: Region | None) -> Region:
    """The part of the region that lies in the image. No region means all of it."""
    rows, columns = image.shape[:2]
    x, y, width, height = region or (0, 0, columns, rows)
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + width, columns), min(y + height, rows)
    if right <= left or bottom <= top:
        size = f"{columns} x {rows}"
        raise ImageError(f"the region {region} lies outside the {size} image", "bad_region")
    return left, top, right - left, bottom - top


def crop(image: Image, region: Region | None) -> Image:
    """Return a view of the region, clipped to the image."""
    if region is None:
        return image
    x, y, width, height = clip(image, region)
    return image[y : y + height, x : x + width]


def shrunk(image: Image, size: tuple[int, int]) -> Image:
    # Area averaging is quick only by a factor of two, and linear resizing aliases beyond it.
    halvings = min(max(image.shape[1] // size[0], 1).bit_length() - 1, 2)
    small = cv2.resize(image, (size[0] << halvings, size[1] << halvings))
    for _ in range(halvings):
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)
