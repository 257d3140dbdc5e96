"""Publishes what the learner makes of each frame. It runs on the pipeline's threads."""

import importlib.util
import math
import time
from collections.abc import Callable
from copy import copy

from cl_interfaces.msg import LabelRequest, Object, Objects, View
from cl_interfaces.msg import Outline as OutlineMessage
from cl_interfaces.msg import Prediction as PredictionMessage
from geometry_msgs.msg import Point, Vector3
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import CompressedImage, RegionOfInterest
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from cl_learner.detections import THRESHOLD, Detection
from cl_learner.feedback.questions import Question
from cl_learner.inputs import Image, Region, clip, crop, shrunk
from cl_learner.live.intake import Boxes, Frame
from cl_learner.live.overlay import draw_boxes, draw_objects, draw_overlay, draw_without_boxes
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.searcher import TrackedFrame
from cl_learner.live.takes import FrameQuestion
from cl_learner.prediction import Prediction
from cl_learner.ros import qos
from cl_learner.ros.learner.geometry import Gravity, Observations, OrientedBoxes
from cl_learner.ros.learner.markers import Transforms, marker_array
from cl_learner.ros.messages import (
    image_message,
    jpeg_message,
    outline_message,
    prediction_message,
    region_from,
    roi_message,
    upright_header,
)
from cl_learner.vision.outline import Outline

_BOXES_PATIENCE = 2.0
_VIEW_SIDE = 640
_VIEW_QUALITY = 75
_VIEW_PERIOD = 0.09
"""Every third frame of a 30 Hz camera, even one that comes a little early."""


class Outputs:
    def __init__(self, node: Node, gravity: Gravity) -> None:
        self._prediction = node.create_publisher(PredictionMessage, "~/prediction", qos.RESULTS)
        self._debug = node.create_publisher(ImageMessage, "~/debug_image", 1)
        self._request = node.create_publisher(LabelRequest, "~/label_request", 10)
        self._view = _ViewPublisher(node)
        self._node = node
        self._objects: Publisher | None = None
        self._markers: Publisher | None = None
        self._transforms: Transforms | None = None
        self._observations: Observations | None = None
        self._gravity = gravity
        self._oriented = OrientedBoxes(gravity)
        self._last_boxes = -math.inf
        self.vision = None
        if importlib.util.find_spec("vision_msgs"):
            from cl_learner.ros.learner.vision_bridge import VisionBridge

            self.vision = VisionBridge(node)

    def advertise_objects(self, optical_frames: dict[str, str]) -> None:
        """Only a learner that tracks has these topics. TF fills in `optical_frames`."""
        if self._objects:
            return
        self._objects = self._node.create_publisher(Objects, "~/objects", qos.RESULTS)
        self._markers = self._node.create_publisher(MarkerArray, "~/markers", 10)
        self._observations = Observations(self._node)
        if importlib.util.find_spec("tf2_msgs"):
            self._transforms = Transforms(self._node, optical_frames)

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

    def on_boxes(self, live: Pipeline, boxes: Boxes, picture: Callable[[], Image]) -> None:
        assert self.vision
        self._last_boxes = time.monotonic()
        self.vision.publish_detections(boxes)
        if boxes.frame.refused:
            return
        self._view.show_boxes(live, boxes, picture)
        if not (self._watched or self._may_ask(live)):
            return
        image = picture()
        if self._watched:
            drawn = draw_boxes(image, boxes, live.take, live.context.rotation)
            self._debug.publish(image_message(drawn, boxes.frame.message.header))
        if self._may_ask(live):
            named = [(each.region, each.prediction) for each in boxes.detections if each.prediction]
            for box, guess in sorted(named, key=lambda each: -each[1].novelty):
                self._ask(live, boxes.frame, clip(image, box), image, guess)

    def on_objects(self, live: Pipeline, tracked: TrackedFrame) -> None:
        message, behind_detector = objects_message(tracked), live.context.options.use_detections
        live.context.is_heard = not behind_detector and self._may_ask(live)
        if self._objects:
            self._objects.publish(message)
        self._gravity.note_frame(message.header)
        if self._markers and self._markers.get_subscription_count():
            self._markers.publish(marker_array(message, live.context.rotation.up))
        if self._transforms:
            self._transforms.publish(message)
        # Behind a detector, ~/detections carries that detector's boxes.
        if self.vision and not behind_detector:
            self.vision.publish_2d(message)
        if self.vision and self.vision.wants_3d:
            self.vision.publish_3d(message, self._oriented.of(tracked, message.header))
        if self._observations:
            self._observations.publish(live, tracked, message)
        if behind_detector:
            return
        header, rotation = tracked.frame.message.header, live.context.rotation
        outline = live.outline_in(tracked) if self._watched or self._view.is_due else None
        self._view.show_objects(live, header, tracked.image, message.objects, outline)
        if (finder := live.model.finder) and self._watched:
            drawn = draw_objects(tracked, live.take, outline, rotation, len(finder.labels))
            self._debug.publish(image_message(drawn, header))

    def on_question(self, live: Pipeline, name: str, question: Question) -> None:
        header = Header(stamp=self._node.get_clock().now().to_msg())
        top = question.guesses
        guess = (
            Prediction(*top[0], 1 - top[0][1], top[0][1] >= THRESHOLD, top) if top else Prediction()
        )
        self._request_label(
            live, name, jpeg_message(question.picture, header), prediction_message(guess, header)
        )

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
        about = FrameQuestion(frame, (height, width), box)
        if question := live.questions.ask(about, view, guess, options):
            shown = jpeg_message(rotation.image(crop(image, box)), upright_header(header, rotation))
            self._request_label(live, question, shown, prediction_message(guess, header))

    def _request_label(
        self, live: Pipeline, question: str, shown: CompressedImage, guess: PredictionMessage
    ) -> None:
        header = Header(stamp=shown.header.stamp, frame_id=question)
        self._request.publish(LabelRequest(header=header, image=shown, prediction=guess))
        live.diagnostics.count("labels_requested")


