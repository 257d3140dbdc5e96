"""Conversions between our values and ROS messages."""

import array

from cl_interfaces.msg import ClassScore, Count
from cl_interfaces.msg import Outline as OutlineMessage
from cl_interfaces.msg import Prediction as PredictionMessage
from geometry_msgs.msg import Point32, Polygon
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, CompressedImage, PointCloud2, PointField, RegionOfInterest
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from cl_learner.inputs import Image, Region, region_of
from cl_learner.prediction import Prediction
from cl_learner.spatial.camera import Pinhole
from cl_learner.vision.outline import Outline
from cl_learner.vision.rotation import Rotation
from cl_learner.vision.thumbnails import jpeg_of


def byte_array(data: bytes) -> array.array:
    """rclpy checks any other sequence byte by byte, which takes seconds at 1080p."""
    return array.array("B", data)


def sendable(text: str) -> str:
    """Text that came from a file's name may not be valid Unicode, and sending it ends the node."""
    return text.encode(errors="replace").decode()


def image_message(image: Image, header: Header) -> ImageMessage:
    height, width = image.shape[:2]
    data = byte_array(image.tobytes())
    return ImageMessage(
        header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data
    )


def jpeg_message(image: Image, header: Header, quality: int = 95) -> CompressedImage:
    return CompressedImage(header=header, format="jpeg", data=byte_array(jpeg_of(image, quality)))


def upright_header(header: Header, rotation: Rotation) -> Header:
    """A turned picture is no longer in the camera's frame, and must not be turned again."""
    return Header(stamp=header.stamp) if rotation.degrees else header


def depth_message(millimetres: NDArray, header: Header) -> ImageMessage:
    height, width = millimetres.shape
    data = byte_array(millimetres.astype("<u2").tobytes())
    return ImageMessage(
        header=header, height=height, width=width, encoding="16UC1", step=2 * width, data=data
    )


def mask_message(mask: NDArray, header: Header) -> ImageMessage:
    (height, width), data = mask.shape, byte_array((255 * mask.astype("u1")).tobytes())
    return ImageMessage(
        header=header, height=height, width=width, encoding="mono8", step=width, data=data
    )


def cloud_message(points: NDArray, header: Header) -> PointCloud2:
    fields = [
        PointField(name=name, offset=4 * number, datatype=PointField.FLOAT32, count=1)
        for number, name in enumerate("xyz")
    ]
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=fields,
        point_step=12,
        row_step=12 * len(points),
        data=byte_array(points.astype("<f4").tobytes()),
        is_dense=True,
    )


def camera_info_message(camera: Pinhole, size: tuple[int, ...], header: Header) -> CameraInfo:
    rows = [[camera.fx, 0.0, camera.cx], [0.0, camera.fy, camera.cy], [0.0, 0.0, 1.0]]
    return CameraInfo(
        header=header,
        width=size[0],
        height=size[1],
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=[value for row in rows for value in row],
        r=[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        p=[value for row in rows for value in (*row, 0.0)],
    )


def prediction_message(prediction: Prediction, header: Header) -> PredictionMessage:
    return PredictionMessage(
        header=header,
        label=prediction.label or "",
        score=prediction.score,
        novelty=prediction.novelty,
        known=prediction.known,
        top=[ClassScore(label=label, score=score) for label, score in prediction.top],
    )


def prediction_of(message: PredictionMessage) -> Prediction:
    top = tuple((each.label, each.score) for each in message.top)
    return Prediction(message.label or None, message.score, message.novelty, message.known, top)


def roi_message(region: Region | None) -> RegionOfInterest:
    """A region that begins outside the picture is cut, as the message has no negative numbers."""
    x, y, width, height = region or (0, 0, 0, 0)
    width, height = max(width + min(x, 0), 0), max(height + min(y, 0), 0)
    return RegionOfInterest(x_offset=max(x, 0), y_offset=max(y, 0), width=width, height=height)


def outline_message(outline: Outline | None, header: Header) -> OutlineMessage:
    if not outline:
        return OutlineMessage(header=header)
    rings = (each.astype(float).tolist() for each in outline.polygons)
    polygons = [Polygon(points=[Point32(x=x, y=y) for x, y in ring]) for ring in rings]
    return OutlineMessage(header=header, roi=roi_message(outline.box), polygons=polygons)


def counts_message(counts: dict[str, int]) -> list[Count]:
    return [Count(name=name, count=count) for name, count in counts.items()]


def counts_of(message: list[Count]) -> dict[str, int]:
    return {entry.name: entry.count for entry in message}


def region_from(roi: RegionOfInterest) -> Region | None:
    return region_of(roi.x_offset, roi.y_offset, roi.width, roi.height)
