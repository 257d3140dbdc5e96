"""Publishes ~/view: small, a few times a second, and only while someone subscribes."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from cl_interfaces.msg import Object, View
from rclpy.node import Node
from std_msgs.msg import Header

from cl_learner.inputs import Image, Region, shrunk
from cl_learner.live.boxes import Boxes
from cl_learner.live.pipeline import Pipeline
from cl_learner.prediction import Prediction
from cl_learner.ros.messages import jpeg_message, prediction_message, roi_message

_SIDE = 640
_QUALITY = 75
_PERIOD = 0.09
"""Every third frame of a 30 Hz camera, even one that comes a little early."""


class ViewPublisher:
    def __init__(self, node: Node) -> None:
        # A queue of one never waits for a slow subscriber.
        self._publisher = node.create_publisher(View, "~/view", 1)
        self._last = -math.inf

    def show_prediction(
        self, live: Pipeline, header: Header, image: Image, prediction: Prediction
    ) -> None:
        if self._due:
            region = roi_message(live.context.options.default_region)
            said = prediction_message(prediction, header)
            self._publish(header, image, _taught(live), prediction=said, region=region)

    def show_objects(
        self, live: Pipeline, header: Header, image: Image, objects: list[Object]
    ) -> None:
        if self._due:
            self._publish(header, image, _taught(live), has_objects=True, objects=objects)

    def show_boxes(
        self,
        live: Pipeline,
        boxes: Boxes,
        guesses: Sequence[Prediction | None],
        picture: Callable[[], Image],
    ) -> None:
        """The picture is a function, as decoding one that nobody sees would be wasted."""
        if self._due:
            named = zip(boxes.regions, guesses, strict=True)
            objects = [_named_box(box, guess) for box, guess in named if guess]
            header, taught = boxes.frame.message.header, boxes.taught if live.take else None
            self._publish(header, picture(), taught, has_objects=True, objects=objects)

    @property
    def _due(self) -> bool:
        is_time = time.monotonic() - self._last >= _PERIOD
        return is_time and bool(self._publisher.get_subscription_count())

    def _publish(self, header: Header, image: Image, taught: Region | None, **fields: Any) -> None:
        self._last = time.monotonic()
        height, width = image.shape[:2]
        if (scale := _SIDE / max(width, height)) < 1:
            image = shrunk(image, (max(1, round(width * scale)), max(1, round(height * scale))))
        fields |= {"image": jpeg_message(image, header, _QUALITY), "taught": roi_message(taught)}
        self._publisher.publish(View(header=header, width=width, height=height, **fields))


def _taught(live: Pipeline) -> Region | None:
    return take.taught_region if (take := live.take) else None


def _named_box(box: Region, guess: Prediction) -> Object:
    label = guess.label if guess.known and guess.label else ""
    return Object(label=label, score=guess.confidence, roi=roi_message(box))