def optical_header(tracked: TrackedFrame) -> Header:
    return Header(stamp=tracked.frame.message.header.stamp, frame_id=tracked.optical_frame)


def objects_message(tracked: TrackedFrame) -> Objects:
    objects = [_object_message(each) for each in tracked.objects]
    return Objects(header=optical_header(tracked), searched=tracked.searched, objects=objects)


def _object_message(seen: Detection) -> Object:
    x, y, width, height = seen.box
    left, top = int(x), int(y)
    width, height = max(1, round(x + width) - left), max(1, round(y + height) - top)
    roi = RegionOfInterest(x_offset=left, y_offset=top, width=width, height=height)
    message = Object(id=seen.id, label=seen.label, score=seen.score, roi=roi)
    position = size = (math.nan,) * 3
    if seen.placement:
        message.has_position, position, size = True, seen.placement.position, seen.placement.size
    else:
        message.no_position_reason = seen.no_position_reason
    message.position = Point(x=position[0], y=position[1], z=position[2])
    message.size = Vector3(x=size[0], y=size[1], z=size[2])
    return message


class _ViewPublisher:
    """~/view is small, upright, and sent a few times a second while someone subscribes."""

    def __init__(self, node: Node) -> None:
        # A queue of one never waits for a slow subscriber.
        self._publisher = node.create_publisher(View, "~/view", 1)
        self._outline = node.create_publisher(OutlineMessage, "~/view_outline", 1)
        self._last = -math.inf

    def show_prediction(
        self, live: Pipeline, header: Header, image: Image, prediction: Prediction
    ) -> None:
        if self.is_due:
            region = roi_message(live.context.options.default_region)
            said = prediction_message(prediction, header)
            view = View(header=header, prediction=said, region=region)
            self._publish(live, view, image, _taught(live))

    def show_objects(
        self,
        live: Pipeline,
        header: Header,
        image: Image,
        objects: list[Object],
        outline: Outline | None = None,
    ) -> None:
        if self.is_due:
            view = View(header=header, has_objects=True, objects=list(map(copy, objects)))
            taught = _taught(live)
            if live.outlines:
                live.expect_marks()
                upright = outline and outline.turned(live.context.rotation)
                self._outline.publish(outline_message(upright, header))
                taught = outline.box if outline and live.take else None
            self._publish(live, view, image, taught)

    def show_boxes(self, live: Pipeline, boxes: Boxes, picture: Callable[[], Image]) -> None:
        """The picture is a function, as decoding one that nobody sees would be wasted."""
        if self.is_due:
            objects = [_named_box(e.region, e.prediction) for e in boxes.detections if e.prediction]
            view = View(header=boxes.frame.message.header, has_objects=True, objects=objects)
            self._publish(live, view, picture(), boxes.taught if live.take else None)

    @property
    def is_due(self) -> bool:
        is_time = time.monotonic() - self._last >= _VIEW_PERIOD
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
        if (scale := _VIEW_SIDE / max(width, height)) < 1:
            image = shrunk(image, (max(1, round(width * scale)), max(1, round(height * scale))))
        view.image = jpeg_message(image, upright_header(view.header, rotation), _VIEW_QUALITY)
        self._publisher.publish(view)


def _taught(live: Pipeline) -> Region | None:
    return take.region if (take := live.take) else None


def _named_box(box: Region, guess: Prediction) -> Object:
    label = guess.label if guess.known and guess.label else ""
    return Object(label=label, score=guess.confidence, roi=roi_message(box))
