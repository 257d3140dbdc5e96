"""Bi-objective continual learning (Tao, Hong, Chang and Gong, AAAI 2020)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cl_learner.strategies.base import State
from cl_learner.strategies.gradient import som
from cl_learner.strategies.gradient.base import Exemplar, choose, unzip
from cl_learner.strategies.gradient.finetune import SessionStrategy
from cl_learner.strategies.gradient.model import to_array
from cl_learner.strategies.gradient.som import squared_distances
from cl_learner.vision.encoders import Samples
from cl_learner.vision.network import extract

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


class Bocl(SessionStrategy):
    def _start(self) -> None:
        super()._start()
        self.pillars: list[Pillar] = []
        self.centroids: NDArray | None = None
        self.hits: NDArray = np.zeros(0, np.int64)

    def _finish_session(self) -> None:
        if self.buffer:
            self._train_on_buffer()
            self._renew_pillars()
        self._empty_buffer()

    def _loss(self, samples: Samples, labels: Sequence[str]) -> Tensor:
        settings, model = self.settings, self.model
        features = model.features(samples)
        loss = model.cross_entropy(features, labels)
        if not self.pillars:
            return loss
        if settings.cpl_weight:
            anchors = self._stack([pillar.anchor for pillar in self.pillars])
            anchor_rows = model.rows([pillar.label for pillar in self.pillars])
            contrast = cpl_loss(features, model.rows(labels), anchors, anchor_rows)
            loss = loss + settings.cpl_weight * contrast
        drawn = choose(self.pillars, settings.pillar_batch or len(self.pillars), self.rng)
        live, drift = self.consolidation(drawn)
        if settings.class_pillars:
            loss = loss + model.cross_entropy(live, [pillar.label for pillar in drawn])
        return loss + settings.plc_weight * drift

    def consolidation(self, pillars: Sequence[Pillar]) -> tuple[Tensor, Tensor]:
        """The pillars' present features, and the PLC loss."""
        _, samples, anchors, weights = zip(*pillars, strict=True)
        # Anchors are made in eval mode, so their live counterparts must be too.
        live = self.model.extractor.eval()(self._stack(samples))
        return live, plc_loss(live, self._stack(anchors), self._stack(weights))

    def _renew_pillars(self) -> None:
        """Algorithm 1."""
        samples, labels = unzip(self.buffer)
        features = to_array(extract(self.model.extractor, samples))
        centroids, hit = self._update_map(features)
        weights = node_weights(features, hit, len(centroids))
        # The weights describe a node of the map, and a pillar chosen at random has none.
        if not self.settings.variance_weights or self.settings.pillar_selection == "random":
            weights = np.ones_like(weights)

        old = self.pillars
        pool = old + [
            Pillar(label, exemplar.sample, feature.copy(), weights[node].copy())
            for label, exemplar, feature, node in zip(
                labels, self.buffer, features, hit, strict=True
            )
        ]
        if self.settings.pillar_selection == "random":
            chosen = choose(range(len(pool)), len(centroids), self.rng)
        else:
            chosen = nearest_distinct(centroids, np.stack([pillar.anchor for pillar in pool]))
            for node, index in enumerate(chosen):
                if index >= len(old):
                    pool[index] = pool[index]._replace(weights=weights[node].copy())
        self.pillars = [pool[index] for index in chosen + self._class_reserve(pool, chosen)]

    def _update_map(self, features: NDArray) -> tuple[NDArray, NDArray]:
        """Return the merged map, and the node that each feature hit."""
        if self.centroids is None:
            side = map_side(len(features), len(self.counts), self.settings.pillars)
            self.centroids, radius = som.initial_map(features, side), side / 2
            self.hits = np.zeros(side**2, np.int64)
        else:
            # Node k of both maps is averaged, so the new map must stay near the old one.
            radius = 1.0
        trained = som.train_map(features, self.centroids, radius)
        hit = som.winners(features, trained)
        hits = np.bincount(hit, minlength=len(trained))
        self.centroids = merge_maps(self.centroids, self.hits, trained, hits)
        self.hits = self.hits + hits
        return self.centroids, hit

    def _class_reserve(self, pool: list[Pillar], chosen: list[int]) -> list[int]:
        """The map ignores labels, so without these a rare class can lose every pillar."""
        if not self.settings.class_pillars:
            return []
        unchosen = sorted(set(range(len(pool))) - set(chosen))
        by_class = ([i for i in unchosen if pool[i].label == label] for label in self.counts)
        count = self.settings.class_pillars
        return [index for indices in by_class for index in choose(indices, count, self.rng)]

    def _stack(self, arrays: Sequence[NDArray]) -> Tensor:
        return torch.from_numpy(np.stack(arrays)).to(self.model.device)

    def _relabel(self, old: str, new: str | None) -> None:
        super()._relabel(old, new)
        if new is None:
            self.pillars = [p for p in self.pillars if p.label != old]
        else:
            self.pillars = [p._replace(label=new) if p.label == old else p for p in self.pillars]

    def _memory_state(self) -> State:
        own = {"pillars": list(self.pillars), "centroids": self.centroids, "hits": self.hits}
        return {**super()._memory_state(), **own}

    def _restore_memory(self, state: State) -> None:
        super()._restore_memory(state)
        self.pillars = [Pillar(*pillar) for pillar in state["pillars"]]
        self.centroids, self.hits = state["centroids"], state["hits"]

    def exemplars(self) -> list[Exemplar]:
        return super().exemplars() + [Exemplar(each.label, each.sample) for each in self.pillars]
