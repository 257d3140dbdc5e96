"""Works out one class's detector from its pictures: least squares, and no gradient steps."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.special import expit

from cl_learner.detection.cells import APPEARANCE, EDGE_STRIPS, CellEncoder, Cells
from cl_learner.detection.detector import MOST_EDGE_MOVE, PROTOTYPES, Detector, voted_boxes
from cl_learner.detection.scenes import Source, practice_scenes
from cl_learner.vision.boxes import Corners, around, centres, overlaps, sizes
from cl_learner.vision.cell_layout import FEATURES, OWN, STRIDE
from cl_learner.vision.products import Products

_BANDS = 4
"""A Gram matrix is summed in so many, which leaves out most of its lower triangle."""


class Sums:
    """Weighted sums over rows, of which a least-squares fit needs nothing else."""

    def __init__(self, features: int, targets: int, products: Products) -> None:
        self._products = products
        self.weight = 0.0
        self.rows = np.zeros(features)
        self.targets = np.zeros(targets)
        self.gram = np.zeros((features, features), np.float32)
        """Only its upper triangle is whole."""
        self.cross = np.zeros((features, targets))

    def add(self, rows: NDArray[np.float32], targets: NDArray, weights: NDArray) -> None:
        weights = weights.astype(np.float32)
        scaled = cv2.transpose(rows * np.sqrt(weights)[:, None])
        for start in range(0, len(scaled), height := len(scaled) // _BANDS):
            band = slice(start, start + height)
            self.gram[band, start:] += self._products(scaled[band], scaled[start:])
        self.weight += float(weights.sum())
        self.rows += weights @ rows
        self.targets += weights @ targets
        self.cross += rows.T @ (weights[:, None] * targets).astype(np.float32)

    def solve(self, penalty: float) -> NDArray[np.float32]:
        """The result's last row is the bias."""
        mean, target_mean = self.rows / self.weight, self.targets / self.weight
        covariance = (self.gram / self.weight - np.outer(mean, mean)).astype(np.float32)
        cross = self.cross / self.weight - np.outer(mean, target_mean)
        return _with_bias(_solved(covariance, cross, penalty), mean, target_mean)


def ridge(rows: NDArray, targets: NDArray, penalty: float) -> NDArray:
    """For rows that are all at hand. The result's last row is the bias."""
    shares = np.full(len(rows), 1 / len(rows), np.float32)
    mean, target_mean, root = shares @ rows, shares @ targets, np.sqrt(shares)[:, None]
    rows, targets = (rows - mean) * root, ((targets - target_mean) * root).astype(np.float32)
    # Of the two equivalent systems, solve the smaller.
    if len(rows) < rows.shape[1]:
        solution = rows.T @ _solved(rows @ rows.T, targets, penalty)
    else:
        solution = _solved(rows.T @ rows, rows.T @ targets, penalty)
    return _with_bias(solution, mean, target_mean)


def _solved(gram: NDArray, right: NDArray, penalty: float) -> NDArray:
    gram[np.diag_indices_from(gram)] += penalty
    factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, right.astype(np.float32), check_finite=False)


def _with_bias(solution: NDArray, mean: NDArray, target_mean: NDArray) -> NDArray[np.float32]:
    return np.vstack([solution, target_mean - mean @ solution]).astype(np.float32)


_PEAK_WIDTH = 0.17
"""The standard deviation of the heat on an object, as a share of its box's side."""
_LEAST_VOTING_HEAT = 0.1
_UNPASTED_WEIGHT = 4
"""The object as it really stood counts for more than a pasted copy."""
_HEAT_RIDGE = 1e-3
_VOTE_RIDGE = 3e-3
_EDGE_RIDGE = 3e-3
_QUALITY_RIDGE = 1e-3
_MISPLACED_BOXES = 6
_MISPLACEMENT = 0.14
_QUALITY_SPREADS = np.array([0.02, 0.1, 0.2, 0.35])
_RANDOM_BOXES = 8
_FALSE_BOXES = 16


@dataclass(frozen=True)
class _Scene:
    cells: Cells
    corners: Corners
    unpasted: int
    heat: NDArray
    """This and the rest are for each cell: the right answers, and how much it counts."""
    cover: NDArray
    votes: NDArray
    weights: NDArray


