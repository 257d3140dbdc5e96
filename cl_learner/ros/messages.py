"""Conversions between our values and ROS messages."""

import array

import cv2
from cl_interfaces.msg import ClassScore, Count
from cl_interfaces.msg import Prediction as PredictionMessage
from sensor_msgs.msg import CompressedImage, RegionOfInterest
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from cl_learner.inputs import Image, Region
from cl_learner.live.options import region_of
from cl_learner.prediction import Prediction


def byte_array(data: bytes) -> array.array:
    """rclpy checks any other sequence byte by byte, which takes seconds at 1080p."""
    return array.array("B", data)


def image_message(image: Image, header: Header) -> ImageMessage:
    height, width = image.shape[:2]
    data = byte_array(image.tobytes())
    return ImageMessage(
        header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data
    )


def jpeg_message(image: Image, header: Header) -> CompressedImage:
    _, data = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    return CompressedImage(header=header, format="jpeg", data=byte_array(data.tobytes()))


def prediction_message(prediction: Prediction, header: Header) -> PredictionMessage:
    return PredictionMessage(
        header=header,
        label=prediction.label or "",
        score=prediction.score,
        novelty=prediction.novelty,
        known=prediction.known,
        top=[ClassScore(label=label, score=score) for label, score in prediction.top],
    )


def counts_message(counts: dict[str, int]) -> list[Count]:
    return [Count(name=name, count=count) for name, count in counts.items()]


def counts_of(message: list[Count]) -> dict[str, int]:
    return {entry.name: entry.count for entry in message}


def region_from(roi: RegionOfInterest) -> Region | None:
    return region_of(roi.x_offset, roi.y_offset, roi.width, roi.height)
