"""Publishes what the learner makes of each frame. It runs on the pipeline's threads."""

import importlib.util

from cl_interfaces.msg import LabelRequest
from cl_interfaces.msg import Prediction as PredictionMessage
from rclpy.node import Node
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from cl_learner.inputs import Image, crop
from cl_learner.live.overlay import draw_overlay, draw_sighting
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.searcher import Sighting
from cl_learner.live.work import Frame
from cl_learner.prediction import Prediction
from cl_learner.ros import qos
from cl_learner.ros.learner.finding import Finding
from cl_learner.ros.messages import image_message, jpeg_message, objects_message, prediction_message


class Outputs:
    def __init__(self, node: Node) -> None:
        self._prediction = node.create_publisher(PredictionMessage, "~/prediction", qos.RESULTS)
        self._debug = node.create_publisher(ImageMessage, "~/debug_image", 1)
        self._request = node.create_publisher(LabelRequest, "~/label_request", 10)
        self.finding: Finding | None = None
        self.vision = None
        if importlib.util.find_spec("vision_msgs"):
            from cl_learner.ros.learner.vision_bridge import VisionBridge

            self.vision = VisionBridge(node)

    def publish(self, live: Pipeline, frame: Frame, image: Image, prediction: Prediction) -> None:
        header, options = frame.message.header, live.context.options
        message = prediction_message(prediction, header)
        self._prediction.publish(message)
        if self.vision:
            self.vision.publish_classification(prediction, header)
        if not live.model.finder and self._debug.get_subscription_count():
            drawn = draw_overlay(image, prediction, options.default_region, live.take)
            self._debug.publish(image_message(drawn, header))
        if options.ask_period and not live.take and self._request.get_subscription_count():
            view = crop(image, options.default_region)
            if question := live.questions.ask(frame, view, prediction, options):
                own = Header(stamp=header.stamp, frame_id=question)
                picture = jpeg_message(image, header)
                self._request.publish(LabelRequest(header=own, image=picture, prediction=message))
                live.health.count("labels_requested")

    def publish_sighting(self, live: Pipeline, sighting: Sighting) -> None:
        message = objects_message(sighting)
        if self.finding:
            self.finding.publish(message)
        if self.vision:
            # Behind a detector, ~/detections carries that detector's boxes.
            self.vision.publish_objects(message, in_2d=not live.context.options.use_detections)
        if (finder := live.model.finder) and self._debug.get_subscription_count():
            drawn = draw_sighting(sighting, live.take, len(finder.labels))
            self._debug.publish(image_message(drawn, message.header))
