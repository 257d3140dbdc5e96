"""Depth and CameraInfo as drivers send them give the right position, or name what is wrong."""

import math
import time
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from cl_learner.errors import ImageError, PositionError, SettingsError
from cl_learner.live.depth_buffer import DepthBuffer
from cl_learner.settings.node import LiveOptions
from cl_learner.spatial.camera import camera_of, is_rectified
from cl_learner.spatial.depth import depth_values
from cl_learner.spatial.position import locate
from cl_learner.vision.rotation import Rotation
from harness.depth import PLAIN, WEBCAM, Lens, compressed_depth, depth_message, header

LENSES = {
    "webcam": WEBCAM,
    "pincushion": Lens((600, 610, 330, 235), (640, 650, 328, 236), (0.2, -0.1, 0.002, -0.003, 0)),
    "rational": Lens(
        *[(420, 420, 322, 238)] * 2,
        (2.5, 0.6, 0.001, 0, 0.01, 2.8, 1.3, 0.1),
        "rational_polynomial",
    ),
    "fisheye": Lens((280, 280, 318, 242), (300, 300, 320, 240), (0.03, -0.01, 0, 0), "equidistant"),
}
WINDOWS = {
    "whole": ((0, 0, 0, 0), (0, 0)),
    "cropped": ((20, 100, 480, 360), (0, 0)),
    "binned": ((0, 0, 0, 0), (2, 2)),
    "cropped and binned unevenly": ((140, 30, 480, 400), (2, 1)),
}
SIZE, BOX, POSITION = (640, 480), (372, 135, 105, 105), (0.2, -0.1, 1.0)
RADIUS = 0.06


def scene():
    metres = np.full(SIZE[::-1], 2.0, np.float32)
    metres[135:240, 372:477] = 1.0
    metres[:20, :300] = 0
    return metres


def position(depth=None, info=None, box=BOX, size=SIZE, topics=(), stamped=None, **options):
    buffer, options, stamped = DepthBuffer(*topics), LiveOptions(**options), stamped or header(5)
    buffer.add(depth or depth_message(scene(), header(5)))
    buffer.add_camera_info(info or PLAIN.info())
    # It arrived long enough ago not to wait for later depth.
    arrived = time.monotonic() - 0.3
    depth = buffer.depth_for(stamped, arrived, size, options)
    return locate(box, depth, buffer.camera_for(stamped, size, options), size)


def disc(lens, centre, rectified, window):
    """The mask of a disc that faces the camera, as a picture with that roi and binning has it."""
    (left, top, width, height), binning = window
    angles, (x, y, z) = np.linspace(0, 2 * np.pi, 60), centre
    rim = lens.project(
        (x + RADIUS * np.cos(angles)) / z, (y + RADIUS * np.sin(angles)) / z, rectified
    )
    mask = cv2.fillPoly(np.zeros((480, 640), np.uint8), [np.int32(np.round(rim).T)], 1)
    mask = mask[top : top + (height or 480), left : left + (width or 640)]
    return mask[:: binning[1] or 1, :: binning[0] or 1].copy()


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("lens", LENSES)
@pytest.mark.parametrize(
    ("colour", "depth"),
    [("image_raw", "depth"), ("image_rect", "depth"), ("image_raw", "depth/image_rect")],
)
def test_positions_through_a_lens_are_within_a_centimetre(colour, depth, lens, window):
    lens, window, random, errors = LENSES[lens], WINDOWS[window], np.random.default_rng(0), []
    while len(errors) < 8:
        z = random.uniform(0.5, 1.3)
        centre = (*random.uniform((-0.75, -0.55), (0.75, 0.55)) * z, z)
        seen = disc(lens, centre, "rect" in colour, window)
        felt = disc(lens, centre, "rect" in colour + depth, window)
        if all(each.any() and each.sum() == each[1:-1, 1:-1].sum() for each in (seen, felt)):
            metres, box = np.where(felt, z, 2.5), cv2.boundingRect(seen)
            message, info = depth_message(metres, header(5), "32FC1"), lens.info(*window)
            found = position(message, info, box, seen.shape[::-1], (colour, depth))
            errors.append(math.dist(found.position, centre))
            pixel = z * max(*window[1], 1) / lens.k[0]
            assert found.size[:2] == pytest.approx((2 * RADIUS,) * 2, abs=0.01 + pixel)
    assert max(errors) < 0.01


@pytest.mark.parametrize(
    ("topic", "rectified"),
    [
        ("/image", False),
        ("/camera/image_color/compressed", False),
        ("/direct/corrected_rectangle", False),
        ("/oak/rgb/image_rect/compressed", True),
        ("/zed/zed_node/rgb/image_rect_color", True),
        ("/zed/zed_node/rgb/color/rect/image", True),
        ("/camera/color/image_undistorted", True),
    ],
)
def test_a_topics_name_tells_whether_it_is_rectified(topic, rectified):
    assert is_rectified(topic) == rectified


