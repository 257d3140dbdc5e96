import cv2
import numpy as np
import pytest

from cl_learner.vision.bit_depth import to_8_bits
from cl_learner.vision.files import read_image

GREY = np.tile(np.linspace(0, 1, 256), (64, 1))


@pytest.mark.parametrize(
    ("low", "span"), [(0, 65535), (0, 16383), (0, 4095), (0, 1023), (0, 255), (29300, 600)]
)
def test_any_range_in_use_gives_the_same_picture(tmp_path, low, span):
    words = np.rint(low + GREY * span).astype(np.uint16)
    words[5, 5], words[9, 9] = 0, 65535  # A dead pixel and a hot one.
    cv2.imwrite(str(tmp_path / "deep.png"), words)
    for picture in (to_8_bits(words), read_image(tmp_path / "deep.png")[..., 0]):
        assert np.abs(picture[20:] - 255 * GREY[20:]).max() <= 1


def test_a_dim_picture_at_full_depth_stays_dim_and_a_small_warm_spot_shows():
    assert to_8_bits(np.rint(GREY * 20000).astype(np.uint16)).max() == 78
    flat = np.full((200, 200), 29300, np.uint16)
    flat[3:6, 3:6] = 29900
    assert (to_8_bits(flat)[0, 0], to_8_bits(flat)[4, 4]) == (0, 255)
