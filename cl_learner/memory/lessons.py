"""A lesson: some samples of one class, learned together. The unit of storing and sharing."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import IncompatibleError
from cl_learner.memory import checks
from cl_learner.memory.ids import LessonId

T = TypeVar("T")

Form = Literal["rows", "sums", "none"]
"""A row of features a sample; the sums that the first release folded old rows into; or nothing,
for a strategy that learns from pixels."""

PictureState = Literal["", "withheld", "relayed"]
"""Of a merged lesson: its pictures did not come with it, or they came to be passed on."""

_FIELDS = ("label", "renames", "take", "frames", "form", "order", "time", "camera", "robot", "own")
_MAX_TIME = 2.0**31 - 1
"""What a ROS message can carry."""
_MAX_FEATURE = float(np.finfo(np.float16).max)


@dataclass(frozen=True, slots=True)
class Lesson:
    """Renaming, or getting its pictures late, makes a new one with the same id."""

    id: LessonId
    label: str
    take: str
    """Empty where the first release could no longer undo it."""
    frames: int
    form: Form
    order: int
    """Nanoseconds, but above those of every lesson held then, even if the clock went back."""
    time: float = 0.0
    camera: str = ""
    robot: str = ""
    renames: int = 0
    own: bool = False
    """Taught to this learner, not merged into it."""
    pictures: PictureState = ""
    class_limit: int = 0
    """Of a take's first lesson: the `max_class_frames` that the take was taught under."""
    corrects: str | None = None
    """If it was learned from a track: the id of a lesson of the class that the track was taken
    for, which outlasts a rename and holds no forgotten name."""

    def record(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "renames": self.renames,
            "take": self.take,
            "frames": self.frames,
            "form": self.form,
            "order": self.order,
            "time": self.time,
            "camera": self.camera,
            "robot": self.robot,
            "own": self.own,
            **({"pictures": self.pictures} if self.pictures else {}),
            **({"class_limit": self.class_limit} if self.class_limit else {}),
            **({} if self.corrects is None else {"corrects": self.corrects}),
        }

    @classmethod
    def from_record(cls, lesson_id: str, record: Any) -> "Lesson":
        checks.known_fields(record, (*_FIELDS, "pictures", "class_limit", "corrects"), "a lesson")
        if record["form"] not in ("rows", "sums", "none"):
            raise IncompatibleError(
                f"a lesson has the form {record['form']!r:.80}: upgrade cl_learner"
            )
        if not math.isfinite(record["time"]):
            raise ValueError("a lesson's time is not finite")
        if record.get("pictures", "") not in get_args(PictureState):
            raise ValueError(f"a lesson's pictures are {record['pictures']!r:.80}")
        corrects = checks.text(record["corrects"]) if "corrects" in record else None
        if corrects:
            LessonId.parse(corrects)
        return cls(
            id=LessonId.parse(lesson_id),
            label=checks.label(record["label"]),
            take=checks.text(record["take"]),
            frames=checks.whole_number(record["frames"], least=1, below=2**31),
            form=record["form"],
            order=checks.whole_number(record["order"]),
            time=min(max(float(record["time"]), 0.0), _MAX_TIME),
            camera=checks.text(record["camera"]),
            robot=checks.text(record["robot"]),
            renames=checks.whole_number(record["renames"]),
            own=bool(record["own"]),
            pictures=record.get("pictures", ""),
            class_limit=checks.whole_number(record.get("class_limit", 0)),
            corrects=corrects,
        )

    def check_size(self, size: int, width: int) -> None:
        """`size` is the bytes of its features, and `width` is 0 where there should be none."""
        sizes = {"rows": 2 * self.frames * width, "sums": 4 * width * (width + 3), "none": 0}
        if size != sizes[self.form] or (self.form == "none") != (width == 0):
            raise ValueError(f"a lesson's {self.form} do not fit {width} features")


Lessons = dict[LessonId, Lesson]


def oldest_first(lessons: Iterable[Lesson]) -> list[Lesson]:
    return sorted(lessons, key=lambda lesson: (lesson.order, lesson.id))


def by_take(lessons: Iterable[Lesson]) -> list[list[Lesson]]:
    """Each take's lessons of each class, oldest first."""
    groups = defaultdict(list)
    for lesson in oldest_first(lessons):
        groups[lesson.take, lesson.label].append(lesson)
    return list(groups.values())


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    count = min(len(items), most)
    return [items[step * len(items) // count] for step in range(count)]


def feature_rows(features: bytes, width: int) -> NDArray[np.float16]:
    # NumPy's own test is slow in half precision. All exponent bits set means not finite.
    if (np.frombuffer(features, "<u2") & 0x7C00).max() == 0x7C00:
        raise ValueError("a lesson holds values that are not finite")
    return np.frombuffer(features, "<f2").reshape(-1, width)


def feature_sums(features: bytes, width: int) -> tuple[NDArray, NDArray]:
    """The sum of the rows, and the lower triangle of their Gram matrix."""
    values = np.frombuffer(features, "<f8")
    return values[:width], from_triangle(values[width:], width)


def check_features(lesson: Lesson, features: bytes, width: int) -> None:
    """Refuse what no real samples have, so that whatever is accepted can be solved."""
    lesson.check_size(len(features), width)
    if lesson.form == "rows":
        feature_rows(features, width)
    elif lesson.form == "sums":
        total, gram = feature_sums(features, width)
        if not np.abs(np.frombuffer(features, "<f8")).max() <= lesson.frames * _MAX_FEATURE**2:
            raise ValueError("a lesson holds values that are not finite or out of range")
        rounding = np.eye(width) * (1e-9 * abs(gram.trace()) + 1e-12)
        np.linalg.cholesky(gram - np.outer(total, total) / lesson.frames + rounding)


def to_triangle(matrix: NDArray) -> NDArray:
    """The lower triangle, column by column."""
    return matrix.T[_upper(len(matrix))]


def from_triangle(values: NDArray, width: int) -> NDArray[np.float64]:
    # Fortran order lets BLAS update it in place.
    matrix = np.zeros((width, width), order="F")
    matrix.T[_upper(width)] = values
    return matrix


def _upper(width: int) -> NDArray[np.bool_]:
    return ~np.tri(width, k=-1, dtype=bool)