def test_settings_override_the_names():
    centre, whole = (0.55, 0.35, 1.0), WINDOWS["whole"]
    for colour, depth in [(True, True), (False, False), (False, True), (True, False)]:
        metres = np.where(disc(WEBCAM, centre, depth, whole), 1.0, 2.5)
        box = cv2.boundingRect(disc(WEBCAM, centre, colour, whole))
        topics = ["image_raw" if each else "image_rect" for each in (colour, depth)]
        options = {"rectified": colour} | ({} if depth == colour else {"depth_rectified": depth})
        message = depth_message(metres, header(5))
        found = position(message, WEBCAM.info(), box, SIZE, topics, **options)
        assert found.position == pytest.approx(centre, abs=0.005)


@pytest.mark.parametrize("rectified", [False, True])
@pytest.mark.parametrize(
    "info",
    [
        PLAIN.info(k=[0] * 9),
        PLAIN.info(p=[0] * 12, d=[], distortion_model=""),
        PLAIN.info(d=[0] * 8, distortion_model="a model of its own"),
        PLAIN.info(roi=(0, 0, 640, 480), binning=(1, 1), header=header(0, "/camera")),
        Lens(*[(1050, 1050, 639.5, 479.5)] * 2).info(width=1280, height=960),
    ],
)
def test_every_way_to_state_one_camera_gives_one_position(info, rectified):
    assert position(info=info, rectified=rectified).position == pytest.approx(POSITION, abs=0.003)


def test_the_second_camera_of_a_pair_gives_positions_in_its_own_frame():
    info = PLAIN.info()
    info.p[3] = -525 * 0.12
    assert position(info=info, rectified=True).position[0] == pytest.approx(0.2, abs=0.003)


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        (PLAIN.info(k=[0] * 9, p=[0] * 12), "not calibrated"),
        (PLAIN.info(k=[1, 0, 0, 0, 1, 0, 0, 0, 1]), "focal lengths, 1 and 1"),
        (replace(PLAIN, k=(3.6, 3.6, 320, 240)).info(), "focal lengths, 3.6"),
        (replace(PLAIN, k=(525, math.nan, 320, 240)).info(), "focal lengths"),
        (replace(PLAIN, k=(525, -525, 320, 240)).info(), "focal lengths"),
        (replace(PLAIN, k=(277, 277, 160, 120)).info(), "principal point, 160, 120"),
        (replace(PLAIN, k=(1050, 1050, 640, 480)).info(), "principal point"),
        (replace(PLAIN, k=(525, 525, math.inf, 240)).info(), "principal point"),
        (PLAIN.info(k=[525, 0, 0, 0, 525, 0, 320, 240, 1]), "principal point, 0, 0"),
        (replace(PLAIN, k=(525, 525, 1000, 240)).info(), "principal point, 1000, 240"),
        (replace(PLAIN, k=(525, 525, 640, 0)).info(), "principal point, 640, 0"),
        (PLAIN.info(width=0, height=0), "width and height"),
        (PLAIN.info(width=848), "for 848 x 480, and the colour image is 640 x 480"),
        (PLAIN.info(roi=(200, 0, 640, 480)), "does not lie in"),
        (PLAIN.info(roi=(20, 100, 480, 360)), "480 x 360 by its roi"),
        (PLAIN.info(binning=(2, 2)), "320 x 240 by its roi and binning"),
        (WEBCAM.info(distortion_model="double_sphere"), "'double_sphere'"),
        (WEBCAM.info(d=[math.nan] * 5), "D cannot be true"),
        (WEBCAM.info(d=[0.1] * 8, distortion_model="equidistant"), "D cannot be true"),
        (WEBCAM.info(d=[-9.0, 0, 0, 0, 0]), "distortion does not hold"),
        (PLAIN.info(header=header(0, "infrared")), "in the frame infrared.*camera_info:="),
    ],
)
def test_a_calibration_that_cannot_be_true_is_named(info, cause):
    with pytest.raises(PositionError, match=cause):
        position(info=info)


def test_each_frame_gets_its_own_camera_info_or_else_the_newest():
    buffer = DepthBuffer()
    for second in (1, 2, 3):
        buffer.add_camera_info(PLAIN.info((10 * second, 0, 320, 240), header=header(second)))
        buffer.add_camera_info(WEBCAM.info(header=header(second, "another camera")))
    found = [buffer.camera_for(header(second), (320, 240), LiveOptions()) for second in (1, 2, 9)]
    assert [each.cx for each in found] == [309.5, 299.5, 289.5]
    with pytest.raises(PositionError, match="keeps changing"):
        buffer.camera_for(header(3.25), (320, 240), LiveOptions())


