"""Soda10M's annotation files, filtered and repaired as the challenge does."""

import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from cl_learner.errors import StreamError
from cl_learner.streams.sources import read_text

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

Box = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
"""x, y, width, height."""


@dataclass(frozen=True)
class Sighting:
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
    bbox: Box
    area: FiniteFloat
    occluded: int


class _Split(BaseModel):
    images: list[_Frame]
    annotations: list[_Annotation]


def read_sightings(root: Path, split: str) -> list[Sighting]:
    """Return the split's objects that pass the challenge's filter, in the file's order."""
    path = root / "annotations" / f"instance_{split}.json"
    content = _parse(path)
    frames = {frame.id: frame for frame in content.images}
    sightings = []
    for annotation in content.annotations:
        # Odd as it reads, the challenge drops the objects whose `occluded` is 0.
        if annotation.area < _MIN_AREA or annotation.occluded == 0:
            continue
        source = f"{path}, annotation {annotation.id}"
        if annotation.image_id not in frames:
            raise StreamError(f"{source}: there is no image with id {annotation.image_id}")
        sightings.append(_sighting(annotation, frames[annotation.image_id], root / split, source))
    return sightings


def _sighting(annotation: _Annotation, frame: _Frame, folder: Path, source: str) -> Sighting:
    def digits(value: str | int) -> str:
        text = str(value).strip()
        return re.sub("[-:]", "", _REPAIRS[folder.name].get(text, text))

    return Sighting(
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
