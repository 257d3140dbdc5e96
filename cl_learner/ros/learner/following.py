"""A subscription that takes its type and reliability from whoever publishes."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

from cl_learner.ros import qos

try:
    from rclpy.event_handler import SubscriptionEventCallbacks, UnsupportedEventTypeError
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks, UnsupportedEventTypeError


def type_name(message_type: type) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


class FollowingSubscription:
    """Reliable where it can be, as best effort loses large frames. Call `follow` regularly.

    While nothing publishes the topic itself, it takes the topic with `other_ending` instead.
    """

    def __init__(
        self,
        node: Node,
        name: str,
        types: Sequence[type],
        callback: Callable[[Any], None],
        other_ending: str = "",
    ) -> None:
        self._node = node
        self._types = {type_name(message_type): message_type for message_type in types}
        self._callback = callback
        self.topic: str = node.resolve_topic_name(name)
        # Subscribing by the resolved name would remap it a second time.
        self._names = {self.topic + other_ending: self.topic + other_ending, self.topic: name}
        self._subscription: Any = None
        self._kind: tuple[str, str, bool] | None = None
        self.last_message = time.monotonic()
        self.lost = 0
        """Messages that were sent and never came, where the middleware tells."""
        self.follow()

    @property
    def best_effort(self) -> bool:
        return self._kind is not None and not self._kind[2]

    def follow(self) -> None:
        topic, usable = self._publishers()
        if not usable:
            return
        offered = [info.topic_type for info in usable]
        chosen = self._kind[1] if self._kind and self._kind[1] in offered else offered[0]
        policies = [info.qos_profile.reliability for info in usable if info.topic_type == chosen]
        kind = (topic, chosen, ReliabilityPolicy.BEST_EFFORT not in policies)
        if kind != self._kind:
            self._subscribe(*kind)

    def cause_of_silence(self, publisher: str, argument: str) -> str:
        """`publisher` is what should publish, and `argument` the launch argument for its topic."""
        if self._publishers()[1]:
            return (
                f"its publisher is silent, or the network loses its messages. Check the {publisher}"
            )
        offered = {info.topic_type for info in self._node.get_publishers_info_by_topic(self.topic)}
        if not offered:
            return f"nothing publishes it. Start the {publisher}, or give {argument}:=TOPIC"
        return (
            f"it carries {', '.join(sorted(offered))}, not {' or '.join(self._types)}. "
            f"Choose another topic with {argument}:=TOPIC"
        )

    def _publishers(self) -> tuple[str, list[Any]]:
        for topic in sorted(self._names):
            publishers = self._node.get_publishers_info_by_topic(topic)
            if usable := [info for info in publishers if info.topic_type in self._types]:
                return topic, usable
        return self.topic, []

    def _subscribe(self, topic: str, type_: str, reliable: bool) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        what = (self._types[type_], self._names[topic], self._receive, qos.images(reliable))
        events = SubscriptionEventCallbacks(message_lost=self._count_lost)
        try:
            self._subscription = self._node.create_subscription(*what, event_callbacks=events)
        except UnsupportedEventTypeError:
            self._subscription = self._node.create_subscription(*what)
        self._kind = (topic, type_, reliable)
        policy = "reliable" if reliable else "best effort"
        self._node.get_logger().info(f"Listening to {topic}: {type_}, {policy}.")

    def _receive(self, message: Any) -> None:
        self.last_message = time.monotonic()
        self._callback(message)

    def _count_lost(self, event: Any) -> None:
        self.lost += event.total_count_change