def test_a_principal_point_that_may_be_a_crops_is_only_doubted():
    for cx, doubted in ((424, True), (330, False)):
        buffer = DepthBuffer()
        buffer.add(depth_message(scene(), header(5)))
        buffer.add_camera_info(replace(PLAIN, k=(525, 525, cx, 240)).info())
        assert ("principal point" in buffer.check(header(5), SIZE, LiveOptions())) == doubted


def test_naming_the_optical_frame_does_not_let_unaligned_depth_pass():
    message, colour = depth_message(scene(), header(5, "depth_optical")), header(5, "rgb_optical")
    with pytest.raises(PositionError, match="aligned"):
        position(message, stamped=colour, optical_frame="depth_optical")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_calibration_raises_another_error():
    random, refused = np.random.default_rng(0), 0
    for _ in range(200):
        info = WEBCAM.info()
        values = getattr(info, random.choice(["k", "p", "d", "r"]))
        values[random.integers(len(values))] = random.choice([math.nan, math.inf, -1e300, 1e9])
        try:
            assert np.isfinite(position(info=info, depth_rectified=True).position).all()
        except PositionError:
            refused += 1
    assert refused > 100


def test_a_stereo_cameras_raw_picture_finds_its_rectified_depth():
    centre, (turn, _) = (0.3, 0.1, 1.0), cv2.Rodrigues(np.array([0.02, -0.1, 0.0]))
    seen = disc(WEBCAM, centre, False, WINDOWS["whole"])
    x, y, z = turn @ centre
    metres = np.where(disc(WEBCAM, (x / z, y / z, 1), True, WINDOWS["whole"]), 1.0, 2.5)
    message, info = depth_message(metres, header(5)), WEBCAM.info(r=turn.ravel().tolist())
    found = position(message, info, cv2.boundingRect(seen), depth_rectified=True)
    assert found.position == pytest.approx(centre, abs=0.005)


def test_a_crop_may_be_worked_into_the_intrinsics():
    info = Lens(*[(525, 525, 299.5, 139.5)] * 2).info(width=480, height=360)
    stated = camera_of(PLAIN.info(roi=(20, 100, 480, 360)), (480, 360), False)
    assert camera_of(info, (480, 360), False) == stated


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
@pytest.mark.parametrize("form", ["little", "big", "png", "rvl", ""])
def test_every_form_of_depth_gives_metres(encoding, form):
    metres = scene()[::2, ::2]
    if form in ("little", "big"):
        message = depth_message(metres, header(5), encoding, form == "big")
    else:
        format_, data = compressed_depth(metres, encoding, form)
        message = SimpleNamespace(header=header(5), format=format_, data=data)
    assert position(message).position == pytest.approx(POSITION, abs=0.003)


def test_run_lengths_come_back_exactly_and_damage_is_refused():
    random = np.random.default_rng(0)
    for _ in range(50):
        shape = random.integers(1, 20, 2)
        values = random.integers(1, 65, shape) * (random.random(shape) < random.random())
        format_, data = compressed_depth(values, "16UC1", "rvl")
        assert (depth_values(SimpleNamespace(format=format_, data=data)) == values * 1000).all()
        for damaged in (
            data[: random.integers(20)],
            data[:12] + b"\xff" * 40,
            data[:20] + bytes(8),
        ):
            with pytest.raises(ImageError):
                depth_values(SimpleNamespace(format=format_, data=damaged))


def compressed(format_, pixels, ending, start=b""):
    data = start + cv2.imencode(ending, pixels)[1].tobytes()
    return SimpleNamespace(header=header(5), format=format_, data=data)


def changed(**changes):
    return SimpleNamespace(**vars(depth_message(scene(), header(5))) | changes)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (changed(header=header(4.33)), "0.67 s before this frame, and depth_tolerance is 0.04 s"),
        (changed(header=header(7)), "2.00 s after"),
        (changed(header=header(0)), "only the colour images have stamps"),
        (changed(header=header(5, "depth_optical")), "in the frame depth_optical"),
        (changed(height=360), "640 x 360"),
        (changed(encoding="rgb8"), "16UC1 or 32FC1"),
        (changed(data=b"short"), "bytes"),
        (depth_message(scene() * 1000, header(5), "32FC1"), "1e.03 to 2e.03 m.*depth_unit"),
        (depth_message(scene() * 100, header(5), "32FC1"), "100 to 200 m.*depth_unit"),
        (depth_message(scene() * 25, header(5), "32FC1"), "25 to 50 m.*depth_unit"),
        (depth_message(scene() / 1000, header(5)), "0.001 to 0.002 m.*depth_unit"),
        (depth_message(-scene(), header(5), "32FC1"), "-2 to -1 m, which cannot be true"),
        (depth_message(scene() * 0, header(5)), "too little depth"),
        (
            compressed("16UC1; jpeg compressed", np.uint8(scene()), ".jpg"),
            "must be compressedDepth",
        ),
        (compressed("png", np.uint8(scene()), ".png"), "no 16-bit depth"),
        (compressed("32FC1; compressedDepth", np.uint16(scene()), ".png"), "lacks the header"),
        (SimpleNamespace(header=header(5), format="compressedDepth", data=b""), "empty"),
    ],
)
def test_depth_that_does_not_fit_says_why(message, cause):
    with pytest.raises(PositionError, match=cause):
        position(message)


