"""The node's subscriptions, and why nothing comes of what is sent to them."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from cl_interfaces.msg import Label
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String

from cl_learner.live.depth_buffer import DepthBuffer
from cl_learner.live.pipeline import Pipeline
from cl_learner.pairing import key_of
from cl_learner.ros import qos
from cl_learner.ros.messages import region_from
from cl_learner.settings import PRESETS
from cl_learner.vision.decode import ASSUMED_BGR

try:
    from rclpy.event_handler import SubscriptionEventCallbacks, UnsupportedEventTypeError
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks, UnsupportedEventTypeError

_SILENCE_SECONDS = 5.0
_CHECK_SECONDS = 1.0
_LABEL_TOPICS = {"label": Label, "~/current_label": String}
LARGE_FRAMES_PROFILE = PRESETS.resolve() / "fastdds_large_frames.xml"
_LOSS_SECONDS = 10.0
_LOSS_SHARE, _LEAST_LOST = 0.1, 3
PROFILE_VARIABLE = (
    "FASTRTPS_DEFAULT_PROFILES_FILE"
    if os.environ.get("ROS_DISTRO", "jazzy") in ("humble", "iron", "jazzy")
    else "FASTDDS_DEFAULT_PROFILES_FILE"
)
_FOR_LARGE_FRAMES = (
    "Best effort loses large frames: make the camera reliable, use its compressed topic, or on "
    f"Fast DDS start it with {PROFILE_VARIABLE}={LARGE_FRAMES_PROFILE}"
)


def _type_name(message_type: type) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def is_remapped(node: Node, name: str) -> bool:
    return node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True)


class _Kind(NamedTuple):
    type_: str
    reliable: bool = True
    """A reliable publisher that starts at its first subscriber would lose frames to a change."""
    latched: bool = False


class _AdaptiveSubscription:
    """Takes its type and quality of service from whoever publishes. Call `adapt` regularly.

    It is reliable where it can be, as best effort loses large frames.

    It subscribes before it has seen a publisher: a Discovery Server shows its clients only their
    own topics, and a bridge publishes only what someone asks for. While nothing publishes the topic
    itself, it also listens to `substitute`. The last of `types` is that of compressed topics.
    """

    def __init__(
        self,
        node: Node,
        name: str,
        types: Sequence[type],
        callback: Callable[[Any], None],
        substitute: str = "",
        latched: bool = False,
    ) -> None:
        """With `latched`, it also gets what a latching publisher sent earlier."""
        self._node = node
        self._name = name
        self._types = {_type_name(message_type): message_type for message_type in types}
        self._callback = callback
        self._latched = latched
        self.topic: str = node.resolve_topic_name(name)
        self._substitute = "" if _is_compressed(self.topic) else substitute
        self._subscriptions: dict[str, tuple[_Kind, Any]] = {}
        self._said = ""
        self._last_message = time.monotonic()
        self.lost = 0
        """Messages that were sent and never came, where the middleware tells."""
        self.adapt()

    @property
    def best_effort(self) -> bool:
        return any(not kind.reliable for kind, _ in self._subscriptions.values())

    @property
    def silent(self) -> bool:
        return time.monotonic() - self._last_message > _SILENCE_SECONDS

    @property
    def expected(self) -> bool:
        """Someone has named the topic, or publishes it."""
        named = is_remapped(self._node, self._name)
        return named or any(map(self._node.get_publishers_info_by_topic, self._subscriptions))

    def adapt(self) -> None:
        publishers = self._publishers(self.topic)
        self._adapt_to(self.topic, publishers)
        if self._substitute not in ("", self.topic):
            if publishers:
                self._unsubscribe(self._substitute)
            else:
                self._adapt_to(self._substitute, self._publishers(self._substitute))

    def explain_silence(self, what: str, publisher: str, listed_as: str = "") -> str:
        """`what` should come from `publisher`. With `listed_as`, it lists the topics that exist."""
        message = (
            f"No {what} on {self.topic} for {_SILENCE_SECONDS:.0f} s: {self._cause(publisher)}."
        )
        return f"{message} {listed_as} topics: {self._other_topics()}." if listed_as else message

    def _cause(self, publisher: str) -> str:
        """The launch argument has the topic's own name."""
        if not self._subscriptions[self.topic][1]:
            return "another input has that topic too, with another type. Give each its own"
        if any(map(self._publishers, self._subscriptions)):
            return (
                f"its publisher is silent, or the network loses its messages. Check the {publisher}"
            )
        offered = {info.topic_type for info in self._node.get_publishers_info_by_topic(self.topic)}
        if not offered:
            return f"nothing publishes it. Start the {publisher}, or give {self._name}:=TOPIC"
        return (
            f"it carries {', '.join(sorted(offered))}, not {' or '.join(self._types)}. "
            f"Choose another topic with {self._name}:=TOPIC"
        )

    def _other_topics(self) -> str:
        """Those of its types that are published. It reads the whole graph, so call it sparingly."""
        own = self._node.resolve_topic_name("~/debug_image")
        existing = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if self._types.keys() & types and name != own and self._publishers(name)
        ]
        if not existing and os.environ.get("ROS_DISCOVERY_SERVER"):
            return "hidden by the Discovery Server; list them with ROS_SUPER_CLIENT=TRUE"
        return ", ".join(sorted(existing)) or "none"

    def _publishers(self, topic: str) -> list[Any]:
        publishers = self._node.get_publishers_info_by_topic(topic)
        return [info for info in publishers if info.topic_type in self._types]

    def _adapt_to(self, topic: str, publishers: list[Any]) -> None:
        present, _ = self._subscriptions.get(topic, (None, None))
        kind = present or _Kind(list(self._types)[-_is_compressed(topic)])
        if offered := [info.topic_type for info in publishers]:
            type_ = kind.type_ if kind.type_ in offered else offered[0]
            profiles = [info.qos_profile for info in publishers if info.topic_type == type_]
            reliable = all(e.reliability != ReliabilityPolicy.BEST_EFFORT for e in profiles)
            kept = all(each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in profiles)
            kind = _Kind(type_, reliable, self._latched and kept)
        if kind != present:
            self._subscribe(topic, kind)

    def _subscribe(self, topic: str, kind: _Kind) -> None:
        self._unsubscribe(topic)
        # Subscribing by the resolved name would remap it a second time.
        name = self._name if topic == self.topic else topic
        profile = qos.images(kind.reliable, kind.latched)
        what = (self._types[kind.type_], name, partial(self._receive, topic, kind), profile)
        # rclpy would warn of a mismatch that the next `adapt` mends.
        events = SubscriptionEventCallbacks(
            message_lost=self._count_lost, incompatible_qos=lambda _: None
        )
        subscription = None
        # Fast DDS refuses a second type on a topic, as when two inputs are given the same one.
        with suppress(RuntimeError):
            try:
                subscription = self._node.create_subscription(*what, event_callbacks=events)
            except UnsupportedEventTypeError:
                subscription = self._node.create_subscription(*what)
        self._subscriptions[topic] = kind, subscription

    def _unsubscribe(self, topic: str) -> None:
        if subscription := self._subscriptions.pop(topic, (None, None))[1]:
            self._node.destroy_subscription(subscription)

    def _receive(self, topic: str, kind: _Kind, message: Any) -> None:
        # Until the next `adapt`, each frame would otherwise come twice.
        if topic != self.topic and self._publishers(self.topic):
            return
        policy = "reliable" if kind.reliable else "best effort"
        if (news := f"Listening to {topic}: {kind.type_}, {policy}.") != self._said:
            self._said = news
            self._node.get_logger().info(news)
        self._last_message = time.monotonic()
        self._callback(message)

    def _count_lost(self, event: Any) -> None:
        self.lost += event.total_count_change


