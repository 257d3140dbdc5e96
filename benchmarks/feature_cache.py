"""Lets all runs in a process share a frozen backbone's work."""

import hashlib
from collections.abc import Sequence

import numpy as np

from cl_learner.inputs import Image
from cl_learner.vision.encoders import FeatureEncoder, Samples


def cache_features() -> None:
    """From now on, each engine encodes a picture once."""
    encode, rows = FeatureEncoder.encode, {}

    def cached(encoder: FeatureEncoder, images: Sequence[Image], purpose: str = "") -> Samples:
        engine = (encoder.recipe_name, getattr(encoder.engine, "int8", False))
        keys = [(engine, each.shape, hashlib.sha1(each.tobytes()).digest()) for each in images]
        missing = {key: image for key, image in zip(keys, images, strict=True) if key not in rows}
        rows.update(zip(missing, encode(encoder, list(missing.values())), strict=True))
        return np.array([rows[key] for key in keys], np.float16).reshape(-1, *encoder.shape)

    FeatureEncoder.encode = cached
