"""BOCL's pillars: how they are chosen (Algorithm 1), weighted (Eq. 3) and used (Eqs. 4, 5)."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cl_learner.strategies.gradient.som import squared_distances

_PRIOR_HITS = 5
_MAX_WEIGHT = 5.0


class Pillar(NamedTuple):
    label: str
    sample: NDArray
    anchor: NDArray
    weights: NDArray


def map_side(samples: int, classes: int, pillars: int) -> int:
    """The side of the map: the paper's heuristic, unless a number of pillars is given."""
    return max(1, round((pillars or (samples * classes / 2) ** 0.5) ** 0.5))


def node_weights(features: NDArray, hit: NDArray, nodes: int) -> NDArray:
    """Inverse variances, made finite: shrunk toward the pooled variance, mean 1, clipped."""
    hits = np.bincount(hit, minlength=nodes)[:, None]
    sums, scatter = np.zeros((2, nodes, features.shape[1]))
    np.add.at(sums, hit, features)
    np.add.at(scatter, hit, (features - (sums / np.maximum(hits, 1))[hit]) ** 2)
    pooled = scatter.sum(0) / len(features)
    # The floor keeps dead units, which have no variance anywhere, from taking all the weight.
    floor = 0.1 * pooled.mean() + 1e-12
    weights = 1 / ((scatter + _PRIOR_HITS * pooled) / (hits + _PRIOR_HITS) + floor)
    weights /= weights.mean(1, keepdims=True)
    return weights.clip(max=_MAX_WEIGHT).astype(np.float32)


def merge_maps(old: NDArray, old_hits: NDArray, new: NDArray, new_hits: NDArray) -> NDArray:
    share = (new_hits / np.maximum(old_hits + new_hits, 1))[:, None]
    return ((1 - share) * old + share * new).astype(np.float32)


def nearest_distinct(centroids: NDArray, candidates: NDArray) -> list[int]:
    """For each node in turn, the nearest candidate that no earlier node took."""
    distances = squared_distances(centroids, candidates)
    chosen = []
    for row in distances[: len(candidates)]:
        chosen.append(int(row.argmin()))
        distances[:, chosen[-1]] = np.inf
    return chosen


def plc_loss(live: Tensor, anchors: Tensor, weights: Tensor) -> Tensor:
    """Eq. 4, as a mean over pillars and features."""
    return (weights * (live - anchors)).square().mean()


def cpl_loss(features: Tensor, rows: Tensor, anchors: Tensor, anchor_rows: Tensor) -> Tensor:
    """The ratio of Eq. 5 with one pillar a class, as a mean over the samples that have one."""
    classes, columns = anchor_rows.unique(return_inverse=True)
    own = rows[:, None] == classes
    usable = own.any(1)
    if len(classes) < 2 or not usable.any():
        return features.new_zeros(())
    distances = torch.cdist(features[usable], anchors).square()
    own = own[usable]
    nearest = distances.new_zeros(own.shape).scatter_reduce(
        1, columns.expand_as(distances), distances, "amin", include_self=False
    )
    return ((nearest * own).sum(1) / ((nearest * ~own).sum(1) + 1e-12)).mean()
