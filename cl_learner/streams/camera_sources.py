"""Unlabelled frames from a webcam, video, network stream, folder or bag, or the synthetic world."""

import re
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
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_TIMEOUTS = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 4000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 4000]


def is_stream(source: str) -> bool:
    """An address such as rtsp://camera/live, or a GStreamer pipeline that ends in appsink."""
    return bool(_ADDRESS.match(source)) or _is_pipeline(source)


def _is_pipeline(source: str) -> bool:
    return bool(re.search(r"!\s*appsink", source))


def without_password(source: str) -> str:
    return re.sub(r"(://)[^/\s]*@|((?:pw|password|pwd|token)=)[^&\s]+", r"\1\2***", source)


def camera_frames(source: str, image_topic: str, warn: Callable[[str], object]) -> Frames:
    """Yields at least one frame, or raises."""
    empty = True
    for frame in _open(source, image_topic, warn):
        empty = False
        yield frame
    if empty:
        raise StreamError(f"no usable picture came from {without_password(source)}")


def _open(source: str, image_topic: str, warn: Callable[[str], object]) -> Frames:
    path = Path(source).expanduser()
    if source.startswith("synthetic:"):
        return _synthetic(source.partition(":")[2])
    if source.isdecimal():
        return _capture(cv2.VideoCapture(int(source)), f"{source} as a webcam", paced=False)
    if is_stream(source):
        return _stream(source)
    if not path.exists():
        raise StreamError(f"{source} does not exist")
    if is_bag(path):
        return _bag(path, image_topic, warn)
    if path.is_dir():
        return _folder(path, warn)
    kind = "video" if path.is_file() else "webcam"
    return _capture(cv2.VideoCapture(str(path)), f"{path} as a {kind}", paced=path.is_file())


def _stream(source: str) -> Frames:
    if not _is_pipeline(source):
        capture = cv2.VideoCapture(source, cv2.CAP_ANY, _TIMEOUTS)
    elif cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):  # type: ignore[arg-type]
        capture = cv2.VideoCapture(source, cv2.CAP_GSTREAMER)
    else:
        raise StreamError(
            "this OpenCV has no GStreamer, like all that come from pip. To use the system's, run "
            "pip uninstall opencv-python-headless"
        )
    is_recording = capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0
    return _capture(capture, f"{without_password(source)} as a stream", paced=is_recording)


def _synthetic(label: str) -> Frames:
    rng = np.random.default_rng()
    while True:
        yield _DEFAULT_GAP, draw(label, rng, 480, 640)


def _capture(capture: cv2.VideoCapture, name: str, paced: bool) -> Frames:
    """A camera sets its own pace; a recording is played at its frame rate."""
    if not capture.isOpened():
        raise StreamError(f"cannot open {name}")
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
