"""Holds the decoder against the real cv_bridge, pixel by pixel.

cv_bridge runs in a process of its own: it often belongs to the system's Python and NumPy.
"""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from cl_learner.vision.decode import decode

PLAIN = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "mono": 1}
BAYER = {f"bayer_{pattern}": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")}
PIXEL_BYTES = {
    f"{name}{bits}": channels * bits // 8
    for name, channels in (PLAIN | BAYER).items()
    for bits in (8, 16)
} | {"yuv422": 2}
CASES = [*PIXEL_BYTES, "mono16 big-endian", "png", "jpg"]

PROBE = "import sensor_msgs.msg, cv_bridge.boost.cv_bridge_boost"
CONVERT = """
import json, sys
from cv_bridge import CvBridge
from sensor_msgs.msg import CompressedImage, Image

def convert(fields):
    fields["data"] = bytes(fields["data"])
    if "format" in fields:
        return CvBridge().compressed_imgmsg_to_cv2(CompressedImage(**fields), "rgb8")
    return CvBridge().imgmsg_to_cv2(Image(**fields), "rgb8")

json.dump({case: convert(f).tolist() for case, f in json.load(sys.stdin).items()}, sys.stdout)
"""


def fields_of(case):
    rng = np.random.default_rng(0)
    if case in ("png", "jpg"):
        data = cv2.imencode(f".{case}", rng.integers(0, 256, (8, 12, 3), np.uint8))[1]
        return {"format": case, "data": data.ravel().tolist()}
    encoding = case.split()[0]
    step = 12 * PIXEL_BYTES[encoding]
    shape = {"height": 8, "width": 12, "step": step, "is_bigendian": int("big" in case)}
    return {"encoding": encoding, "data": rng.integers(0, 256, 8 * step).tolist(), **shape}


@pytest.fixture(scope="module")
def by_cv_bridge():
    bare = {"PATH": os.defpath}
    for python, env in [(sys.executable, None), ("/usr/bin/python3", None), ("python3", bare)]:
        try:
            subprocess.run([python, "-c", PROBE], env=env, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        cases = json.dumps({case: fields_of(case) for case in CASES}).encode()
        return json.loads(subprocess.check_output([python, "-c", CONVERT], input=cases, env=env))
    pytest.skip("no working cv_bridge, in this Python or the system's")


@pytest.mark.parametrize("case", CASES)
def test_same_pixels_as_cv_bridge(case, by_cv_bridge):
    fields = fields_of(case)
    message = SimpleNamespace(**fields | {"data": bytes(fields["data"])})
    np.testing.assert_array_equal(decode(message), by_cv_bridge[case])
