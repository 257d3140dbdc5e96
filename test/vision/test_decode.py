import array
import io
import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner.errors import ImageError
from cl_learner.vision.decode import ASSUMED_BGR, REFUSALS, decode

RGB = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
ORANGE = np.array([220, 120, 30])
Y, U, V = 136, 74, 178  # ORANGE by BT.601
FUZZ = settings(derandomize=True, deadline=None, database=None, max_examples=250)


def raw(encoding, pixels, padding=0, **fields):
    rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)))
    shape = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    data = array.array("B", rows.tobytes())
    return SimpleNamespace(
        **{"encoding": encoding, "is_bigendian": 0, "data": data, **shape, **fields}
    )


def compressed(data, format_=""):
    return SimpleNamespace(format=format_, data=np.frombuffer(data, np.uint8))


def encoded(codec, pixels=RGB, **options):
    stream = io.BytesIO()
    PIL.Image.fromarray(pixels).save(stream, codec, **options)
    return stream.getvalue()


def refusal(message):
    with pytest.raises(ImageError) as caught:
        decode(message)
    return caught.value


@pytest.mark.parametrize("padding", [0, 1, 2])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2"])
@pytest.mark.parametrize("order", ["rgb", "bgr", "rgba", "bgra", "mono"])
def test_plain_encodings_are_exact(order, dtype, padding):
    channels = [0] if order == "mono" else ["rgba".index(name) % 3 for name in order]
    bits, values = 8, RGB[..., channels].astype(int)
    if dtype != "u1":
        bits, values = 16, np.maximum(values * 257 - 100, 0)  # the two bytes must differ
    message = raw(f"{order}{bits}", values.astype(dtype), padding, is_bigendian=dtype == ">u2")
    assert np.array_equal(decode(message), RGB[..., [0, 0, 0]] if order == "mono" else RGB)


@pytest.mark.parametrize("padding", [0, 2])
def test_rgb8_is_not_copied(padding):
    message = raw("rgb8", RGB, padding)
    assert np.shares_memory(decode(message), np.frombuffer(message.data, np.uint8))


def test_8uc3_is_taken_as_bgr_and_a_zero_step_as_unpadded():
    assert "8UC3" in ASSUMED_BGR
    assert np.array_equal(decode(raw("8UC3", RGB[..., ::-1], step=0)), RGB)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        ("yuv422", [[U, Y, V, Y]] * 2),
        ("uyvy", [[U, Y, V, Y]] * 2),
        ("yuv422_yuy2", [[Y, U, Y, V]] * 2),
        ("yuyv", [[Y, U, Y, V]] * 2),
        ("nv12", [[Y, Y], [Y, Y], [U, V]]),
        ("nv21", [[Y, Y], [Y, Y], [V, U]]),
    ],
)
def test_yuv_has_the_right_colours(encoding, rows, padding):
    image = decode(raw(encoding, np.array(rows, np.uint8), padding, width=2, height=2))
    assert image.shape == (2, 2, 3)
    assert np.abs(image - ORANGE).max() <= 2


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_has_the_right_colours(pattern, bits):
    cell = ORANGE[["rgb".index(name) for name in pattern]].reshape(2, 2)
    mosaic = (np.tile(cell, (4, 4)) * (257 if bits == 16 else 1)).astype(f"<u{bits // 8}")
    assert (decode(raw(f"bayer_{pattern}{bits}", mosaic)) == ORANGE).all()


@pytest.mark.parametrize("format_", ["", "jpg", "png", "rgb8; jpeg compressed bgr8"])
def test_the_bytes_tell_the_codec(format_):
    assert np.array_equal(decode(compressed(encoded("PNG"), format_)), RGB)
    jpeg = encoded("JPEG", np.full((8, 8, 3), ORANGE, np.uint8)) + bytes(50)
    assert np.abs(decode(compressed(jpeg, format_)) - ORANGE).max() <= 3


