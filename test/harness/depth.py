"""Depth and calibration messages without ROS, and the errors of positions on real depth."""

import json
import math
from types import SimpleNamespace

import numpy as np
import PIL.Image

from cl_learner.finding.position import Pinhole, Placement, locate
from cl_learner.vision.depth import Depth


def header(seconds, frame_id="camera"):
    return SimpleNamespace(stamp=SimpleNamespace(sec=seconds, nanosec=0), frame_id=frame_id)


def depth_message(metres, stamped, encoding="16UC1", big_endian=False):
    values, kind = (metres * 1000, "u2") if encoding == "16UC1" else (metres, "f4")
    values = values.astype((">" if big_endian else "<") + kind)
    height, width = values.shape
    layout = {"height": height, "width": width, "step": values.strides[0], "encoding": encoding}
    return SimpleNamespace(header=stamped, is_bigendian=big_endian, data=values.tobytes(), **layout)


def camera_info(camera, size):
    k = [camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1]
    roi = SimpleNamespace(width=0, height=0)
    return SimpleNamespace(
        header=header(0), width=size[0], height=size[1], k=k, p=[0] * 12, roi=roi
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
                    place = locate(box["bbox"], depth, Pinhole(fx, fy, cx, cy), size)
                    placed = isinstance(place, Placement)
                    errors.append(
                        math.dist(place.position, box["surface_centre"]) if placed else 1.0
                    )
    return errors
