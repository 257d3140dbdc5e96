"""JPEGs: of a whole picture, and a small one of an object in its surroundings."""

import cv2

from cl_learner.inputs import Image, Region, crop, shrunk
from cl_learner.vision.rotation import Rotation

_SIDE, _QUALITY, _MARGIN = 128, 80, 0.25


def jpeg_of(image: Image, quality: int = 95) -> bytes:
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def thumbnail(image: Image, box: Region, rotation: Rotation | None = None) -> bytes:
    x, y, width, height = box
    side = round(max(width, height, 1) * (1 + 2 * _MARGIN))
    part = crop(image, (x + (width - side) // 2, y + (height - side) // 2, side, side))
    scale = min(1.0, _SIDE / max(part.shape[:2]))
    size = max(1, round(part.shape[1] * scale)), max(1, round(part.shape[0] * scale))
    return jpeg_of((rotation or Rotation()).image(shrunk(part, size)), _QUALITY)
