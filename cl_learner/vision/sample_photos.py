"""A few free photos that ship with the package, for when a robot has seen nothing yet."""

from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image

from cl_learner.inputs import Image


@cache
def sample_photos() -> list[Image]:
    paths = sorted((Path(__file__).parent / "photos").glob("*.jpg"))
    return [np.array(PIL.Image.open(path).convert("RGB")) for path in paths]
