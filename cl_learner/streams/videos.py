"""A video as a lesson: a few frames from all along it."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.inputs import MAX_PIXELS, Image, shrunk
from cl_learner.streams.stream import Sample

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"),
    *(".mpg", ".mpeg", ".mts", ".wmv", ".3gp", ".ogv"),
)
MAX_FRAMES = 60
_FRAMES_A_SECOND = 5
_LONGEST_SIDE = 960
_QUALITY = 95


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def video_samples(label: str, path: Path) -> list[Sample]:
    """Evenly spaced, and none if it cannot be read. They are held in memory, as JPEG."""
    capture = cv2.VideoCapture(str(path.absolute()))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    step = max(1, round(min(capture.get(cv2.CAP_PROP_FPS), 240) / _FRAMES_A_SECOND))
    kept: dict[int, NDArray] = {}
    number = 0
    # Files often state a wrong length, so the spacing widens as frames keep coming.
    while pixels <= MAX_PIXELS and capture.grab():
        if number % step == 0 and (frame := capture.retrieve()[1]) is not None:
            kept[number] = _packed(frame)
        if len(kept) > MAX_FRAMES:
            step *= 2
            kept = {each: jpeg for each, jpeg in kept.items() if each % step == 0}
        number += 1
    capture.release()
    return [
        Sample(label, partial(_unpacked, jpeg), f"{path}, frame {each + 1}")
        for each, jpeg in kept.items()
    ]


def _packed(frame: NDArray) -> NDArray:
    if (scale := _LONGEST_SIDE / max(frame.shape[:2])) < 1:
        height, width = (max(1, round(side * scale)) for side in frame.shape[:2])
        frame = shrunk(frame, (width, height))
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]


def _unpacked(jpeg: NDArray) -> Image:
    return np.ascontiguousarray(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))[..., ::-1])
