import io
import struct

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner.errors import ImageError
from cl_learner.inputs import check_image
from cl_learner.vision.files import decode_image_file, read_image


def encoded(form):
    content = io.BytesIO()
    PIL.Image.linear_gradient("L").resize((16, 16)).convert("RGB").save(content, form)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "picture", "expected"),
    [
        ("grey.png", PIL.Image.new("L", (3, 2), 90), (90, 90, 90)),
        ("deep.png", PIL.Image.fromarray(np.full((2, 3), 0x8000, np.uint16)), (128, 128, 128)),
        ("print.tif", PIL.Image.new("CMYK", (3, 2), (0, 255, 255, 0)), (255, 0, 0)),
        ("palette.gif", PIL.Image.new("RGB", (3, 2), (0, 0, 255)).quantize(), (0, 0, 255)),
        ("clear.png", PIL.Image.new("RGBA", (3, 2), (9, 9, 9, 0)), (255, 255, 255)),
        ("clear.gif", PIL.Image.new("RGBA", (3, 2), (9, 9, 9, 0)), (255, 255, 255)),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, name, picture, expected):
    picture.save(tmp_path / name)
    image = check_image(read_image(tmp_path / name))
    assert image.shape == (2, 3, 3) and (image == expected).all()


def test_a_photo_is_turned_upright(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.array([[10, 200]], np.uint8)).save(tmp_path / "a.png", exif=exif)
    assert read_image(tmp_path / "a.png")[..., 0].tolist() == [[10], [200]]


@pytest.mark.parametrize("side", [9_000, 12_000, 60_000])
def test_the_size_limit_is_checked_on_the_header(side):
    header = encoded("BMP")[:18] + struct.pack("<ii", side, side) + encoded("BMP")[26:]
    with pytest.raises(ImageError, match="limit") as caught:
        decode_image_file(io.BytesIO(header), "huge.bmp")
    assert caught.value.kind == "too_large"


def test_a_missing_or_cut_file_is_named(tmp_path):
    with pytest.raises(ImageError, match=r"a\.jpg: No such file"):
        read_image(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes(encoded("JPEG")[:-20])
    with pytest.raises(ImageError, match=r"a\.jpg: the picture is damaged"):
        read_image(tmp_path / "a.jpg")


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["PNG", "JPEG", "GIF"]), st.integers(0, 200), st.binary(max_size=3))
def test_only_image_errors_escape_from_damaged_pictures(form, position, patch):
    intact = encoded(form)
    try:
        image = decode_image_file(io.BytesIO(intact[:position] + patch + intact[position:]), "x")
    except ImageError as error:
        assert str(error).startswith("x: ")
    else:
        assert check_image(image) is image
