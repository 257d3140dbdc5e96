"""A depth camera on a robot that knows where it is, for the real nodes."""

import numpy as np
from cl_interfaces.msg import MapObjects, Objects
from geometry_msgs.msg import PoseStamped, TransformStamped, Vector3
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from cl_learner.ros import qos
from cl_learner.ros.messages import camera_info_message, depth_message
from cl_learner.ros.transforms import pose_message, stamp_of, xyz
from cl_learner.streams.room import CAMERA

# The camera looks ahead, from 1 m above the base and 0.2 m in front of it.
ON_BASE = np.array([[0, 0, 1, 0.2], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1]], float)


def vector(message):
    return np.array([message.x, message.y, message.z])


def matrix_of(pose):
    turn, matrix = pose.orientation, np.eye(4)
    matrix[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
    matrix[:3, 3] = vector(pose.position)
    return matrix


class Robot:
    """It tells its pose on camera_pose, or `by_tf`. Its stamps are its own, from `time`."""

    def __init__(self, graph, by_tf=False, camera=CAMERA):
        self.graph, self.time, self.frame = graph, 1000.0, "map"
        self._camera, node = camera, graph.node
        graph.plug_camera()
        self._depth = node.create_publisher(Image, "depth", qos.images(True))
        self._info = node.create_publisher(CameraInfo, "camera_info", qos.images(True))
        self.seen = graph.listen(Objects, "learner/objects")
        self.maps = graph.listen(MapObjects, "object_map/objects", qos.LATCHED)
        self._tf = self._poses = None
        if by_tf:
            import tf2_ros

            self._tf, self._static = (
                tf2_ros.TransformBroadcaster(node),
                tf2_ros.StaticTransformBroadcaster(node),
            )
            self._static.sendTransform(self._transform("base_link", "camera", ON_BASE, 0))
        else:
            self._poses = node.create_publisher(PoseStamped, "camera_pose", 100)

    def start_map(self, **parameters):
        self.maps.clear()
        parameters = {"snapshot_dir": self.graph.folder / "store", **parameters}
        process = self.graph.start("object_map_node", **parameters)
        self.graph.until(lambda: "objects in" in process.output or process.popen.poll())
        return process

    def tell_pose(self, camera_to_world, time):
        if self._tf:
            base = camera_to_world @ np.linalg.inv(ON_BASE)
            self._tf.sendTransform(self._transform(self.frame, "base_link", base, time))
        else:
            header = Header(stamp=stamp_of(time), frame_id=self.frame)
            self._poses.publish(PoseStamped(header=header, pose=_pose(camera_to_world)))

    def send(self, image, depth, pose, gap=0.2):
        """With a pose of None, it tells none."""
        self.time += gap
        header = Header(stamp=stamp_of(self.time), frame_id="camera")
        if pose is not None:
            self.tell_pose(pose, self.time)
        self._info.publish(camera_info_message(self._camera, depth.shape[::-1], header))
        self._depth.publish(depth_message(depth, header))
        return self.graph.show(image, header)

    def show_until(self, view, condition, seconds=60):
        """`view` is the picture, the depth and the pose."""

        def shown():
            self.send(*view)
            self.graph.pause(0.1)
            return condition()

        self.graph.until(shown, seconds)

    @property
    def mapped(self):
        return self.maps[-1] if self.maps else MapObjects()

    @property
    def ids(self):
        return {each.label: each.id for each in self.mapped.objects}

    @staticmethod
    def _transform(parent, child, matrix, time):
        header = Header(stamp=stamp_of(time), frame_id=parent)
        message = TransformStamped(header=header, child_frame_id=child)
        message.transform.translation = xyz(Vector3, matrix[:3, 3])
        message.transform.rotation = _pose(matrix).orientation
        return message


def _pose(matrix):
    return pose_message(matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]))
