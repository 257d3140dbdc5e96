"""Publishes ~/view: small, upright, a few times a second, and only while someone subscribes."""

import math
import time
from collections.abc import Callable, Sequence
from copy import copy

from cl_interfaces.msg import Object, View
from rclpy.node import Node
from sensor_msgs.msg import RegionOfInterest
from std_msgs.msg import Header

from cl_learner.inputs import Image, Region, shrunk
from cl_learner.live.intake import Boxes
from cl_learner.live.pipeline import Pipeline
from cl_learner.prediction import Prediction
from cl_learner.ros.messages import (
    jpeg_message,
    prediction_message,
    region_from,
    roi_message,
    upright_header,
)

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
            view = View(header=header, prediction=said, region=region)
            self._publish(live, view, image, _taught(live))

    def show_objects(
        self, live: Pipeline, header: Header, image: Image, objects: list[Object]
    ) -> None:
        if self._due:
            view = View(header=header, has_objects=True, objects=list(map(copy, objects)))
            self._publish(live, view, image, _taught(live))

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
            view = View(header=boxes.frame.message.header, has_objects=True, objects=objects)
            self._publish(live, view, picture(), boxes.taught if live.take else None)

    @property
    def _due(self) -> bool:
        is_time = time.monotonic() - self._last >= _PERIOD
        return is_time and bool(self._publisher.get_subscription_count())

    def _publish(self, live: Pipeline, view: View, image: Image, taught: Region | None) -> None:
        self._last, rotation, shape = time.monotonic(), live.context.rotation, image.shape

        def upright(region: Region | None) -> RegionOfInterest:
            return roi_message(region and rotation.box(region, shape))

        view.region, view.taught = upright(region_from(view.region)), upright(taught)
        for each in view.objects:
            each.roi = upright(region_from(each.roi))
        image = rotation.image(image)
        view.height, view.width = height, width = image.shape[:2]
        if (scale := _SIDE / max(width, height)) < 1:
            image = shrunk(image, (max(1, round(width * scale)), max(1, round(height * scale))))
        view.image = jpeg_message(image, upright_header(view.header, rotation), _QUALITY)
        self._publisher.publish(view)


def _taught(live: Pipeline) -> Region | None:
    return take.taught_region if (take := live.take) else None


def _named_box(box: Region, guess: Prediction) -> Object:
    label = guess.label if guess.known and guess.label else ""
    return Object(label=label, score=guess.confidence, roi=roi_message(box))
