"""Objects as RViz markers: a box and a name for each one that has a position."""

from builtin_interfaces.msg import Duration
from cl_interfaces.msg import Objects
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from cl_learner.vision.drawing import colour_of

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