def test_grey_transparent_and_16_bit_pngs():
    for pixels in (np.dstack([RGB[..., ::-1], RGB[..., 0]]), RGB[..., ::-1] * np.uint16(257)):
        assert np.array_equal(decode(compressed(cv2.imencode(".png", pixels)[1].tobytes())), RGB)
    assert np.array_equal(decode(compressed(encoded("PNG", RGB[..., 0]))), RGB[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("message", "kind", "named"),
    [
        (raw("16UC1", RGB), "unsupported_encoding", "16UC1"),
        (raw("32FC1", RGB), "unsupported_encoding", "32FC1"),
        (raw("nv24", RGB), "unsupported_encoding", "nv24"),
        (
            compressed(bytes(30), "16UC1; compressedDepth"),
            "unsupported_encoding",
            "compressedDepth",
        ),
        (compressed(b"\0\0\0\1", "h264"), "unsupported_encoding", "h264"),
        (raw("rgb8", RGB, height=7), "truncated", "rgb8"),
        (raw("rgb8", RGB, width=0), "empty", "rgb8"),
        (compressed(b"", "jpeg"), "empty", "jpeg"),
        (raw("rgb8", RGB, step=29), "corrupt", "rgb8"),
        (raw("yuyv", RGB, width=9), "corrupt", "yuyv"),
        (raw("bgr8", RGB, width=10**5, height=10**5), "too_large", "bgr8"),
    ],
)
def test_refusals_name_the_encoding(message, kind, named):
    error = refusal(message)
    assert error.kind == kind
    assert named in str(error)


@pytest.mark.parametrize(
    "data",
    [encoded("PNG"), encoded("JPEG"), encoded("JPEG", progressive=True, comment=encoded("JPEG"))],
    ids=["png", "jpeg", "progressive with a thumbnail"],
)
def test_a_cut_anywhere_is_refused(data):
    assert decode(compressed(data)).shape == RGB.shape
    assert {refusal(compressed(data[:end])).kind for end in range(4, len(data))} == {"truncated"}


def test_a_huge_picture_is_refused_from_its_header(monkeypatch):
    monkeypatch.delattr(cv2, "imdecode")
    png, jpeg = bytearray(encoded("PNG")), bytearray(encoded("JPEG"))
    png[16:24] = struct.pack(">II", 30000, 30000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 30000, 30000)
    assert [refusal(compressed(data)).kind for data in (png, jpeg)] == ["too_large"] * 2


def assert_picture_or_refusal(message):
    try:
        image = decode(message)
    except ImageError as error:
        assert error.kind in REFUSALS
    else:
        assert (image.dtype, image.ndim, image.shape[2]) == (np.uint8, 3, 3)
        assert image.size


SIZES = st.integers(0, 6) | st.just(2**32 - 1)
ENCODINGS = ["rgb8", "bgra16", "mono16", "yuyv", "nv12", "bayer_rggb8", "bayer_gbrg16", ""]


@FUZZ
@given(st.sampled_from(ENCODINGS), SIZES, SIZES, st.integers(0, 50), st.integers(0, 400))
def test_fuzzed_raw_images(encoding, width, height, step, length):
    message = raw(encoding, RGB, width=width, height=height, step=step, data=bytes(length))
    assert_picture_or_refusal(message)


@FUZZ
@given(
    st.sampled_from(["PNG", "JPEG"]),
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=4),
)
def test_fuzzed_compressed_images(codec, edits):
    data = bytearray(encoded(codec))
    for position, value in edits:
        data[position % len(data)] = value
    assert_picture_or_refusal(compressed(data))


@pytest.mark.parametrize("stored", ["rgb8", "bgr8"])
@pytest.mark.parametrize("original", ["rgb8", "bgr8"])
def test_the_format_names_the_order_that_was_compressed(original, stored):
    # As compressed_image_transport does it: OpenCV is given the channels in that order.
    data = cv2.imencode(".png", RGB if stored == "rgb8" else RGB[..., ::-1])[1].tobytes()
    assert np.array_equal(decode(compressed(data, f"{original}; png compressed {stored}")), RGB)


def test_a_compressed_bayer_mosaic_gets_its_colours():
    mosaic = np.tile(ORANGE[[[0, 1], [1, 2]]], (4, 4)).astype(np.uint8)
    data = cv2.imencode(".png", mosaic)[1].tobytes()
    assert (decode(compressed(data, "bayer_rggb8; png compressed ")) == ORANGE).all()