def _is_compressed(topic: str) -> bool:
    return "compressed" in topic.rpartition("/")[2]


class _CameraInput:
    """Receives frames, and explains it when none come, or too few."""

    def __init__(self, node: Node, on_frame: Callable[[Any], None]) -> None:
        self._node = node
        self._on_frame = on_frame
        self._said_bgr = False
        self._silence = self._loss = ""
        self._received = 0
        self._totals: deque[tuple[float, int, int]] = deque([(time.monotonic(), 0, 0)])
        """When, and how many frames had been received and lost by then."""
        compressed = f"{node.resolve_topic_name('image')}/compressed"
        self._subscription = _AdaptiveSubscription(
            node, "image", [Image, CompressedImage], self._receive, compressed
        )

    @property
    def problem(self) -> str:
        return self._silence or self._loss

    def tick(self) -> int:
        """Return how many frames were lost since the last call."""
        subscription, now = self._subscription, time.monotonic()
        subscription.adapt()
        newly_lost = subscription.lost - self._totals[-1][2]
        self._totals.append((now, self._received, subscription.lost))
        while now - self._totals[0][0] > _LOSS_SECONDS:
            self._totals.popleft()
        return newly_lost

    def check(self) -> None:
        """Renews `problem`. In silence that reads the whole ROS graph, so call it sparingly."""
        silence = self._explain_silence() if self._subscription.silent else ""
        loss = self._explain_loss()
        if silence and not self._silence:
            self._node.get_logger().warning(silence)
        if loss and not self._loss:
            self._node.get_logger().warning(loss)
        self._silence, self._loss = silence, loss

    def _receive(self, message: Any) -> None:
        self._received += 1
        if self._silence:
            self._silence = ""
            self._node.get_logger().info("Frames are arriving.")
        if getattr(message, "encoding", "") in ASSUMED_BGR and not self._said_bgr:
            self._said_bgr = True
            self._node.get_logger().warning(f"Taking {message.encoding} images as BGR.")
        self._on_frame(message)

    def _explain_loss(self) -> str:
        _, received_then, lost_then = self._totals[0]
        lost = self._subscription.lost - lost_then
        sent = lost + self._received - received_then
        if lost < max(_LEAST_LOST, _LOSS_SHARE * sent):
            return ""
        remedy = "Use the camera's compressed topic, or lower its rate or resolution."
        return (
            f"{lost} of the last {sent} frames on {self._subscription.topic} were lost on the "
            f"way. {_FOR_LARGE_FRAMES if self._subscription.best_effort else remedy}"
        )

    def _explain_silence(self) -> str:
        remedy = f" {_FOR_LARGE_FRAMES}" if self._subscription.best_effort else ""
        return self._subscription.explain_silence("image", "camera", "Image") + remedy


