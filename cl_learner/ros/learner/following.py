"""A subscription that adapts its type and quality of service to whoever publishes."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from cl_learner.ros import qos

try:
    from rclpy.event_handler import SubscriptionEventCallbacks, UnsupportedEventTypeError
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks, UnsupportedEventTypeError

SILENCE_SECONDS = 5.0


def type_name(message_type: type) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def is_remapped(node: Node, name: str) -> bool:
    return node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True)


class _Kind(NamedTuple):
    type_: str
    reliable: bool = True
    """A reliable publisher that starts at its first subscriber would lose frames to a change."""
    latched: bool = False


class FollowingSubscription:
    """Reliable where it can be, as best effort loses large frames. Call `follow` regularly.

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
        self._types = {type_name(message_type): message_type for message_type in types}
        self._callback = callback
        self._latched = latched
        self.topic: str = node.resolve_topic_name(name)
        self._substitute = "" if _is_compressed(self.topic) else substitute
        self._subscriptions: dict[str, tuple[_Kind, Any]] = {}
        self._said = ""
        self._last_message = time.monotonic()
        self.lost = 0
        """Messages that were sent and never came, where the middleware tells."""
        self.follow()

    @property
    def best_effort(self) -> bool:
        return any(not kind.reliable for kind, _ in self._subscriptions.values())

    @property
    def silent(self) -> bool:
        return time.monotonic() - self._last_message > SILENCE_SECONDS

    @property
    def expected(self) -> bool:
        """Someone has named the topic, or publishes it."""
        named = is_remapped(self._node, self._name)
        return named or any(map(self._node.get_publishers_info_by_topic, self._subscriptions))

    def follow(self) -> None:
        publishers = self._publishers(self.topic)
        self._adapt(self.topic, publishers)
        if self._substitute not in ("", self.topic):
            if publishers:
                self._unsubscribe(self._substitute)
            else:
                self._adapt(self._substitute, self._publishers(self._substitute))

    def explain_silence(self, what: str, publisher: str, listed_as: str = "") -> str:
        """`what` should come from `publisher`. With `listed_as`, it lists the topics that exist."""
        message = (
            f"No {what} on {self.topic} for {SILENCE_SECONDS:.0f} s: {self._cause(publisher)}."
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

    def _adapt(self, topic: str, publishers: list[Any]) -> None:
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
        # rclpy would warn of a mismatch that the next `follow` mends.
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
        # Until the next `follow`, each frame would otherwise come twice.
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
