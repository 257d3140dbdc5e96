"""A kept picture: one sample with its surroundings, small enough to store for good."""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import PIL.Image

from cl_learner.inputs import Image, Region, check_size, clip, crop, shrunk
from cl_learner.memory import checks
from cl_learner.vision.outline import MAX_POINTS, Outline
from cl_learner.vision.thumbnails import jpeg_of

MAX_SIDE = 384
MAX_FRAME_SIDE = 640
_QUALITY = 90
_THUMBNAIL_SIDE = 8
_THUMBNAIL_BYTES = 3 * _THUMBNAIL_SIDE**2
_MAX_BYTES = 1 << 20

FlatPolygons = tuple[tuple[int, ...], ...]
"""Each is x, y, x, y and so on, in whole pixels."""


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
    cropped: bool = False
    """Only the object, as another learner gave it."""
    outline: FlatPolygons | None = None
    """Of the object. None until it has been outlined, and empty if no object can be told."""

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
        thumbnail = shrunk(crop(pixels, inner), (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
        frame_size = (frame.shape[1], frame.shape[0])
        return cls(jpeg_of(pixels, _QUALITY), inner, window, frame_size, thumbnail.tobytes())

    @classmethod
    def of_outline(cls, frame: Image, outline: Outline, whole: bool) -> "Picture":
        picture = cls.of(frame, outline.box, whole)
        moved = outline.moved(picture.window, (0, 0, *picture.size), picture.size[::-1])
        return replace(picture, outline=flat_polygons(moved))

    @cached_property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        with checks.reporting_damage("a kept picture"), _opened(self.jpeg) as picture:
            return picture.size

    @property
    def is_whole(self) -> bool:
        """Whether it was taught without a box."""
        return not self.cropped and self.box == (0, 0, *self.size)

    @property
    def outlined(self) -> Outline:
        """Without an outline, all of its box."""
        if not self.outline:
            return Outline.of_box(self.box, self.size[::-1])
        return Outline(self.box, [np.reshape(e, (-1, 2)) for e in self.outline], self.size[::-1])

    @cached_property
    def digest(self) -> str:
        """The same on every robot, so it ranks pictures at random, whatever their order."""
        return hashlib.sha256(self.record()).hexdigest()[:8]

    def pixels(self) -> Image:
        with checks.reporting_damage("a kept picture"), _opened(self.jpeg) as picture:
            return np.array(picture.convert("RGB"))

    def sample(self) -> Image:
        """What was taught, without its surroundings."""
        return crop(self.pixels(), self.box)

    def object_alone(self) -> "Picture":
        """Nothing outside its box is left, not even in the thumbnail."""
        pixels, box = self.pixels(), self.box
        scales = np.tile(np.divide(self.window[2:], pixels.shape[1::-1]), 2)
        x, y, width, height = (int(value) for value in np.multiply(box, scales))
        window = (self.window[0] + x, self.window[1] + y, width, height)
        part = Picture.of(crop(pixels, box), whole=True)
        if self.outline:
            moved = self.outlined.moved(box, part.box, part.size[::-1])
            part = replace(part, outline=flat_polygons(moved))
        return replace(part, window=window, frame_size=self.frame_size, cropped=True)

    def check(self) -> None:
        """Raise ValueError unless it can be decoded, and a real frame can have given it."""
        check_size(*self.frame_size)
        with _opened(self.jpeg) as picture:
            size = picture.size
            # At the smallest scale, which reads all of it in a fraction of the time.
            picture.draft("L", (1, 1))
            picture.load()
        if not (_lies_in(self.box, size) and _lies_in(self.window, self.frame_size)):
            raise ValueError("a picture's box or window lies outside it")
        if any(max(e[::2]) >= size[0] or max(e[1::2]) >= size[1] for e in self.outline or ()):
            raise ValueError("a picture's outline lies outside it")
        scale = max(size) / max(self.window[2:])
        if scale > 1 or np.abs(np.multiply(self.window[2:], scale) - size).max() > 2:
            raise ValueError(f"a picture of {size} pixels cannot show the window {self.window}")

    def record(self) -> bytes:
        header: dict[str, object] = {
            "box": self.box,
            "window": self.window,
            "frame": self.frame_size,
        }
        if self.cropped:
            header["cropped"] = True
        if self.outline:
            header["outline"] = self.outline
        return b"".join([json.dumps(header).encode(), b"\n", self.thumbnail, self.jpeg])

    @classmethod
    def from_record(cls, record: bytes) -> "Picture":
        line, _, rest = record.partition(b"\n")
        header = json.loads(line)
        checks.known_fields(header, ("box", "window", "frame", "cropped", "outline"), "a picture")
        if not _THUMBNAIL_BYTES < len(rest) <= _MAX_BYTES:
            raise ValueError(f"a picture has {len(rest)} bytes")
        width, height = map(checks.whole_number, header["frame"])
        box, window = _region(header["box"]), _region(header["window"])
        thumbnail, jpeg = rest[:_THUMBNAIL_BYTES], rest[_THUMBNAIL_BYTES:]
        outline = _polygons(header.get("outline", ())) or None
        return cls(jpeg, box, window, (width, height), thumbnail, "cropped" in header, outline)

    def outline_record(self) -> bytes:
        return json.dumps({"box": self.box, "outline": self.outline}).encode()

    def with_outline_record(self, record: bytes) -> "Picture":
        found = json.loads(record)
        if not _lies_in(box := _region(found["box"]), self.size):
            raise ValueError("an outline's box lies outside its picture")
        return replace(self, box=box, outline=_polygons(found["outline"]))

    @classmethod
    def checked(cls, record: bytes) -> "Picture":
        """From a file or a peer."""
        (picture := cls.from_record(record)).check()
        return picture


def flat_polygons(outline: Outline) -> FlatPolygons:
    return tuple(tuple(each.round().astype(int).ravel().tolist()) for each in outline.polygons)


def most_varied(pictures: Sequence[Picture], count: int, lowest: int = 0) -> list[int]:
    """Indices: the first picture, and then each time the one least like any chosen so far.

    With `lowest`, so many pictures with the lowest digests come right after the first.
    """
    if len(pictures) <= count:
        return list(range(len(pictures)))
    points = np.array([np.frombuffer(each.thumbnail, np.uint8) for each in pictures], np.float32)
    by_digest = {each.digest: index for index, each in enumerate(pictures)} if lowest else {}
    chosen = list({0, *(by_digest[digest] for digest in sorted(by_digest)[:lowest])})
    gaps = np.min([np.square(points - points[index]).sum(1) for index in chosen], axis=0)
    while len(chosen) < count:
        gaps[chosen] = -1
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.square(points - points[chosen[-1]]).sum(1))
    return sorted(chosen)


@contextmanager
def _opened(jpeg: bytes) -> Iterator[PIL.Image.Image]:
    try:
        picture = PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        if max(picture.size) > MAX_FRAME_SIDE:
            raise ValueError(f"a picture has {picture.width} x {picture.height} pixels")
        yield picture
    except (OSError, PIL.Image.DecompressionBombError) as error:
        raise ValueError(str(error)) from error


def _lies_in(region: Region, size: tuple[int, int]) -> bool:
    x, y, width, height = region
    return 0 < width <= size[0] - x and 0 < height <= size[1] - y


def _polygons(values: Sequence[Sequence[int]]) -> FlatPolygons:
    if sum(map(len, values)) > 2 * MAX_POINTS or any(len(e) < 6 or len(e) % 2 for e in values):
        raise ValueError("an outline has too many points, or too few")
    return tuple(tuple(checks.whole_number(n, below=MAX_FRAME_SIDE) for n in e) for e in values)


def _region(values: Sequence[int]) -> Region:
    x, y, width, height = map(checks.whole_number, values)
    return x, y, width, height
