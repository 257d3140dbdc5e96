"""Soda10M as track 3A of the SSLAD challenge plays it: object crops in time order."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import PIL.Image

from cl_learner.errors import StreamError
from cl_learner.inputs import Image, crop
from cl_learner.streams.lists import find_entry
from cl_learner.streams.options import StreamOptions
from cl_learner.streams.soda_annotations import Box, Sighting, read_sightings
from cl_learner.streams.sources import lazy_sample
from cl_learner.streams.stream import Sample, Stream
from cl_learner.vision.files import read_image

MACRO_EXPERIENCES = (
    ("20191111", "Daytime"),
    ("20191111", "Night"),
    ("20191117", "Daytime"),
    ("20191117", "Night"),
    ("20191120", "Daytime"),
    ("20191121", "Night"),
)
_CROP_SIZE = 64
_MARGIN = 5
_WHEN = re.compile("20[0-9]{2}[01][0-9][0-3][0-9] [0-9]{6} (Daytime|Night)")


def recognises(folder: Path) -> bool:
    return _labeled_folder(folder) is not None


def read(folder: Path, options: StreamOptions) -> Stream:
    root = _labeled_folder(folder) or folder
    val, train = (read_sightings(root, split) for split in ("val", "train"))
    # The objects of a frame follow each other, so one cached frame saves most of the decoding.
    read_frame = lru_cache(maxsize=1)(read_image)
    sessions = [
        [_sample(sighting, read_frame) for sighting in _macro_experience(val, date, period)]
        for date, period in MACRO_EXPERIENCES
    ]
    validation = [*filter(_validates_from_val, val), *filter(_validates_from_train, train)]
    test = [_sample(sighting, read_frame) for sighting in validation]
    note = "Scored on the challenge's validation set, which is not CLAD's."
    return Stream("Soda10M", sessions, test, notes=(note, *_doubts(val)))


def _doubts(val: list[Sighting]) -> list[str]:
    """The challenge takes these as they stand, which moves an object without a word."""
    odd = [one for one in val if not _WHEN.fullmatch(f"{one.date} {one.time} {one.period}")]
    return [
        f"{len(odd)} objects may be in the wrong session or order: they lack a YYYYMMDD date, an "
        f"HHMMSS time, or Daytime or Night. The first is {one.source}."
        for one in odd[:1]
    ]


def _labeled_folder(folder: Path) -> Path | None:
    for step in ("SSLAD-2D", "labeled"):
        folder = find_entry(folder, step) or folder
    return folder if (folder / "annotations" / "instance_val.json").exists() else None


def _macro_experience(val: list[Sighting], date: str, period: str) -> list[Sighting]:
    chosen = [sighting for sighting in val if (sighting.date, sighting.period) == (date, period)]
    if not chosen:
        raise StreamError(f"instance_val.json has no usable object for {date}, {period}")
    return sorted(chosen, key=lambda sighting: (sighting.time, sighting.video_ids))


def _validates_from_val(sighting: Sighting) -> bool:
    if sighting.date == "20191121":
        return sighting.period != "Night"
    return sighting.date not in ("20191111", "20191117", "20191120")


def _validates_from_train(sighting: Sighting) -> bool:
    if sighting.label == "cyclist":
        return sighting.date == "20181015" and sighting.time in ("152030", "160000")
    return sighting.label == "tricycle"


def _sample(sighting: Sighting, read_frame: Callable[[Path], Image]) -> Sample:
    def read_crop() -> Image:
        return square_crop(read_frame(sighting.frame), sighting.box)

    return lazy_sample(sighting.label, read_crop, sighting.source)


def square_crop(frame: Image, box: Box) -> Image:
    """The challenge's crop: a square around the box, slid to lie inside the frame, at 64 px."""
    x, y, width, height = map(int, box)
    rows, columns = frame.shape[:2]
    half = min(max(width, height) // 2 + _MARGIN, (min(rows, columns) - 1) // 2)
    # The challenge never uses the last row or column.
    left = min(max(x + width // 2 - half, 0), columns - 1 - 2 * half)
    top = min(max(y + height // 2 - half, 0), rows - 1 - 2 * half)
    window = PIL.Image.fromarray(crop(frame, (left, top, 2 * half, 2 * half)))
    return np.array(window.resize((_CROP_SIZE, _CROP_SIZE), PIL.Image.Resampling.BICUBIC))
