"""The papers' flips and crops. Stored features have no sides or edges, and pass unchanged."""

from collections.abc import Sequence

import numpy as np

from cl_learner.settings import Settings
from cl_learner.vision.encoders import Samples


def with_mirror_images(
    samples: Samples, labels: Sequence[str], settings: Settings
) -> tuple[Samples, Sequence[str]]:
    """As in Graffieti et al., the mirror images join the same batch."""
    if settings.frozen_features or not settings.flip:
        return samples, labels
    return np.concatenate([samples, samples[:, :, ::-1]]), [*labels, *labels]


def randomly_altered(samples: Samples, settings: Settings, rng: np.random.Generator) -> Samples:
    """As in Tao et al.'s code, each picture may be mirrored and shifted."""
    if settings.frozen_features:
        return samples
    if settings.flip:
        mirrored = rng.random(len(samples)) < 0.5
        samples = np.where(mirrored[:, None, None, None], samples[:, :, ::-1], samples)
    if margin := settings.crop_padding:
        side = settings.image_size
        padded = np.pad(samples, ((0, 0), (margin, margin), (margin, margin), (0, 0)))
        corners = rng.integers(2 * margin + 1, size=(len(samples), 2))
        samples = np.stack(
            [
                padded[n, top : top + side, left : left + side]
                for n, (top, left) in enumerate(corners)
            ]
        )
    return samples
