"""A subscription that takes its type and reliability from whoever publishes."""

from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

from cl_learner.ros import qos


def type_name(message_type: type) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


class FollowingSubscription:
    """Reliable where it can be, as best effort loses large frames. Call `follow` regularly."""

    def __init__(
        self, node: Node, name: str, types: Sequence[type], callback: Callable[[Any], None]
    ) -> None:
        self._node = node
        self._name = name
        self._types = {type_name(message_type): message_type for message_type in types}
        self._callback = callback
        self.topic: str = node.resolve_topic_name(name)
        self._subscription: Any = None
        self._kind: tuple[str, bool] | None = None
        self.follow()

    def follow(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        usable = [info for info in publishers if info.topic_type in self._types]
        if not usable:
            return
        offered = [info.topic_type for info in usable]
        chosen = self._kind[0] if self._kind and self._kind[0] in offered else offered[0]
        policies = [info.qos_profile.reliability for info in usable if info.topic_type == chosen]
        kind = (chosen, ReliabilityPolicy.BEST_EFFORT not in policies)
        if kind != self._kind:
            self._subscribe(*kind)

    def _subscribe(self, type_: str, reliable: bool) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._node.create_subscription(
            self._types[type_], self._name, self._callback, qos.images(reliable)
        )
        self._kind = (type_, reliable)
        policy = "reliable" if reliable else "best effort"
        self._node.get_logger().info(f"Listening to {self.topic}: {type_}, {policy}.")
