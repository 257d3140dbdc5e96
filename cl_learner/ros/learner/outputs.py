"""Publishes what the learner makes of each frame. It runs on the pipeline's threads."""

import importlib.util
import math
import time
from collections.abc import Callable

from cl_interfaces.msg import LabelRequest
from cl_interfaces.msg import Prediction as PredictionMessage
from rclpy.node import Node
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from cl_learner.inputs import Image, Region, clip, crop
from cl_learner.live.intake import Boxes, Frame
from cl_learner.live.overlay import draw_boxes, draw_objects, draw_overlay, draw_without_boxes
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.searcher import TrackedFrame
from cl_learner.live.takes import Question
from cl_learner.prediction import Prediction
from cl_learner.ros import qos
from cl_learner.ros.learner.finding import Finding
from cl_learner.ros.learner.view import ViewPublisher
from cl_learner.ros.messages import (
    image_message,
    jpeg_message,
    objects_message,
    prediction_message,
    upright_header,
)

_BOXES_PATIENCE = 2.0


class Outputs:
    def __init__(self, node: Node) -> None:
        self._prediction = node.create_publisher(PredictionMessage, "~/prediction", qos.RESULTS)
        self._debug = node.create_publisher(ImageMessage, "~/debug_image", 1)
        self._request = node.create_publisher(LabelRequest, "~/label_request", 10)
        self._view = ViewPublisher(node)
        self.finding: Finding | None = None
        self._last_boxes = -math.inf
        self.vision = None
        if importlib.util.find_spec("vision_msgs"):
            from cl_learner.ros.learner.vision_bridge import VisionBridge

            self.vision = VisionBridge(node)

    def on_prediction(
        self, live: Pipeline, frame: Frame, image: Image, prediction: Prediction
    ) -> None:
        header, options = frame.message.header, live.context.options
        self._prediction.publish(prediction_message(prediction, header))
        if self.vision:
            self.vision.publish_classification(prediction, header)
        if options.use_detections:
            if frame.arrived - self._last_boxes > _BOXES_PATIENCE:
                self._view.show_objects(live, header, image, [])
                if self._watched:
                    drawn = draw_without_boxes(image, live.take, live.context.rotation)
                    self._debug.publish(image_message(drawn, header))
            return
        if not live.model.finder:
            self._view.show_prediction(live, header, image, prediction)
            if self._watched:
                region, rotation = options.default_region, live.context.rotation
                drawn = draw_overlay(image, prediction, region, live.take, rotation)
                self._debug.publish(image_message(drawn, header))
        if self._may_ask(live):
            self._ask(live, frame, None, image, prediction)

    def on_boxes(
        self,
        live: Pipeline,
        boxes: Boxes,
        guesses: list[Prediction | None],
        picture: Callable[[], Image],
    ) -> None:
        assert self.vision
        self._last_boxes = time.monotonic()
        self.vision.publish_detections(boxes, guesses)
        if boxes.frame.refused:
            return
        self._view.show_boxes(live, boxes, guesses, picture)
        if not (self._watched or self._may_ask(live)):
            return
        image = picture()
        if self._watched:
            drawn = draw_boxes(image, boxes, guesses, live.take, live.context.rotation)
            self._debug.publish(image_message(drawn, boxes.frame.message.header))
        if self._may_ask(live):
            named = [(b, guess) for b, guess in zip(boxes.regions, guesses, strict=True) if guess]
            for box, guess in sorted(named, key=lambda each: -each[1].novelty):
                self._ask(live, boxes.frame, clip(image, box), image, guess)

    def on_objects(self, live: Pipeline, tracked: TrackedFrame) -> None:
        message, behind_detector = objects_message(tracked), live.context.options.use_detections
        if self.finding:
            self.finding.publish(message, live.context.rotation)
        if self.vision:
            # Behind a detector, ~/detections carries that detector's boxes.
            self.vision.publish_objects(message, in_2d=not behind_detector)
        if behind_detector:
            return
        header = tracked.frame.message.header
        self._view.show_objects(live, header, tracked.image, message.objects)
        if (finder := live.model.finder) and self._watched:
            drawn = draw_objects(tracked, live.take, live.context.rotation, len(finder.labels))
            self._debug.publish(image_message(drawn, header))

    @property
    def _watched(self) -> bool:
        return bool(self._debug.get_subscription_count())

    def _may_ask(self, live: Pipeline) -> bool:
        wanted = live.context.options.ask_period and not live.take
        return bool(wanted and self._request.get_subscription_count())

    def _ask(
        self, live: Pipeline, frame: Frame, box: Region | None, image: Image, guess: Prediction
    ) -> None:
        header, options = frame.message.header, live.context.options
        view = crop(image, box or options.default_region)
        rotation = live.context.rotation
        _, _, width, height = rotation.box(clip(image, box), image.shape)
        about = Question(frame, (height, width), box)
        if question := live.questions.ask(about, view, guess, options):
            shown = rotation.image(crop(image, box))
            request = LabelRequest(
                header=Header(stamp=header.stamp, frame_id=question),
                image=jpeg_message(shown, upright_header(header, rotation)),
                prediction=prediction_message(guess, header),
            )
            self._request.publish(request)
            live.diagnostics.count("labels_requested")