def fitting(
    encoder: CellEncoder, sources: Sequence[Source], count: int
) -> Generator[None, None, Detector]:
    """On `count` practice scenes. It yields after each short step, so that it can be paused."""
    heats, votings = (Sums(FEATURES, targets, encoder.products) for targets in (2, 4))
    scenes, misplaced, appearances, random = [], [], [], np.random.default_rng(0)
    for each in practice_scenes(sources, count):
        cells = encoder.encode(each.image)
        # A copy, as ONNX Runtime never gives back what its outputs have once taken.
        cells.features = cells.features.copy()
        scene = _scene(cells, each.corners, each.unpasted)
        heats.add(cells.features, np.column_stack([scene.heat, scene.cover]), scene.weights)
        voting = scene.heat >= min(_LEAST_VOTING_HEAT, scene.heat.max())
        weights = scene.heat * scene.weights
        votings.add(cells.features[voting], scene.votes[voting], weights[voting])
        misplaced.append(_misplaced_boxes(scene, random))
        appearances.append(cells.appearances(scene.corners))
        cells.release()
        scenes.append(scene)
        yield
    heat, cover = heats.solve(_HEAT_RIDGE)[:-1].T
    votes = votings.solve(_VOTE_RIDGE)
    yield
    edges = np.stack([_fit_edge(misplaced, edge) for edge in range(4)])
    del misplaced
    yield
    return Detector(
        heat=heat,
        cover=cover,
        votes=votes,
        edges=edges[:, :-1].reshape(len(EDGE_STRIPS), OWN),
        edge_biases=edges[:, -1],
        quality=_fit_quality(scenes, heat, votes, random),
        prototypes=_typical(np.vstack(appearances)),
        elongation=np.median([[each.cutout.elongation] for each in sources], 0),
    )


def _scene(cells: Cells, corners: Corners, unpasted: int) -> _Scene:
    extents, offsets = sizes(corners), centres(corners) - cells.centres[:, None]
    heat = np.exp(-np.square(offsets / np.maximum(_PEAK_WIDTH * extents, STRIDE / 2)).sum(2) / 2)
    reach = np.linalg.norm(2 * offsets / extents, 3, axis=2).min(1)
    nearest, every = heat.argmax(1), np.arange(len(heat))
    extent = extents[nearest]
    return _Scene(
        cells=cells,
        corners=corners,
        unpasted=unpasted,
        heat=heat.max(1),
        cover=expit(6 * (0.9 - reach)),
        votes=np.hstack([offsets[every, nearest] / extent, np.log(extent / STRIDE)]),
        weights=np.where((heat[:, :unpasted] > 0.05).any(1), _UNPASTED_WEIGHT, 1.0),
    )


def _misplaced_boxes(scene: _Scene, random: np.random.Generator) -> tuple[NDArray, NDArray]:
    """The strips along their edges, and how far each edge should move."""
    weights = np.where(np.arange(len(scene.corners)) < scene.unpasted, _UNPASTED_WEIGHT, 1)
    right = np.repeat(scene.corners, weights * _MISPLACED_BOXES, 0)
    # Drawn as shares of the wrong box, so that on average no edge moves.
    move = random.normal(0, _MISPLACEMENT, right.shape).clip(-MOST_EDGE_MOVE, MOST_EDGE_MOVE)
    wrong = right - move * np.tile(sizes(right) / (1 + sizes(move)), 2)
    return scene.cells.pooled(wrong, EDGE_STRIPS).reshape(len(wrong), 4, -1), move


def _fit_edge(misplaced: Sequence[tuple[NDArray, NDArray]], edge: int) -> NDArray:
    strips, moves = (np.concatenate([each[part][:, edge] for each in misplaced]) for part in (0, 1))
    return ridge(strips, moves[:, None], _EDGE_RIDGE)[:, 0]


def _fit_quality(
    scenes: Sequence[_Scene], heat: NDArray, votes: NDArray, random: np.random.Generator
) -> NDArray:
    """From boxes that are nearly right, boxes anywhere, and those at false peaks of the heat."""
    rows, targets = [], []
    for scene in scenes:
        cells, right = scene.cells, np.repeat(scene.corners, len(_QUALITY_SPREADS), 0)
        spreads = np.tile(_QUALITY_SPREADS, len(scene.corners))[:, None]
        shifts, growths = random.normal(0, spreads, (2, len(right), 2))
        near = around(centres(right) + shifts * sizes(right), sizes(right) * np.exp(1.5 * growths))
        anywhere = around(
            *(random.choice(each, _RANDOM_BOXES) for each in (cells.centres, sizes(right)))
        )
        off = np.flatnonzero(scene.heat < 0.02)
        hot = off[np.argsort(-(cells.features @ heat)[off])[:_FALSE_BOXES]]
        false = voted_boxes(cells.features[hot] @ votes[:-1] + votes[-1], cells.centres[hot])
        boxes = np.vstack([near, anywhere, false])
        rows.append(cells.appearances(boxes))
        cells.release()
        targets.append(np.interp(overlaps(boxes, scene.corners).max(1), (0.25, 0.8), (0, 1)))
    return ridge(np.vstack(rows), np.concatenate(targets)[:, None], _QUALITY_RIDGE)[:, 0]


def _typical(appearances: NDArray) -> NDArray[np.float32]:
    """The centres of spherical k-means."""
    means = np.zeros((PROTOTYPES, APPEARANCE), np.float32)
    means[: len(appearances)] = appearances[:: max(1, len(appearances) // PROTOTYPES)][:PROTOTYPES]
    for _ in range(5):
        members = (appearances @ means.T).argmax(1) == np.arange(PROTOTYPES)[:, None]
        means = members.astype(np.float32) @ appearances
        means /= np.linalg.norm(means, axis=1, keepdims=True) + 1e-6
    return means
