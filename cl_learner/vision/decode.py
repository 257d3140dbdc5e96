"""Turns a sensor_msgs Image or CompressedImage, from rclpy or from a bag, into RGB.

cv_bridge is not used: its releases fail beside NumPy 2, refuse several encodings that cameras
send, and shear rows whose step is no multiple of the pixel size.
"""

import io
import re
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from cl_learner.errors import ImageError
from cl_learner.inputs import Image, check_size
from cl_learner.vision.bit_depth import to_8_bits

REFUSALS = ("empty", "truncated", "too_large", "unsupported_encoding", "corrupt")
"""Every `ImageError.kind` that `decode` raises."""

ASSUMED_BGR = ("8UC3", "8UC4")
"""Encodings that name no channel order, and are taken to have OpenCV's."""

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class _Layout:
    channels: int
    to_rgb: int | None
    channel_bytes: int = 1
    paired_columns: bool = False
    chroma_plane: bool = False
    """Half as many rows of colour follow the rows of brightness."""


# ROS names a Bayer pattern from its first pixel, OpenCV from the second of the second row.
_IN_8_AND_16_BITS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
_LAYOUTS = {
    **{
        f"{name}{bits}": _Layout(channels, to_rgb, bits // 8)
        for name, (channels, to_rgb) in _IN_8_AND_16_BITS.items()
        for bits in (8, 16)
    },
    "8UC1": _Layout(1, cv2.COLOR_GRAY2RGB),
    "8UC3": _Layout(3, cv2.COLOR_BGR2RGB),
    "8UC4": _Layout(4, cv2.COLOR_BGRA2RGB),
    "uyvy": _Layout(2, cv2.COLOR_YUV2RGB_UYVY, paired_columns=True),
    "yuv422": _Layout(2, cv2.COLOR_YUV2RGB_UYVY, paired_columns=True),
    "yuyv": _Layout(2, cv2.COLOR_YUV2RGB_YUY2, paired_columns=True),
    "yuv422_yuy2": _Layout(2, cv2.COLOR_YUV2RGB_YUY2, paired_columns=True),
    "nv12": _Layout(1, cv2.COLOR_YUV2RGB_NV12, paired_columns=True, chroma_plane=True),
    "nv21": _Layout(1, cv2.COLOR_YUV2RGB_NV21, paired_columns=True, chroma_plane=True),
}
_DEPTH_ENCODINGS = ("16UC1", "32FC1", "compressedDepth")
_CODECS = {b"\xff\xd8": "JPEG", b"\x89PNG": "PNG"}
_PARTS = {"JPEG": (JpegImageFile, b"\xff\xd9"), "PNG": (PngImageFile, b"IEND\xaeB`\x82")}
"""For each codec, what reads its header and the bytes that end it."""


def decode(message: Any) -> Image:
    """Return the picture in RGB. For rgb8 it is a view of the message's data, not a copy."""
    is_raw = hasattr(message, "encoding")
    try:
        return _decode_raw(message) if is_raw else _decode_compressed(message)
    except (ImageError, cv2.error) as error:
        name = message.encoding if is_raw else message.format
        kind = error.kind if isinstance(error, ImageError) else "corrupt"
        raise ImageError(f"{str(error).strip()} (encoding {name[:60]!r})", kind) from error


def _decode_raw(message: Any) -> Image:
    width, height = int(message.width), int(message.height)
    check_size(width, height)
    _refuse_depth(message.encoding)
    layout = _LAYOUTS.get(message.encoding)
    if layout is None:
        raise ImageError("the encoding is not supported", "unsupported_encoding")
    if (layout.paired_columns and width % 2) or (layout.chroma_plane and height % 2):
        raise ImageError(f"the size must be even, not {width} x {height}", "corrupt")
    rows = height * 3 // 2 if layout.chroma_plane else height
    pixels: NDArray[Any] = message_rows(
        message, rows, width * layout.channels * layout.channel_bytes
    )
    if layout.channel_bytes == 2:
        words = np.ascontiguousarray(pixels).view(">u2" if message.is_bigendian else "<u2")
        pixels = words.astype(np.uint16, copy=False)
    pixels = pixels.reshape(-1, width, layout.channels)
    if layout.to_rgb is not None:
        pixels = cv2.cvtColor(pixels, layout.to_rgb)
    return to_8_bits(pixels)


def message_rows(message: Any, rows: int, row_bytes: int) -> Bytes:
    """Return a view of the rows without their padding."""
    data, step = np.frombuffer(message.data, np.uint8), int(message.step)
    # Hand-written publishers often leave the step at zero.
    if step == 0 and data.size == rows * row_bytes:
        step = row_bytes
    if step < row_bytes:
        raise ImageError(f"the step is {step}, but a row needs {row_bytes} bytes", "corrupt")
    if data.size < rows * step:
        raise ImageError(
            f"the image has {data.size} bytes, but {rows} rows of {step} need {rows * step}",
            "truncated",
        )
    return data[: rows * step].reshape(rows, step)[:, :row_bytes]


def _refuse_depth(encoding: str) -> None:
    if any(name in encoding for name in _DEPTH_ENCODINGS):
        raise ImageError("this is a depth image; use the colour topic", "unsupported_encoding")


def _decode_compressed(message: Any) -> Image:
    _refuse_depth(message.format)
    # Regions and boxes refer to the pixels as stored, so EXIF must not turn them.
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    return to_8_bits(_in_rgb(unpack(bytes(message.data), flags), message.format.lower()))


def unpack(encoded: bytes, flags: int) -> NDArray[Any]:
    """A JPEG or PNG, read with OpenCV's flags."""
    if not encoded:
        raise ImageError("the compressed image is empty", "empty")
    # Publishers fill in the format as they please: only the bytes tell the codec.
    codec = next((name for magic, name in _CODECS.items() if encoded.startswith(magic)), None)
    if codec is None:
        raise ImageError("the data is neither JPEG nor PNG", "unsupported_encoding")
    _check_header(encoded, codec)
    pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags)
    if pixels is None:
        raise ImageError(f"the {codec} data is damaged", "corrupt")
    return pixels


def _in_rgb(pixels: NDArray[Any], format_: str) -> NDArray[Any]:
    """The format is "ORIGINAL; CODEC compressed STORED", and only STORED is the channels' order."""
    original, stored = format_.partition(";")[0].strip(), format_.partition("compressed")[2]
    if re.match(r"\s*rgb", stored):
        return pixels
    mosaic = _LAYOUTS.get(original) if original.startswith("bayer") else None
    if mosaic and mosaic.to_rgb is not None and "bgr" not in stored:
        return cv2.cvtColor(pixels[..., 0], mosaic.to_rgb)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _check_header(encoded: bytes, codec: str) -> None:
    """Refuse a huge picture before it is unpacked, and a cut one, which OpenCV may pad in grey."""
    header_reader, end_marker = _PARTS[codec]
    stream = io.BytesIO(encoded)
    try:
        size = header_reader(stream).size
    except Exception as error:  # Pillow's parsers raise many types.
        if stream.tell() < len(encoded):
            raise ImageError(f"the {codec} header is damaged: {error}", "corrupt") from error
    else:
        check_size(*size)
    # A thumbnail in the header has its own end marker, and drivers pad after the real one.
    if encoded.find(end_marker, stream.tell()) < 0:
        raise ImageError(f"the {codec} data is cut short at {len(encoded)} bytes", "truncated")
