"""The lines of YOLO's label files: a class number, and a box, an outline or a pose."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cl_learner.errors import StreamError
from cl_learner.streams.detection.contents import Contents
from cl_learner.streams.detection.outlines import Polygon
from cl_learner.streams.detection.scenes import Annotation
from cl_learner.streams.sources import numbered_lines

_MOST_OUTSIDE = 0.5
_SLACK = 0.02
_LIKE_TITLE = re.compile(
    r"\b(class(es)?|labels?|names?|categor(y|ies))\b(?! *\d)|:$", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Names:
    source: Path | None
    by_number: dict[int, str]
    keypoint_values: int | None = None
    """How many follow a box. None where there is no config to say."""


class LabelFile(NamedTuple):
    path: Path
    names: Names


class _Line(NamedTuple):
    source: str
    number: int
    values: tuple[float, ...]


def annotations_in(
    files: Sequence[LabelFile], contents: Contents
) -> dict[LabelFile, list[Annotation]]:
    found = {}
    for names in dict.fromkeys(file.names for file in files):
        lines = {file: list(_lines(file.path, contents)) for file in files if file.names is names}
        every = [line for each in lines.values() for line in each]
        keypoint_values = names.keypoint_values or _undeclared_keypoints(every, names)
        for file, own in lines.items():
            found[file] = [_annotation(line, names, keypoint_values) for line in own]
        contents.labels += names.by_number.values()
        contents.notes += _notes(names, every, keypoint_values)
    return found


def _lines(path: Path, contents: Contents) -> Iterator[_Line]:
    seen: set[tuple[float, ...]] = set()
    for line_number, text in numbered_lines(path):
        source = f"{path}, line {line_number}"
        if not (fields := _fields(text)):
            continue
        has_shares = any(re.fullmatch(r"[-+.0-9]*\.[0-9]+", field) for field in fields)
        if not (seen or has_shares or fields[0].isdecimal()):
            contents.leave_out("lines that were taken for a title", source)
            continue
        try:
            numbers = tuple(map(float, fields))
            if len(numbers) < 5 or not numbers[0].is_integer() or numbers[0] < 0:
                raise ValueError
        except ValueError:
            raise StreamError(
                f"{source}: expected a class number, and a box's centre x, centre y, width and "
                f"height, found {' '.join(fields)!r:.200}"
            ) from None
        if numbers in seen:
            contents.leave_out("lines that repeat another", source)
        else:
            seen.add(numbers)
            yield _Line(source, int(numbers[0]), numbers[1:])


def _fields(line: str) -> list[str]:
    """Where something else separates the fields, a comma is a decimal point."""
    line = line.partition("#")[0]
    fields = [field.strip(",\"'") for field in re.split(r"[\s;|]+", line)]
    if len(list(filter(None, fields))) < 5:
        fields = re.split(r"[\s;|,\"']+", line)
    return [field.replace(",", ".") for field in fields if field]


def _undeclared_keypoints(lines: list[_Line], names: Names) -> int:
    """A pose is a box and its keypoints, and the same count of numbers could be an outline."""
    long = [line for line in lines if len(line.values) > 5]
    if len({len(line.values) for line in long}) != 1:
        return 0  # Every pose in a set has as many keypoints.
    values = np.array([line.values for line in long])
    centre, half, rest = values[:, None, :2], values[:, None, 2:4] / 2, values[:, 4:]
    count = rest.shape[1]
    flagged = count % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all()
    if flagged and (count % 2 or (rest == 2).any()):
        return count  # No outline has a 2 in it, or half a point.
    corners = values.reshape(len(values), -1, 2) if count == 4 else None
    if corners is not None and np.allclose(
        corners[:, ::2].sum(1), corners[:, 1::2].sum(1), atol=2e-3
    ):
        return 0  # Turned boxes.
    if names.keypoint_values is not None and count % 2 == 0:
        return 0  # Under a config without `kpt_shape`, Ultralytics reads outlines.
    for step in (2, 3):
        if count % step == 0 and (np.abs(centre - 0.5) + half <= 0.5 + _SLACK).all():
            points = rest.reshape(len(values), -1, step)[..., :2]
            inside = (np.abs(points - centre) <= half + _SLACK).all(-1) | (points <= 0).all(-1)
            if inside.mean() > 0.9:
                raise StreamError(
                    f"{long[0].source} could be an outline, or a box with keypoints. Add a "
                    "data.yaml with `names`, and with `kpt_shape` if they are keypoints"
                )
    return 0


def _annotation(line: _Line, names: Names, keypoint_values: int) -> Annotation:
    source, number, values = line
    if names.by_number and number not in names.by_number:
        raise StreamError(
            f"{source}: class {number} has no name; {names.source} has {len(names.by_number)}"
        )
    # A prediction ends in its confidence, or in the id of its track.
    if keypoint_values and len(values) > 4 and len(values) - keypoint_values not in (4, 5):
        raise StreamError(f"{source}: by `kpt_shape`, a line has {5 + keypoint_values} numbers")
    if len(values) == 5 and not (0 <= values[4] <= 1 or values[4].is_integer()):
        raise StreamError(f"{source}: a sixth number must be a confidence, from 0 to 1")
    if keypoint_values or len(values) < 6:
        x, y, width, height = values[:4]
        box, outline = (x - width / 2, y - height / 2, width, height), []
    else:
        outline = [Polygon.through(values[: len(values) // 2 * 2])]
        box = outline[0].box
    if not all(-_MOST_OUTSIDE <= value <= 1 + _MOST_OUTSIDE for value in (*box, box[0] + box[2])):
        raise StreamError(f"{source}: a YOLO box is in shares of the picture, from 0 to 1")
    return Annotation.checked(names.by_number.get(number, str(number)), source, box, outline)


def _notes(names: Names, lines: list[_Line], keypoint_values: int) -> Iterator[str]:
    if keypoint_values:
        yield "The keypoints are left out, and their boxes are read."
    elif odd := sum(len(line.values) % 2 for line in lines):
        yield f"On {odd} lines, the last number was taken for a confidence, and left out."
    first, last = min(names.by_number, default=0), max(names.by_number, default=0)
    if not names.source:
        yield "No data.yaml or classes.txt names the classes, so numbers do."
    elif (
        names.keypoint_values is None and last > first and all(line.number < last for line in lines)
    ):
        # A title cannot be told from a name for sure, but it leaves the last name over.
        doubt = (
            f"No box has the last name in {names.source}, {names.by_number[last]!r}. If "
            f"{names.by_number[first]!r} is a title, every class is misnamed: put '# ' before it."
        )
        if _LIKE_TITLE.search(names.by_number[first]):
            raise StreamError(f"{doubt} If not, remove the last name")
        yield doubt
