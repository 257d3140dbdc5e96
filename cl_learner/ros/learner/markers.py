"""The objects that have a position, as RViz markers and as TF frames."""

import math
import time
from itertools import chain
from typing import Any
from urllib.parse import quote_plus

from builtin_interfaces.msg import Duration
from cl_interfaces.msg import Object, Objects
from geometry_msgs.msg import Point, Pose, Transform, TransformStamped, Vector3
from rclpy.node import Node
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from cl_learner.ros import qos
from cl_learner.vision.drawing import colour_of

MOST_OF_A_CLASS = 8
_HELD_SECONDS = 1.0
"""One lost depth image must not make a name jump to another object."""
_TEXT_HEIGHT = 0.03
_LEAST_SIDE = 0.005


def marker_array(message: Objects, up: tuple[int, int]) -> MarkerArray:
    """`up` is the x and y of the side on which a name goes."""
    markers = [Marker(header=message.header, action=Marker.DELETEALL)]
    for each in message.objects:
        if not each.has_position:
            continue
        red, green, blue = (value / 255 for value in colour_of(each.label))
        at, size = each.position, each.size
        # The lifetime clears RViz when the camera or the learner stops.
        common = {"header": message.header, "id": each.id, "lifetime": Duration(sec=1)}
        box = Marker(
            ns="boxes",
            type=Marker.CUBE,
            pose=Pose(position=at),
            scale=Vector3(x=size.x, y=size.y, z=max(size.z, _LEAST_SIDE)),
            color=ColorRGBA(r=red, g=green, b=blue, a=0.5),
            **common,
        )
        x, y = (up[0] * (size.x / 2 + _TEXT_HEIGHT), up[1] * (size.y / 2 + _TEXT_HEIGHT))
        name = Marker(
            ns="names",
            type=Marker.TEXT_VIEW_FACING,
            text=each.label,
            pose=Pose(position=Point(x=at.x + x, y=at.y + y, z=at.z)),
            # x is the width of a space. At 0, RViz sets the words far apart.
            scale=Vector3(x=_TEXT_HEIGHT / 2, z=_TEXT_HEIGHT),
            color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
            **common,
        )
        markers += [box, name]
    return MarkerArray(markers=markers)


class FrameNames:
    """Every listener keeps each TF frame for ever, so names are few, and are used again.

    LABEL is one object of the class, and LABEL/1, LABEL/2 and so on are each of them.
    """

    def __init__(self) -> None:
        self._holders: dict[str, tuple[int, float]] = {}
        """By name: the object's id, and when it last had a position."""

    def assign(self, objects: list[Object], now: float) -> dict[str, Object]:
        holders = {name: e for name, e in self._holders.items() if now - e[1] < _HELD_SECONDS}
        named = {}
        for each in (each for each in objects if each.has_position):
            # Unlike dropping odd letters, this never gives two classes one name.
            label = quote_plus(each.label)
            for names in ([label], [f"{label}/{n + 1}" for n in range(MOST_OF_A_CLASS)]):
                own = (name for name in names if name in holders and holders[name][0] == each.id)
                free = (name for name in names if name not in holders)
                if name := next(chain(own, free), None):
                    holders[name], named[name] = (each.id, now), each
        self._holders = holders
        return named


class Transforms:
    """Needs tf2_msgs, which is optional."""

    def __init__(self, node: Node, optical_frames: dict[str, str]) -> None:
        """It fills in `optical_frames`, by the name of the x-forward frame of each."""
        from tf2_msgs.msg import TFMessage

        self._message_type = TFMessage
        self._publisher = node.create_publisher(TFMessage, "/tf", qos.RESULTS)
        # Several learners may share /tf.
        self._prefix = node.get_fully_qualified_name().strip("/")
        self._names = FrameNames()
        self._optical_frames = optical_frames
        node.create_subscription(TFMessage, "/tf_static", self._on_static, qos.STATIC_TRANSFORMS)

    def publish(self, message: Objects) -> None:
        transforms = [
            TransformStamped(
                header=message.header,
                child_frame_id=f"{self._prefix}/{name}",
                transform=Transform(
                    translation=Vector3(x=each.position.x, y=each.position.y, z=each.position.z)
                ),
            )
            for name, each in self._names.assign(message.objects, time.monotonic()).items()
        ]
        if transforms and message.header.frame_id:
            self._publisher.publish(self._message_type(transforms=transforms))

    def _on_static(self, message: Any) -> None:
        for each in message.transforms:
            shift, turn = each.transform.translation, each.transform.rotation
            # REP 103's turn from x forward to z forward, of either sign, to within a degree.
            likeness = abs(turn.w - turn.x + turn.y - turn.z) / 2
            in_place = math.hypot(shift.x, shift.y, shift.z) < 0.001
            if in_place and likeness > math.cos(math.radians(0.5)):
                self._optical_frames[each.header.frame_id.lstrip("/")] = each.child_frame_id
