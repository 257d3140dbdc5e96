"""CWR with two-level replay (Graffieti, Borghi and Maltoni, RA-L 2022)."""

from collections import Counter

import torch
from torch import Tensor

from cl_learner.strategies.base import State
from cl_learner.strategies.gradient.base import Exemplar, move_count
from cl_learner.strategies.gradient.replay import Replay


def consolidate(consolidated: Tensor, trained: Tensor, past: Tensor, current: Tensor) -> Tensor:
    """The head rule. Each argument has one row for each class of the experience."""
    ratio = (past / current).sqrt().unsqueeze(1)
    return (ratio * consolidated + trained - trained.mean()) / (ratio + 1)


class Cwr(Replay):
    """Between experiences the model's head holds the consolidated weights."""

    def _start(self) -> None:
        super()._start()
        self.past: Counter[str] = Counter()

    def _train(self, mini_batches: list[list[Exemplar]]) -> None:
        # An exemplar counts once, however many passes it takes part in.
        distinct = {id(exemplar): exemplar for batch in mini_batches for exemplar in batch}
        current = Counter(exemplar.label for exemplar in distinct.values())
        rows = self.model.rows(list(current))
        head = self.model.head.data
        consolidated = head.clone()

        head.zero_()
        head[rows] = consolidated[rows]
        super()._train(mini_batches)

        counts = [(self.past[label], count) for label, count in current.items()]
        past, present = torch.tensor(counts, dtype=head.dtype, device=head.device).T
        consolidated[rows] = consolidate(consolidated[rows], head[rows], past, present)
        head.copy_(consolidated)

        self.past.update(current)
        if limit := self.settings.past_limit:
            self.past = Counter({label: min(count, limit) for label, count in self.past.items()})

    def _relabel(self, old: str, new: str | None) -> None:
        super()._relabel(old, new)
        move_count(self.past, old, new)

    def _memory_state(self) -> State:
        return {**super()._memory_state(), "past": dict(self.past)}

    def _restore_memory(self, state: State) -> None:
        super()._restore_memory(state)
        self.past = Counter(state["past"])
