"""A kept picture: one sample with its surroundings, small enough to store for good."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import PIL.Image

from cl_learner.inputs import Image, Region, clip, crop, shrunk
from cl_learner.memory import checks

MAX_SIDE = 384
MAX_FRAME_SIDE = 640
_QUALITY = 90
_THUMBNAIL_SIDE = 8
_THUMBNAIL_BYTES = 3 * _THUMBNAIL_SIDE**2
_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    box: Region
    """What was taught, in this picture's pixels."""
    window: Region
    """Where this picture lay in the frame, in the frame's pixels."""
    frame_size: tuple[int, int]
    """Width and height."""
    thumbnail: bytes
    """Of the box, to compare pictures without decoding them."""

    @classmethod
    def of(cls, frame: Image, box: Region | None = None, whole: bool = False) -> "Picture":
        """Keeps the box and as much again on each side of it, or else the whole frame.

        A detector needs the whole: the rest of the frame shows what the object is not.
        """
        x, y, width, height = clip(frame, box)
        window = clip(frame, None if whole else (x - width, y - height, 3 * width, 3 * height))
        scale = min(1.0, (MAX_FRAME_SIDE if whole else MAX_SIDE) / max(window[2:]))
        size = (max(1, round(window[2] * scale)), max(1, round(window[3] * scale)))
        pixels = shrunk(crop(frame, window), size)
        left, top = int((x - window[0]) * scale), int((y - window[1]) * scale)
        inner = (left, top, max(1, round(width * scale)), max(1, round(height * scale)))
        inner = clip(pixels, (min(left, size[0] - 1), min(top, size[1] - 1), *inner[2:]))
        bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])
        thumbnail = shrunk(crop(pixels, inner), (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
        frame_size = (frame.shape[1], frame.shape[0])
        return cls(jpeg.tobytes(), inner, window, frame_size, thumbnail.tobytes())

    @cached_property
    def digest(self) -> str:
        """The same on every robot, so it ranks pictures at random, whatever their order."""
        return hashlib.sha256(self.record()).hexdigest()[:8]

    def pixels(self) -> Image:
        with checks.reporting_damage("a kept picture"):
            return _decoded(self.jpeg)

    def sample(self) -> Image:
        """What was taught, without its surroundings."""
        return crop(self.pixels(), self.box)

    def check(self) -> None:
        """Raise ValueError unless it can be decoded, and holds its box."""
        clip(_decoded(self.jpeg), self.box)

    def record(self) -> bytes:
        header = {"box": self.box, "window": self.window, "frame": self.frame_size}
        return b"".join([json.dumps(header).encode(), b"\n", self.thumbnail, self.jpeg])

    @classmethod
    def from_record(cls, record: bytes) -> "Picture":
        line, _, rest = record.partition(b"\n")
        header = json.loads(line)
        checks.known_fields(header, ("box", "window", "frame"), "a picture")
        if not _THUMBNAIL_BYTES < len(rest) <= _MAX_BYTES:
            raise ValueError(f"a picture has {len(rest)} bytes")
        width, height = map(checks.whole_number, header["frame"])
        box, window = _region(header["box"]), _region(header["window"])
        return cls(rest[_THUMBNAIL_BYTES:], box, window, (width, height), rest[:_THUMBNAIL_BYTES])


def most_varied(pictures: Sequence[Picture], count: int, lowest: int = 0) -> list[int]:
    """Indices: the first picture, and then each time the one least like any chosen so far.

    With `lowest`, it starts instead from so many pictures with the lowest digests.
    """
    if len(pictures) <= count:
        return list(range(len(pictures)))
    points = np.array([np.frombuffer(each.thumbnail, np.uint8) for each in pictures], np.float32)
    by_digest = {each.digest: index for index, each in enumerate(pictures)} if lowest else {}
    chosen = [by_digest[digest] for digest in sorted(by_digest)[:lowest]] or [0]
    gaps = np.min([np.square(points - points[index]).sum(1) for index in chosen], axis=0)
    while len(chosen) < count:
        gaps[chosen] = -1
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.square(points - points[chosen[-1]]).sum(1))
    return sorted(chosen)


def _decoded(jpeg: bytes) -> Image:
    try:
        picture = PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        if max(picture.size) > MAX_FRAME_SIDE:
            raise ValueError(f"it has {picture.width} x {picture.height} pixels")
        return np.array(picture.convert("RGB"))
    except (OSError, PIL.Image.DecompressionBombError) as error:
        raise ValueError(str(error)) from error


def _region(values: Sequence[int]) -> Region:
    x, y, width, height = map(checks.whole_number, values)
    return x, y, width, height
