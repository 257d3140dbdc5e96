"""Soda10M as track 3A of the SSLAD challenge plays it: object crops in time order."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import PIL.Image
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from cl_learner.errors import StreamError
from cl_learner.inputs import Box, Image, crop
from cl_learner.streams.layouts.file_lists import ListReader, session_lists
from cl_learner.streams.sources import find_entry, lazy_sample, read_text
from cl_learner.streams.stream import Sample, Stream, StreamOptions
from cl_learner.vision.files import read_image

CLASSES = ("pedestrian", "cyclist", "car", "truck", "tram", "tricycle")
TIME_ANNOTATIONS = (
    "https://cloud.esat.kuleuven.be/index.php/s/SBQ8HPXFJFxrbN7/download/time_annotations.zip"
)
_MIN_AREA = 1024
# The typing errors in the published dates and times, and the challenge's reading of each.
_REPAIRS = {
    "val": {"1111523": "111152"},
    "train": {
        "145960": "150000",
        "102360": "102400",
        "1221831": "122131",
        "1420214": "142021",
        "10:00": "100000",
        "12:00": "120000",
        "13:00": "130000",
        "201810152": "20181015",
        "50181015": "20181015",
    },
}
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
_SESSION_LIST = r"train_exp_([0-9]+)\.txt"


@dataclass(frozen=True)
class _Object:
    """One object in one frame."""

    label: str
    frame: Path
    box: Box
    date: str
    time: str
    period: str
    video_ids: list[str]
    """The video's number and the frame's. The challenge compares them as text."""
    source: str


class _Frame(BaseModel):
    id: int
    file_name: str
    period: str
    date: str | int
    time: str | int
    file_name_old: str = ""


class _Annotation(BaseModel):
    id: int
    image_id: int
    category_id: int = Field(ge=1, le=len(CLASSES))
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    area: FiniteFloat
    occluded: int


class _Split(BaseModel):
    images: list[_Frame]
    annotations: list[_Annotation]


def _read_objects(root: Path, split: str) -> list[_Object]:
    """Return the split's objects that pass the challenge's filter, in the file's order."""
    path = root / "annotations" / f"instance_{split}.json"
    content = _parse(path)
    frames = {frame.id: frame for frame in content.images}
    objects = []
    for annotation in content.annotations:
        # Odd as it reads, the challenge drops the objects whose `occluded` is 0.
        if annotation.area < _MIN_AREA or annotation.occluded == 0:
            continue
        source = f"{path}, annotation {annotation.id}"
        if annotation.image_id not in frames:
            raise StreamError(f"{source}: there is no image with id {annotation.image_id}")
        objects.append(_object(annotation, frames[annotation.image_id], root / split, source))
    return objects


def _object(annotation: _Annotation, frame: _Frame, folder: Path, source: str) -> _Object:
    def digits(value: str | int) -> str:
        text = str(value).strip()
        return re.sub("[-:]", "", _REPAIRS[folder.name].get(text, text))

    return _Object(
        label=CLASSES[annotation.category_id - 1],
        frame=folder / frame.file_name.replace("\\", "/"),
        box=annotation.bbox,
        date=digits(frame.date),
        time=digits(frame.time).zfill(6),
        period=frame.period.strip().capitalize(),
        video_ids=re.findall("[0-9]+", re.split(r"[/\\]", frame.file_name_old)[-1]),
        source=source,
    )


def _parse(path: Path) -> _Split:
    try:
        return _Split.model_validate_json(read_text(path))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the file"
        if fault["type"] == "missing" and fault["loc"][-1] in ("date", "time", "occluded"):
            raise StreamError(
                f"{path} lacks the time annotations ({place}). Download {TIME_ANNOTATIONS} "
                f"and unpack it over the files in {path.parent}"
            ) from error
        raise StreamError(f"{path}: {place}: {fault['msg']}") from error


def recognises(folder: Path) -> bool:
    return _labeled_folder(folder) is not None


def read(folder: Path, options: StreamOptions) -> Stream:
    root = _labeled_folder(folder) or folder
    val, train = (_read_objects(root, split) for split in ("val", "train"))
    # The objects of a frame follow each other, so one cached frame saves most of the decoding.
    read_frame = lru_cache(maxsize=1)(read_image)
    sessions = [
        [_sample(each, read_frame) for each in _macro_experience(val, date, period)]
        for date, period in MACRO_EXPERIENCES
    ]
    validation = [*filter(_validates_from_val, val), *filter(_validates_from_train, train)]
    test = [_sample(each, read_frame) for each in validation]
    note = "Scored on the challenge's validation set, which is not CLAD's."
    return Stream("Soda10M", sessions, test, notes=(note, *_doubts(val)))


def _doubts(val: list[_Object]) -> list[str]:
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


def _macro_experience(val: list[_Object], date: str, period: str) -> list[_Object]:
    chosen = [each for each in val if (each.date, each.period) == (date, period)]
    if not chosen:
        raise StreamError(f"instance_val.json has no usable object for {date}, {period}")
    return sorted(chosen, key=lambda each: (each.time, each.video_ids))


def _validates_from_val(each: _Object) -> bool:
    if each.date == "20191121":
        return each.period != "Night"
    return each.date not in ("20191111", "20191117", "20191120")


def _validates_from_train(each: _Object) -> bool:
    if each.label == "cyclist":
        return each.date == "20181015" and each.time in ("152030", "160000")
    return each.label == "tricycle"


def _sample(each: _Object, read_frame: Callable[[Path], Image]) -> Sample:
    def read_crop() -> Image:
        return square_crop(read_frame(each.frame), each.box)

    return lazy_sample(each.label, read_crop, each.source)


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


def recognises_crops(folder: Path) -> bool:
    return bool(session_lists(folder / "filelist", _SESSION_LIST))


def read_crops(folder: Path, options: StreamOptions) -> Stream:
    """Soda10M already cropped, as Graffieti's converter reads it."""
    reader = ListReader(lambda relative: read_image(folder / relative), CLASSES)
    sessions = reader.read_sessions(session_lists(folder / "filelist", _SESSION_LIST))
    test = reader.read(folder / "filelist" / "test_set.txt")
    return Stream("Soda10M (pre-cropped)", sessions, test, notes=reader.notes)