class _DepthInput:
    def __init__(self, node: Node, depths: DepthBuffer) -> None:
        self._depths = depths
        compressed = f"{node.resolve_topic_name('depth')}/compressedDepth"
        self._depth = _AdaptiveSubscription(
            node, "depth", [Image, CompressedImage], depths.add, compressed
        )
        # By convention it lies beside the image.
        folder = node.resolve_topic_name("image").removesuffix("/compressed").rpartition("/")[0]
        beside = "" if is_remapped(node, "camera_info") else f"{folder}/camera_info"
        self._info = _AdaptiveSubscription(
            node, "camera_info", [CameraInfo], depths.add_camera_info, beside, latched=True
        )

    def tick(self) -> None:
        self._depth.adapt()
        self._info.adapt()

    def problems(self) -> list[str]:
        """A robot without a depth camera has none."""
        depths = self._depths
        expected = depths.in_use or self._depth.expected
        no_depth = no_info = ""
        if expected and self._depth.silent:
            no_depth = self._depth.explain_silence("depth", "depth camera", "Image")
        if expected and self._info.silent and not depths.has_camera_info:
            no_info = self._info.explain_silence("CameraInfo", "camera", "CameraInfo")
        depths.no_depth, depths.no_camera_info = no_depth.rstrip("."), no_info.rstrip(".")
        return [no_depth, no_info]


class Inputs:
    def __init__(self, node: Node, active: Callable[[], Pipeline | None], vision: Any) -> None:
        """`active` gives the pipeline while it takes input. `vision` is None without a detector."""
        self._node = node
        self._active = active
        self._vision = vision
        self._camera = _CameraInput(node, self._on_frame)
        node.create_subscription(Label, "label", self._on_label, qos.LABELS)
        node.create_subscription(String, "~/current_label", self._on_current_label, 10)
        self._boxes = vision and _AdaptiveSubscription(
            node, "detections", [vision.DETECTIONS], self._on_boxes
        )
        self._depth: _DepthInput | None = None
        self._next_check = self._last_ignored = -math.inf
        self._problems: list[str] = []

    @property
    def problem(self) -> str:
        return " ".join(filter(None, [self._camera.problem, *self._problems]))

    def listen_for_depth(self, depths: DepthBuffer) -> None:
        self._depth = self._depth or _DepthInput(self._node, depths)

    def tick(self, live: Pipeline) -> None:
        live.diagnostics.count("frames_lost", self._camera.tick())
        if self._boxes:
            self._boxes.adapt()
        if self._depth:
            self._depth.tick()
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_SECONDS
            self._camera.check()
            problems = [self._inactive(), self._no_boxes(), *map(self._unheard, _LABEL_TOPICS)]
            problems += self._depth.problems() if self._depth else []
            for problem in problems:
                if problem and problem not in self._problems:
                    self._node.get_logger().warning(problem)
            self._problems = problems

    def _inactive(self) -> str:
        if self._active() or time.monotonic() - self._last_ignored > _SILENCE_SECONDS:
            return ""
        name = self._node.get_fully_qualified_name()
        return f"Input is ignored, as the node is not active: ros2 lifecycle set {name} activate."

    def _no_boxes(self) -> str:
        if not (self._boxes and self._boxes.silent):
            return ""
        return self._boxes.explain_silence("boxes", "detector")

    def _unheard(self, name: str) -> str:
        """DDS delivers nothing from such a publisher, so only the graph shows it."""
        topic, wanted = self._node.resolve_topic_name(name), _type_name(_LABEL_TOPICS[name])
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
