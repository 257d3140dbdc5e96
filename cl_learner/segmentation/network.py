"""Runs SAM 2.1 on one window of a frame. With a cached export, it needs no torch."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cl_learner.inputs import Image, Region, crop, shrunk
from cl_learner.vision.boxes import corners_of
from cl_learner.vision.onnx_engine import open_session
from cl_learner.vision.outline import Outline
from cl_learner.weights import PINS, SEGMENTER, cache_folder, cached_file, keep_in_cache

SMALL, LARGE = 224, 448
"""The sides that a window is resized to. Both fit the network's attention windows exactly.

The small one is four times as quick, and as good but for a point: there it mostly gives a part.
"""
NOT_IT, IT, TOP_LEFT, BOTTOM_RIGHT = range(4)
"""What a point of a prompt says."""

_AT_THE_RIM = 0.02
_GRAPHS = {SMALL: ("encode", "prompt", "track", "remember"), LARGE: ("encode", "prompt")}
_EXPORT_REVISION = 1
"""Raise this when a graph changes."""


class Mask(NamedTuple):
    logits: NDArray[np.float32]
    """Over the window, at a quarter of its resized side."""
    quality: float
    """The overlap with the truth that the network expects."""
    pointer: NDArray[np.float32]
    """What the network made of the object, for tracking it."""


def prepare() -> None:
    """Download and export what the cache lacks, so that no lesson has to wait for that."""
    for side, names in _GRAPHS.items():
        if lacking := [e for e in names if not any(cache_folder().glob(f"{_key(side, e)}-*"))]:
            _export(side, lacking)


def unload() -> None:
    """All networks of a process share their graphs, which stay loaded until this is called."""
    _session.cache_clear()


def is_loaded() -> bool:
    return bool(_session.cache_info().currsize)


@dataclass(eq=False)
class Network:
    """Any thread may use it. Each graph is loaded when it is first run."""

    threads: int
    used_at: float = -math.inf
    """By `time.monotonic`."""

    def load(self) -> None:
        """It takes a few seconds, which a person's first tap should not."""
        for side, names in _GRAPHS.items():
            for name in names:
                _session(side, name, self.threads)

    def look(self, image: Image, middle: ArrayLike, extent: ArrayLike, side: int) -> "Window":
        """The window is shifted into the frame, and cut to it if it is larger."""
        frame = np.array(image.shape[1::-1])
        size = np.clip(np.round(np.asarray(extent)), 1, frame).astype(int)
        x, y = np.clip(np.round(middle - size / 2), 0, frame - size).astype(int).tolist()
        pixels = crop(image, window := (x, y, int(size[0]), int(size[1])))
        if min(pixels.shape[:2]) > side:
            pixels = shrunk(pixels, (side, side))
        else:
            pixels = np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_CUBIC))
        features = self.run(side, "encode", pixels=pixels)
        named = dict(zip(("fine", "medium", "coarse"), features, strict=True))
        return Window(self, window, image.shape, side, named)

    def run(self, side: int, graph: str, **inputs: NDArray) -> list[NDArray]:
        self.used_at = time.monotonic()
        return _session(side, graph, self.threads).run(None, inputs)


@dataclass(frozen=True)
class Window:
    """A part of a frame, encoded. That is the dear step: a prompt costs a tenth of it."""

    network: Network
    region: Region
    frame_shape: tuple[int, ...]
    side: int
    features: dict[str, NDArray]

    def prompt(self, points: ArrayLike, kinds: Sequence[int]) -> list[Mask]:
        """One mask for a plain prompt, and then three readings of an ambiguous one."""
        shares = (np.reshape(points, (-1, 2)) - self.region[:2]) / self.region[2:]
        inputs = {"points": (shares * self.side - 0.5).astype(np.float32), "kinds": np.array(kinds)}
        return _masks(self.network.run(self.side, "prompt", **self.features, **inputs))

    def track(self, **past: NDArray) -> Mask | None:
        """None if the object is out of sight."""
        *masks, presence = self.network.run(self.side, "track", **self.features, **past)
        return max(_masks(masks), key=lambda each: each.quality) if presence > 0 else None

    def remember(self, mask: NDArray) -> NDArray:
        """What `track` needs of this frame. The mask runs from 0 to 1, at any size."""
        resized = cv2.resize(mask.astype(np.float32), (self.side, self.side))
        coarse = self.features["coarse"]
        return self.network.run(self.side, "remember", coarse=coarse, mask=resized)[0]

    def outline(self, mask: Mask, within: Region | None = None) -> Outline | None:
        size = np.minimum(self.region[2:], LARGE)
        inside = cv2.resize(mask.logits, (int(size[0]), int(size[1]))) > 0
        if within:
            for axis, length in enumerate(size):
                places = (np.arange(length) + 0.5) * self.region[2 + axis] / length
                places += self.region[axis] - within[axis]
                inside &= np.expand_dims((places > 0) & (places < within[2 + axis]), axis)
        return Outline.of_mask(inside, self.region, self.frame_shape)

    def touched_sides(self, outline: Outline) -> NDArray[np.bool_]:
        inner, outer = corners_of([outline.box, self.region])
        return np.abs(inner - outer) <= _AT_THE_RIM * max(self.region[2:])

    def cuts(self, outline: Outline) -> bool:
        """Whether the object may go on in a part of the frame that the window leaves out."""
        is_inside = corners_of(self.region)[0] != (0, 0, self.frame_shape[1], self.frame_shape[0])
        return bool((self.touched_sides(outline) & is_inside).any())


def _masks(outputs: list[NDArray]) -> list[Mask]:
    return [Mask(*each) for each in zip(*outputs, strict=True)]


@cache
def _session(side: int, name: str, threads: int) -> Any:
    graph = cached_file(_key(side, name), ".onnx") or _export(side, [name])[name]
    return open_session(graph, threads, arena=False)


def _export(side: int, names: Sequence[str]) -> dict[str, bytes]:
    from cl_learner.segmentation.export import export_graphs

    graphs = export_graphs(side, names)
    for name, graph in graphs.items():
        keep_in_cache(_key(side, name), ".onnx", graph)
    return graphs


def _key(side: int, name: str) -> str:
    return f"segmenter{_EXPORT_REVISION}-{PINS[SEGMENTER].sha256[:8]}-{side}-{name}"
