"""The heartbeat by which Nav2's lifecycle manager knows that an active node still lives.

Only the message is needed. bondpy's own class would end the node when a bond is closed.
"""

from uuid import uuid4

from bond.msg import Status
from rclpy.node import Node


class Bond:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(Status, "bond", 10)
        self._instance = ""

    def beat(self, active: bool) -> None:
        """Call it ten times a second. The first call that is not active breaks the bond."""
        if active or self._instance:
            self._instance = self._instance or str(uuid4())
            status = Status(id=self._node.get_name(), instance_id=self._instance, active=active)
            status.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(status)
        if not active:
            self._instance = ""
