"""Depth and calibration messages without ROS, lenses, and the errors of positions on real depth."""

import json
import math
import struct
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image

from cl_learner.errors import PositionError
from cl_learner.inputs import clip
from cl_learner.spatial.camera import Pinhole
from cl_learner.spatial.depth import Depth
from cl_learner.spatial.position import locate
from cl_learner.streams.room import CAMERA


def header(seconds, frame_id="camera"):
    stamp = SimpleNamespace(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))
    return SimpleNamespace(stamp=stamp, frame_id=frame_id)


def depth_message(metres, stamped, encoding="16UC1", big_endian=False):
    values, kind = (metres * 1000, "u2") if encoding == "16UC1" else (metres, "f4")
    values = values.astype((">" if big_endian else "<") + kind)
    height, width = values.shape
    layout = {"height": height, "width": width, "step": values.strides[0], "encoding": encoding}
    return SimpleNamespace(header=stamped, is_bigendian=big_endian, data=values.tobytes(), **layout)


def compressed_depth(metres, encoding, codec):
    """The format and the data, as compressed_depth_image_transport writes them by default."""
    if encoding == "32FC1":
        constants = 10100.0, -1009.0
        with np.errstate(all="ignore"):
            values = np.where(metres > 0, constants[0] / metres + constants[1], 0)
    else:
        constants, values = (math.nan, 7e30), metres * 1000  # It leaves them uninitialised.
    values = values.astype(np.uint16)
    packed = _rvl(values) if codec == "rvl" else cv2.imencode(".png", values)[1].tobytes()
    data = struct.pack("<iff", 0, *constants) + packed
    return f"{encoding}; compressedDepth {codec}".strip(), data


def _rvl(values):
    flat, numbers, at, last = values.ravel().tolist(), [], 0, 0
    while at < len(flat):
        first = next((n for n in range(at, len(flat)) if flat[n]), len(flat))
        end = next((n for n in range(first, len(flat)) if not flat[n]), len(flat))
        numbers += [first - at, end - first]
        for value in flat[first:end]:
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
        at = end
    digits = ""
    for number in numbers:
        *low, high = reversed(f"{number:o}")
        digits += "".join(f"{int(digit) + 8:x}" for digit in low) + high
    words = [int(digits[n : n + 8].ljust(8, "0"), 16) for n in range(0, len(digits), 8)]
    return struct.pack(f"<{len(words) + 2}I", *values.shape[::-1], *words)


