"""The node's subscriptions, and why nothing comes of what is sent to them."""

import math
import time
from collections.abc import Callable
from typing import Any

from cl_interfaces.msg import Label
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from std_msgs.msg import String

from cl_learner.live.pipeline import Pipeline
from cl_learner.pairing import key_of
from cl_learner.ros import qos
from cl_learner.ros.learner.camera_input import CameraInput
from cl_learner.ros.learner.finding import Finding
from cl_learner.ros.learner.following import SILENCE_SECONDS, FollowingSubscription, type_name
from cl_learner.ros.messages import region_from

_CHECK_SECONDS = 1.0
_LABEL_TOPICS = {"label": Label, "~/current_label": String}


class Inputs:
    def __init__(self, node: Node, active: Callable[[], Pipeline | None], vision: Any) -> None:
        """`active` gives the pipeline while it takes input. `vision` is None without a detector."""
        self._node = node
        self._active = active
        self._vision = vision
        self._camera = CameraInput(node, self._on_frame)
        node.create_subscription(Label, "label", self._on_label, qos.LABELS)
        node.create_subscription(String, "~/current_label", self._on_current_label, 10)
        self._boxes = vision and FollowingSubscription(
            node, "detections", [vision.DETECTIONS], self._on_boxes
        )
        self._next_check = self._last_ignored = -math.inf
        self._problems: list[str] = []

    @property
    def problem(self) -> str:
        return " ".join(filter(None, [self._camera.problem, *self._problems]))

    def tick(self, live: Pipeline, finding: Finding | None) -> None:
        live.diagnostics.count("frames_lost", self._camera.tick())
        if self._boxes:
            self._boxes.follow()
        if finding:
            finding.tick()
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_SECONDS
            self._camera.check()
            problems = [self._inactive(), self._no_boxes(), *map(self._unheard, _LABEL_TOPICS)]
            problems += finding.problems() if finding else []
            for problem in problems:
                if problem and problem not in self._problems:
                    self._node.get_logger().warning(problem)
            self._problems = problems

    def _inactive(self) -> str:
        if self._active() or time.monotonic() - self._last_ignored > SILENCE_SECONDS:
            return ""
        name = self._node.get_fully_qualified_name()
        return f"Input is ignored, as the node is not active: ros2 lifecycle set {name} activate."

    def _no_boxes(self) -> str:
        if not (self._boxes and self._boxes.silent):
            return ""
        return self._boxes.explain_silence("boxes", "detector")

    def _unheard(self, name: str) -> str:
        """DDS delivers nothing from such a publisher, so only the graph shows it."""
        topic, wanted = self._node.resolve_topic_name(name), type_name(_LABEL_TOPICS[name])
        for info in self._node.get_publishers_info_by_topic(topic):
            if info.topic_type != wanted:
                return (
                    f"{topic} takes {wanted}, and its publisher sends {info.topic_type}. A plain "
                    "string goes to ~/current_label, and a cl_interfaces/Label to label."
                )
            if info.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
                return f"Labels on {topic} cannot arrive with best effort: publish them reliably."
        return ""

    def _taker(self) -> Pipeline | None:
        if not (live := self._active()):
            self._last_ignored = time.monotonic()
        return live

    def _on_frame(self, message: Any) -> None:
        if live := self._taker():
            live.add_frame(message)

    def _on_label(self, message: Label) -> None:
        if live := self._taker():
            live.add_label(key_of(message.header), message.label, region_from(message.roi))

    def _on_current_label(self, message: String) -> None:
        if live := self._taker():
            live.set_current_label(message.data)

    def _on_boxes(self, message: Any) -> None:
        if live := self._taker():
            live.add_boxes(key_of(message.header), self._vision.regions(message), message)