@pytest.mark.parametrize(
    ("encoding", "scale", "unit"), [("32FC1", 1000, 0.001), ("16UC1", 10, 1e-4)]
)
def test_the_depths_unit_can_be_given(encoding, scale, unit):
    metres = scene() * scale
    metres[170:200, 400:450] = 65535 if encoding == "32FC1" else 65.5355
    found = position(depth_message(metres, header(5), encoding), depth_unit=unit)
    assert found.position == pytest.approx(POSITION, abs=0.01)


def test_a_far_sky_is_no_wrong_unit():
    metres = np.where(scene() == 2, 100.0, scene())
    found = position(depth_message(metres, header(5), "32FC1"))
    assert found.position == pytest.approx(POSITION, abs=0.003)


def test_an_offset_is_not_understated_by_the_depth_that_came_later():
    buffer = DepthBuffer()
    buffer.add(depth_message(scene(), header(4.33)))
    arrived = time.monotonic()
    time.sleep(0.05)
    buffer.add(depth_message(scene(), header(4.6)))
    with pytest.raises(PositionError, match=r"0\.67 s before"):
        buffer.depth_for(header(5), arrived, SIZE, LiveOptions())
    assert buffer.depth_for(header(5), arrived, SIZE, LiveOptions(depth_tolerance=0.7))
    with pytest.raises(PositionError, match="less often than colour"):
        buffer.depth_for(header(5), arrived, SIZE, LiveOptions())
    with pytest.raises(PositionError, match="the last depth image came"):
        buffer.depth_for(header(15), arrived + 10, SIZE, LiveOptions())


@pytest.mark.parametrize("stamp", [0, 77])
def test_depth_that_has_stopped_is_not_used_for_ever_under_a_constant_stamp(stamp):
    buffer = DepthBuffer()
    buffer.add(depth_message(scene(), header(stamp)))
    assert buffer.depth_for(header(stamp), time.monotonic(), SIZE, LiveOptions(depth_tolerance=1))
    with pytest.raises(PositionError, match="the last depth image came"):
        buffer.depth_for(header(stamp), time.monotonic() + 5, SIZE, LiveOptions())


@pytest.mark.parametrize(
    ("frame", "doubted"),
    [
        ("camera_link", True),
        ("robot/base_link/rgbd_camera", True),
        ("turtlebot4/oakd_rgb_camera_frame/rgbd_camera", True),
        ("robot::head::sensor", True),
        ("camera", False),
        ("robot1/uplink", False),
        ("camera_link_optical", False),
        ("zed_left_camera_frame_optical", False),
    ],
)
def test_a_frame_that_is_named_like_a_body_frame_is_doubted(frame, doubted):
    buffer, stamped, given = DepthBuffer(), header(5, frame), LiveOptions(optical_frame="eye")
    assert ("optical_frame:=" in buffer.doubt_about_frame(stamped, LiveOptions())) == doubted
    assert not buffer.doubt_about_frame(stamped, given)
    assert buffer.optical_frame(stamped, given) == "eye"


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_box_turns_with_its_picture(degrees):
    rotation, image, box = Rotation(degrees), np.zeros((30, 50, 3), np.uint8), (5, 2, 11, 7)
    image[2:9, 5:16] = 255
    upright = rotation.image(image)
    assert (upright == np.rot90(image, -degrees // 90)).all()
    assert cv2.boundingRect(upright[..., 0].copy()) == (turned := rotation.box(box, image.shape))
    assert rotation.back.box(turned, upright.shape) == box
    above = rotation.box((5 + rotation.up[0], 2 + rotation.up[1], 11, 7), image.shape)
    assert above[:2] == (turned[0], turned[1] - 1)


def test_a_rotation_is_in_quarter_turns():
    assert LiveOptions(rotation="-90").rotation == 270
    with pytest.raises(SettingsError, match="0, 90, 180 or 270"):
        LiveOptions(rotation=45)
