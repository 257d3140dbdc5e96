"""The page's JSON: what it may send, checked before it reaches ROS, and what it reads."""

import base64
import math
import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

import pydantic
from aiohttp import web

from cl_learner.errors import InputError
from cl_learner.inputs import Region, region_of
from cl_learner.memory.tracked import TRACKED
from cl_learner.prediction import Prediction
from cl_learner.web import wording

Document = dict[str, Any]

_GOOD_SHARE, _FAIR_SHARE = 0.8, 0.5

# ROS ends a string at a NUL, which would quietly name another class.
Text = Annotated[str, pydantic.Field(max_length=1024, pattern=r"^[^\x00]*$")]
Needed = Annotated[Text, pydantic.Field(min_length=1)]
Pixels = Annotated[int, pydantic.Field(ge=0, lt=1 << 16)]


class Body(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")


class Class(Body):
    label: Needed


class Lesson(Body):
    lesson: Annotated[str, pydantic.Field(pattern=r"^[0-9a-f]{32}$")]
    """Its id, which the page draws."""


class Outcome(Lesson):
    take_id: Text = ""


class Teach(Lesson, Class):
    box: tuple[Pixels, Pixels, Pixels, Pixels] | None = None


class Mark(Body):
    box: tuple[Pixels, Pixels, Pixels, Pixels]
    """A tap is one pixel."""


class Answer(Lesson, Class):
    question: Needed


class ObjectId(Body):
    id: Annotated[int, pydantic.Field(ge=1, lt=1 << 31)]


class Correction(Lesson, ObjectId):
    label: Text = ""


class Question(Body):
    question: Needed


class Take(Body):
    take_id: Needed
    """Never "the newest", or a second tap would remove a second take."""
    label: Text = ""


class Move(Take):
    new_label: Needed


class Rename(Body):
    old_label: Needed
    new_label: Needed


class Snapshot(Body):
    name: Text


class Switch(Body):
    data: bool


class Takes(Body):
    label: Text = ""
    take_id: Text = ""
    newest: Pixels = 0
    pictures: Pixels = 0


B = TypeVar("B", bound=Body)


async def read(request: web.Request, kind: type[B]) -> B:
    """From the query if there is one, and otherwise from JSON."""
    try:
        if request.query:
            return kind.model_validate(dict(request.query))
        return kind.model_validate_json(await request.read() or b"{}")
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        field = problem["loc"][0] if problem["loc"] else "the request"
        raise InputError(f"{field}: {problem['msg']}") from None


def status(message: Any) -> Document:
    gauges = ("frame_rate", "prediction_rate", "learning_rate", "latency_median_ms", "memory_mb")
    return {
        **_fields(message, "strategy", "active", "learning", "teaching"),
        "problem": wording.problem(message.error),
        **{name: _finite(getattr(message, name)) for name in gauges},
        "backlog": message.backlog,
        "changes": sum(each.count for each in message.counters if each.name == "changes"),
        "classes": [{"label": each.name, "frames": each.count} for each in message.classes],
    }


def view(message: Any) -> Document:
    return {
        **_fields(message, "width", "height", "has_objects"),
        "picture": _picture(message.image),
        "objects": list(map(_object, message.objects)),
        "prediction": _prediction(message.prediction),
        "region": _box(message.region),
        "taught": _box(message.taught),
    }


def outline(message: Any) -> list[list[tuple[float, float]]]:
    return [[(round(e.x, 1), round(e.y, 1)) for e in each.points] for each in message.polygons]


def question(message: Any) -> Document:
    guesses = [each.label for each in message.prediction.top]
    return {"id": message.header.frame_id, "picture": _picture(message.image), "guesses": guesses}


def takes(response: Any) -> list[Document]:
    outlines = map(outline, response.outlines)
    return [take(each, outlines) for each in response.takes]


def take(message: Any, outlines: Iterator[list] | None = None) -> Document:
    facts = ("id", "label", "frames", "time", "robot", "can_undo", "can_move", "picture_count")
    return {
        **_fields(message, *facts),
        "is_tracked": message.id.startswith(f"{TRACKED}-"),
        "pictures": [
            {"picture": _picture(picture), "box": _box(box), "outline": outlines and next(outlines)}
            for picture, box in zip(message.pictures, message.boxes, strict=True)
        ],
    }


def health(message: Any) -> Document:
    if (share := _finite(message.recognised)) is not None:
        verdict = f"{share:.0%} recognised"
        grade = "good" if share >= _GOOD_SHARE else "warn" if share >= _FAIR_SHARE else "bad"
    else:
        verdict = re.split("[.,:]", message.summary)[0]
        grade = "bad" if verdict.startswith("Missed") else ""
    return {
        **_fields(message, "label", "takes", "summary"),
        "verdict": verdict,
        "grade": grade,
        "warnings": list(map(warning, message.warnings)),
    }


def warning(message: Any) -> Document:
    return _fields(message, "take_id", "label", "kind", "other", "message")


def snapshot(message: Any) -> Document:
    return _fields(message, "name", "size", "time")


def object_map(response: Any) -> Document:
    objects = [_map_object(each, False) for each in response.objects]
    objects += [_map_object(each, True) for each in response.gone]
    return {"objects": objects, "problem": response.message.partition("\n")[2]}


def _map_object(message: Any, gone: bool) -> Document:
    at, origin = message.position, message.seen_from.pose.position
    return {
        **_fields(message, "id", "label", "confidence"),
        "position": (at.x, at.y, at.z),
        "seen_from": (origin.x, origin.y),
        "last_seen": message.last_seen.sec,
        "gone": gone,
        "picture": _picture(message.picture) if message.picture.data else None,
    }


def _object(message: Any) -> Document:
    distance = _finite(message.position.z) if message.has_position else None
    return {**_fields(message, "id", "label"), "box": _box(message.roi), "distance": distance}


def _prediction(message: Any) -> Document:
    confidence = Prediction(score=message.score, novelty=message.novelty).confidence
    return {**_fields(message, "label", "known"), "confidence": _finite(confidence)}


def _picture(compressed: Any) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(compressed.data).decode()


def _box(roi: Any) -> Region | None:
    return region_of(roi.x_offset, roi.y_offset, roi.width, roi.height)


def _fields(message: Any, *names: str) -> Document:
    return {name: getattr(message, name) for name in names}


def _finite(number: float) -> float | None:
    """JSON has no NaN."""
    return number if math.isfinite(number) else None
