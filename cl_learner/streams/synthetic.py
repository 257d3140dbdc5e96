"""A seeded stream of drawn shapes, for the demo and for tests. It needs no download."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

from cl_learner.errors import StreamError
from cl_learner.inputs import Image
from cl_learner.streams.stream import Sample, Stream

_COLOURS = {
    "red": (220, 40, 40),
    "green": (40, 180, 60),
    "blue": (40, 80, 230),
    "yellow": (240, 220, 40),
    "purple": (150, 50, 200),
    "orange": (250, 140, 20),
    "cyan": (40, 220, 230),
}
# Each outline's corners lie at these distances from its centre, at equal angles.
_SHAPES = {
    "ring": (1.0,) * 48,
    "square": (1.0,) * 4,
    "triangle": (1.0,) * 3,
    "star": (1.0, 0.42) * 5,
    "disc": (0.9,) * 48,
    "diamond": (1.0, 0.5) * 2,
}
# 7 and 6 share no factor, so this meets every pair once, and the first classes differ in both.
LABELS = tuple(
    f"{list(_COLOURS)[index % len(_COLOURS)]} {list(_SHAPES)[index % len(_SHAPES)]}"
    for index in range(len(_COLOURS) * len(_SHAPES))
)
_COLOURS |= {"white": (245, 245, 245), "black": (15, 15, 15)}
_SHAPES |= {"burst": (1.0, 0.5) * 12, "arrow": (1.0, 0.3, 0.9, 0.1, 0.9, 0.3)}
UNKNOWN_LABELS = ("white burst", "black arrow", "black burst", "white arrow")
"""Drawn for the unknown set, and never taught."""


@dataclass(frozen=True)
class _Pose:
    """Lengths are shares of the frame."""

    x: float
    y: float
    radius: float
    angle: float
    backdrop: tuple[float, ...]
    noise_seed: int


def pictures(
    label: str, count: int, seed: int = 0, size: tuple[int, int] = (48, 48)
) -> list[Image]:
    """Drawings of a shape such as "red ring", to try things out on. `size` is height and width."""
    rng = np.random.default_rng([seed, *label.encode()])
    return [draw(label, rng, *size) for _ in range(count)]


def synthetic_stream(
    seed: int = 0,
    classes: int = 6,
    sessions: int = 3,
    take_frames: int = 10,
    size: int = 96,
    takes: int = 2,
    test_frames: int = 10,
) -> Stream:
    """Each session brings new classes and another light, and shows the earlier classes again.

    A class gets `takes` takes in the session that brings it, and one in each later session.
    The test set has `test_frames` frames of each class; the unknown set has twice that in all.
    """
    if not 1 <= classes <= len(LABELS):
        raise StreamError(f"the synthetic stream has 1 to {len(LABELS)} classes, not {classes}")
    if min(sessions, take_frames, size, takes) < 1:
        raise StreamError("the synthetic stream needs at least one session, take, frame and pixel")
    rng = np.random.default_rng(seed)

    def film(label: str, light: float, frames: int, part: str) -> list[Sample]:
        name = label if label in LABELS else ""
        return [
            Sample(name, partial(_render, label, pose, size, size), f"synthetic {part}, {label}")
            for pose in _take(rng, light, frames)
        ]

    def stills(labels: tuple[str, ...], part: str) -> list[Sample]:
        return [film(label, rng.random(), 1, part)[0] for label in labels]

    played, met = [], 0
    for index, light in enumerate(np.linspace(0.8, 0.2, sessions)):
        known, met = met, -(-classes * (index + 1) // sessions)
        shown = [*LABELS[:known], *LABELS[known:met] * takes]
        rng.shuffle(shown)
        part = f"session {index + 1}"
        played.append([frame for label in shown for frame in film(label, light, take_frames, part)])
    test = stills(LABELS[:classes] * test_frames, "test set")
    unknown = stills((UNKNOWN_LABELS * test_frames)[: 2 * test_frames], "unknown set")
    note = "Synthetic: drawn shapes. Scores on it say nothing about real pictures."
    return Stream("synthetic", played, test, unknown, (note,))


def draw(label: str, rng: np.random.Generator, height: int, width: int) -> Image:
    """Return one frame of a label such as "red ring", in a random pose and light."""
    check_drawable(label)
    return _render(label, _take(rng, rng.random(), 1)[0], height, width)


def check_drawable(label: str) -> None:
    colour, _, shape = label.partition(" ")
    if colour not in _COLOURS or shape not in _SHAPES:
        raise StreamError(
            f"cannot draw {label!r}: give a colour ({', '.join(_COLOURS)}), "
            f"a space and a shape ({', '.join(_SHAPES)})"
        )


def colour_of(label: str) -> tuple[int, int, int]:
    return _COLOURS[label.split()[0]]


def draw_shape(
    pen: PIL.ImageDraw.ImageDraw,
    label: str,
    x: float,
    y: float,
    radius: float,
    angle: float,
    fill: Any,
) -> None:
    shape = label.split()[1]
    if shape == "ring":
        box = (x - radius, y - radius, x + radius, y + radius)
        pen.ellipse(box, outline=fill, width=max(round(radius * 0.4), 1))
    else:
        reach = radius * np.array(_SHAPES[shape])
        angles = angle + np.linspace(0, 2 * np.pi, len(reach), endpoint=False)
        corners = zip(x + reach * np.cos(angles), y + reach * np.sin(angles), strict=True)
        pen.polygon(list(corners), fill=fill)


def _take(rng: np.random.Generator, light: float, frames: int) -> list[_Pose]:
    """The object wanders and turns a little from frame to frame, as if held in a hand."""
    pose = _Pose(
        x=rng.uniform(0.4, 0.6),
        y=rng.uniform(0.4, 0.6),
        radius=rng.uniform(0.25, 0.36),
        angle=rng.uniform(0, 2 * np.pi),
        backdrop=tuple(70 + 110 * light + rng.uniform(-18, 18, 3)),
        noise_seed=0,
    )
    poses = []
    for _ in range(frames):
        x, y = np.clip(rng.normal((pose.x, pose.y), 0.015), 0.36, 0.64)
        angle = rng.normal(pose.angle, 0.15)
        pose = replace(pose, x=x, y=y, angle=angle, noise_seed=int(rng.integers(2**32)))
        poses.append(pose)
    return poses


def _render(label: str, pose: _Pose, height: int, width: int) -> Image:
    rng = np.random.default_rng(pose.noise_seed)
    # Enlarged from a coarse grid, so that a large frame costs little more than a small one.
    blotches = rng.normal(pose.backdrop, 8, (8, 8, 3)).clip(0, 255).astype(np.uint8)
    picture = PIL.Image.fromarray(blotches).resize((width, height), PIL.Image.Resampling.BILINEAR)
    x, y, radius = pose.x * width, pose.y * height, pose.radius * min(height, width)
    draw_shape(PIL.ImageDraw.Draw(picture), label, x, y, radius, pose.angle, colour_of(label))
    return np.array(picture)
