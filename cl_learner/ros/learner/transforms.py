"""The optional tf2_msgs interface: a TF frame for each object that has a position."""

import re

from cl_interfaces.msg import Objects
from geometry_msgs.msg import Transform, TransformStamped, Vector3
from rclpy.node import Node

from cl_learner.ros import qos


class Transforms:
    def __init__(self, node: Node) -> None:
        from tf2_msgs.msg import TFMessage

        self._message_type = TFMessage
        self._publisher = node.create_publisher(TFMessage, "/tf", qos.RESULTS)
        # Several learners may share /tf.
        self._prefix = node.get_fully_qualified_name().strip("/")

    def publish(self, message: Objects) -> None:
        transforms = [
            TransformStamped(
                header=message.header,
                child_frame_id=f"{self._prefix}/{_plain(each.label)}_{each.id}",
                transform=Transform(
                    translation=Vector3(x=each.position.x, y=each.position.y, z=each.position.z)
                ),
            )
            for each in message.objects
            if each.has_position
        ]
        if transforms and message.header.frame_id:
            self._publisher.publish(self._message_type(transforms=transforms))


def _plain(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", label).strip("_") or "object"
