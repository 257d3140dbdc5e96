"""The map as messages, as RViz markers and as TF frames."""

import importlib.util
from typing import Any

from cl_interfaces import msg
from geometry_msgs.msg import Point, Pose, PoseStamped, Transform, TransformStamped, Vector3
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from cl_learner.mapping.entry import MapObject
from cl_learner.ros import qos
from cl_learner.ros.messages import byte_array, sendable
from cl_learner.ros.transforms import pose_message, stamp_of, xyz
from cl_learner.vision.drawing import colour_of

_TEXT_HEIGHT = 0.08
_LEAST_SIDE = 0.02


class Outputs:
    def __init__(self, node: Node, map_frame: str) -> None:
        self._node = node
        self._map_frame = map_frame
        self._prefix = node.get_fully_qualified_name().strip("/")
        self._objects = node.create_publisher(msg.MapObjects, "~/objects", qos.LATCHED)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 1)
        self._made: dict[MapObject, msg.MapObject] = {}
        """Few change from one time to the next, and messages are slow to make."""
        self._tf: Any = None
        if importlib.util.find_spec("tf2_msgs"):
            from tf2_msgs.msg import TFMessage

            self._tf = node.create_publisher(TFMessage, "/tf", qos.RESULTS)

    def header(self) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._map_frame)

    def message(self, each: MapObject, with_picture: bool = False) -> msg.MapObject:
        x, y, heading = each.seen_from
        # Without a stamp, Nav2 takes the goal as of now.
        goal = PoseStamped(
            header=Header(frame_id=self._map_frame),
            pose=pose_message((x, y, 0), Rotation.from_euler("z", heading)),
        )
        message = msg.MapObject(
            id=each.id,
            label=each.label,
            position=xyz(Point, each.position),
            size=xyz(Vector3, each.size),
            last_seen=stamp_of(each.last_seen),
            confidence=each.confidence,
            seen_from=goal,
            frame_id=f"{self._prefix}/{each.id}",
        )
        if with_picture and each.picture:
            message.picture = CompressedImage(format="jpeg", data=byte_array(each.picture))
        return message

    def publish(self, present: list[MapObject], gone: list[MapObject], problem: str) -> None:
        header = self.header()
        self._made = made = {e: self._made.get(e) or self.message(e) for e in (*present, *gone)}
        objects, missing = [made[each] for each in present], [made[each] for each in gone]
        self._objects.publish(
            msg.MapObjects(header=header, objects=objects, gone=missing, problem=sendable(problem))
        )
        if self._markers.get_subscription_count():
            markers = [marker for each in objects for marker in _markers(each, header)]
            clearing = Marker(header=header, action=Marker.DELETEALL)
            self._markers.publish(MarkerArray(markers=[clearing, *markers]))
        if self._tf and objects:
            self._tf.publish(self._tf.msg_type(transforms=[_frame(e, header) for e in objects]))


def _markers(each: msg.MapObject, header: Header) -> list[Marker]:
    red, green, blue = (value / 255 for value in colour_of(each.label))
    at, width, height = each.position, max(each.size.x, _LEAST_SIDE), max(each.size.y, _LEAST_SIDE)
    body = Marker(
        header=header,
        ns="objects",
        id=each.id,
        type=Marker.CYLINDER,
        pose=Pose(position=at),
        scale=Vector3(x=width, y=width, z=height),
        color=ColorRGBA(r=red, g=green, b=blue, a=0.2 + 0.6 * each.confidence),
    )
    name = Marker(
        header=header,
        ns="names",
        id=each.id,
        type=Marker.TEXT_VIEW_FACING,
        text=each.label,
        pose=Pose(position=Point(x=at.x, y=at.y, z=at.z + height / 2 + _TEXT_HEIGHT)),
        scale=Vector3(x=_TEXT_HEIGHT / 2, z=_TEXT_HEIGHT),
        color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
    )
    return [body, name]


def _frame(each: msg.MapObject, header: Header) -> TransformStamped:
    shift = Vector3(x=each.position.x, y=each.position.y, z=each.position.z)
    return TransformStamped(
        header=header, child_frame_id=each.frame_id, transform=Transform(translation=shift)
    )