@dataclass(frozen=True)
class Lens:
    """A 640 x 480 camera. Its formulas are written out, so that they can judge the product's."""

    k: tuple
    p: tuple
    """Each is fx, fy, cx and cy."""
    d: tuple = ()
    model: str = "plumb_bob"

    def info(self, roi=(0, 0, 0, 0), binning=(0, 0), **changes):
        (fx, fy, cx, cy), (px, py, qx, qy) = map(float, self.k), map(float, self.p)
        names = ("x_offset", "y_offset", "width", "height")
        fields = {
            "header": header(0),
            "width": 640,
            "height": 480,
            "distortion_model": self.model,
            "d": list(map(float, self.d)),
            "k": [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
            "p": [px, 0.0, qx, 0.0, 0.0, py, qy, 0.0, 0.0, 0.0, 1.0, 0.0],
            "r": [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
            "binning_x": binning[0],
            "binning_y": binning[1],
            "roi": SimpleNamespace(**dict(zip(names, roi, strict=True))),
        }
        return SimpleNamespace(**fields | changes)

    def project(self, x, y, rectified):
        """From a point at a depth of 1 m to its pixel."""
        fx, fy, cx, cy = self.p if rectified else self.k
        x, y = (x, y) if rectified else self._bent(x, y)
        return fx * x + cx, fy * y + cy

    def film(self, picture, rectified):
        """What it would see of a picture that the drawn room's own camera took."""
        fx, fy, cx, cy = self.p if rectified else self.k
        columns, rows = np.meshgrid(np.arange(640, dtype="f4"), np.arange(480, dtype="f4"))
        rays = seen = np.array([(columns - cx) / fx, (rows - cy) / fy])
        for _ in range(0 if rectified else 20):
            rays = rays + seen - np.array(self._bent(*rays))
        maps = rays[0] * CAMERA.fx + CAMERA.cx, rays[1] * CAMERA.fy + CAMERA.cy
        return cv2.remap(picture, *maps, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    def _bent(self, x, y):
        if self.model == "equidistant":
            radius = np.hypot(x, y) + 1e-12
            angle = np.arctan(radius)
            bent = angle * (1 + sum(k * angle ** (2 * n) for n, k in enumerate(self.d, 1)))
            return x * bent / radius, y * bent / radius
        (k1, k2, t1, t2, k3, k4, k5, k6), s = (*self.d, *[0] * 8)[:8], x * x + y * y
        gain = (1 + s * (k1 + s * (k2 + s * k3))) / (1 + s * (k4 + s * (k5 + s * k6)))
        return (
            x * gain + 2 * t1 * x * y + t2 * (s + 2 * x * x),
            y * gain + t1 * (s + 2 * y * y) + 2 * t2 * x * y,
        )


PENS = ("alone", "in a loose box", "in a hand", "without readings")
PLAIN = Lens(*[(CAMERA.fx, CAMERA.fy, CAMERA.cx, CAMERA.cy)] * 2)
# The calibration that usb_cam ships as its sample.
WEBCAM = Lens(
    (438.78, 437.30, 305.59, 243.74),
    (393.65, 393.65, 322.80, 241.09),
    (-0.362, 0.1105, 0.001, 0.0005, 0),
)


def ycb_errors(folder, pattern="**/*.json"):
    """In metres, for each true box of a COCO set with depth. A box without a position is 1 off."""
    errors = []
    for path in sorted(folder.glob(pattern)):
        content = json.loads(path.read_text())
        for image in content["images"]:
            (file,) = folder.glob(f"**/{image['depth_file_name']}")
            depth = Depth(np.array(PIL.Image.open(file)), 0.001)
            fx, _, cx, _, fy, cy, *_ = np.ravel(image["camera_matrix"])
            size = image["width"], image["height"]
            for box in content["annotations"]:
                if box["image_id"] == image["id"]:
                    try:
                        place = locate(box["bbox"], depth, Pinhole(fx, fy, cx, cy), size)
                        errors.append(math.dist(place.position, box["surface_centre"]))
                    except PositionError:
                        errors.append(1.0)
    return errors


def real_backgrounds(folder):
    """For `pen_errors`: any frame of a set that has a frames.json."""
    frames = json.loads((folder / "frames.json").read_text())["frames"]

    def background(random):
        frame = random.choice(frames)
        return [np.array(PIL.Image.open(folder / frame[part])) for part in ("image", "depth")]

    return background


def wall_at(millimetres):
    return lambda _: (np.full((480, 640, 3), 190, "u1"), np.full((480, 640), millimetres, "u2"))


def pen_errors(background, how, count, distances=(0.3, 0.55), seed=1, segmenter=None):
    """In metres of depth, for drawn pens 15 cm long at any angle. NaN is no position."""
    random, errors = np.random.default_rng(seed), []
    for _ in range(count):
        image, millimetres = background(random)
        z, angle = random.uniform(*distances), random.uniform(0, 4)
        middle, length = random.uniform((150, 150), (490, 330)), 0.15 * CAMERA.fx / z
        half = np.array([np.cos(angle), np.sin(angle)]) * length / 2
        ends, mask = np.int32([middle - half, middle + half]), np.zeros((480, 640), np.uint8)
        cv2.line(mask, *ends, 1, int(length / random.uniform(12, 30)))
        millimetres[mask > 0] = 0 if how == "without readings" else 1000 * z
        image[mask > 0] = 25, 60, 190
        if how == "in a hand":
            elbow = np.int32(ends[1] + half + random.normal(0, 150, 2))
            cv2.line(millimetres, ends[1], elbow, 1000 * z + 10, 60)
            cv2.line(image, ends[1], elbow, (205, 150, 125), 60)
        margin = random.uniform(10, 30) if how == "in a loose box" else random.uniform(0, 12)
        box = np.add(cv2.boundingRect(mask), [-margin, -margin, 2 * margin, 2 * margin])
        region = clip(image, tuple(box.round().astype(int).clip(0).tolist()))
        outline = segmenter and partial(segmenter.standing_out, image, region)
        try:
            place = locate(box, Depth(millimetres, 0.001), CAMERA, (640, 480), outline=outline)
            errors.append(abs(place.position[2] - z))
        except PositionError:
            errors.append(math.nan)
    return np.array(errors)
