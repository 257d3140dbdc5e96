"""The learner's ROS messages, as the JSON that the page reads."""

import base64
import math
from typing import Any

from cl_learner.inputs import Region, region_of
from cl_learner.prediction import Prediction

Document = dict[str, Any]


def status(message: Any) -> Document:
    gauges = ("frame_rate", "prediction_rate", "learning_rate", "latency_median_ms", "memory_mb")
    return {
        **_fields(message, "strategy", "active", "learning", "teaching", "last_take", "error"),
        **{name: _finite(getattr(message, name)) for name in gauges},
        "backlog": message.backlog,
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


def question(message: Any) -> Document:
    guesses = [each.label for each in message.prediction.top]
    return {"id": message.header.frame_id, "picture": _picture(message.image), "guesses": guesses}


def take(message: Any) -> Document:
    facts = ("id", "label", "frames", "time", "robot", "can_undo", "can_move", "picture_count")
    return {
        **_fields(message, *facts),
        "pictures": [
            {"picture": _picture(picture), "box": _box(box)}
            for picture, box in zip(message.pictures, message.boxes, strict=True)
        ],
    }


def health(message: Any) -> Document:
    return {
        **_fields(message, "label", "takes", "summary"),
        "recognised": _finite(message.recognised),
        "warnings": list(map(warning, message.warnings)),
    }


def warning(message: Any) -> Document:
    return _fields(message, "take_id", "label", "kind", "other", "message")


def snapshot(message: Any) -> Document:
    return _fields(message, "name", "size", "time")


def _object(message: Any) -> Document:
    distance = _finite(message.position.z) if message.has_position else None
    return {"label": message.label, "box": _box(message.roi), "distance": distance}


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
