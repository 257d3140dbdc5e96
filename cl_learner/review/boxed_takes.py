"""With find, takes are judged by what is in their boxes.

A take that came without a box has the features of whole frames, which say more about the room
than about the object. Its kept pictures know where the object was.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cl_learner.memory.lessons import by_take
from cl_learner.memory.memory import Addition, Changes, Memory
from cl_learner.memory.store import Store
from cl_learner.review.left_out import evenly_spaced
from cl_learner.strategies.additive.analytic import Analytic
from cl_learner.strategies.base import Strategy

_PICTURES_A_TAKE = 8


class BoxedTakes:
    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self._rows: dict[str, NDArray] = {}
        """By the picture's name, so that each is encoded once."""

    def as_strategy(self) -> Strategy:
        """A model of its own, with one lesson for each take that has pictures."""
        real, additions = self._strategy, []
        rows: dict[str, NDArray] = {}
        for lessons in by_take(real.memory.lessons.values()):
            names = real.memory.album.names_of(each.id for each in lessons)
            if names := evenly_spaced(names, _PICTURES_A_TAKE):
                rows |= (own := self._rows_of(names))
                features = np.array(list(own.values()), "<f2").tobytes()
                additions.append(
                    Addition(replace(lessons[0], frames=len(own), form="rows"), features)
                )
        self._rows, memory = rows, Memory(Store())
        memory.apply(Changes(additions))
        return Analytic(real.settings.changed({"altered_views": 0}), real.encoder, memory)

    def _rows_of(self, names: list[str]) -> dict[str, NDArray]:
        album, encoder = self._strategy.memory.album, self._strategy.encoder
        new = [name for name in names if name not in self._rows]
        encoded = encoder.encode([album.picture(name).sample() for name in new])
        self._rows.update(zip(new, encoded, strict=True))
        return {name: self._rows[name] for name in names}
