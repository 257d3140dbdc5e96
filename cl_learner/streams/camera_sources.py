"""Unlabelled frames from a webcam, a video, a folder, a bag or the synthetic world."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from cl_learner.errors import ImageError, StreamError
from cl_learner.inputs import Image
from cl_learner.streams.bags import bag_frames, is_bag
from cl_learner.streams.synthetic import draw
from cl_learner.vision.decode import decode
from cl_learner.vision.files import image_files, read_image

Frames = Iterator[tuple[float, Image]]
"""Seconds since the last frame, and the picture."""

_DEFAULT_GAP = 1 / 15


def camera_frames(source: str, image_topic: str, warn: Callable[[str], object]) -> Frames:
    """Yields at least one frame, or raises."""
    empty = True
    for frame in _open(source, image_topic, warn):
        empty = False
        yield frame
    if empty:
        raise StreamError(f"no usable picture came from {source}")


def _open(source: str, image_topic: str, warn: Callable[[str], object]) -> Frames:
    path = Path(source).expanduser()
    if source.startswith("synthetic:"):
        return _synthetic(source.partition(":")[2])
    if source.isdecimal():
        return _capture(int(source), paced=False)
    if not path.exists():
        raise StreamError(f"{source} does not exist")
    if is_bag(path):
        return _bag(path, image_topic, warn)
    if path.is_dir():
        return _folder(path, warn)
    return _capture(str(path), paced=path.is_file())


def _synthetic(label: str) -> Frames:
    rng = np.random.default_rng()
    while True:
        yield _DEFAULT_GAP, draw(label, rng, 480, 640)


def _capture(source: str | int, paced: bool) -> Frames:
    """A webcam sets its own pace; a file is played at its frame rate."""
    capture = cv2.VideoCapture(source)
    if not capture.isOpened():
        raise StreamError(f"cannot open {source} as a {'video' if paced else 'webcam'}")
    rate = capture.get(cv2.CAP_PROP_FPS)
    gap = (1 / rate if rate > 0 else _DEFAULT_GAP) if paced else 0.0
    try:
        while (result := capture.read())[0]:
            yield gap, np.asarray(cv2.cvtColor(result[1], cv2.COLOR_BGR2RGB), np.uint8)
    finally:
        capture.release()


def _folder(folder: Path, warn: Callable[[str], object]) -> Frames:
    for path in image_files(folder):
        try:
            yield _DEFAULT_GAP, read_image(path)
        except ImageError as error:
            warn(f"Skipped: {error}")


def _bag(path: Path, image_topic: str, warn: Callable[[str], object]) -> Frames:
    last = None
    for seconds, message in bag_frames(path, image_topic or None, warn):
        try:
            yield _DEFAULT_GAP if last is None else seconds - last, decode(message)
        except ImageError as error:
            warn(f"Skipped: {error}")
        last = seconds
