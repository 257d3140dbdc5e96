"""What each class's detector makes of a few of its own pictures, from which its health is judged.

They are searched as soon as the detector is final, so that ranking all classes takes a moment.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cl_learner.detection.detectors import Detectors, Pictures
from cl_learner.detection.scenes import source_of
from cl_learner.errors import DamagedError
from cl_learner.finding.finder import encode_boxes
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.container import pack, unpack
from cl_learner.memory.lessons import evenly_spaced
from cl_learner.memory.store import Store
from cl_learner.segmentation.kept import KeptOutlines
from cl_learner.vision.boxes import overlap
from cl_learner.vision.encoders import COLOURS, Encoder, Samples

PREFIX = "trials-"
TRIED_PICTURES = 4
_ON_THE_OBJECT = 0.5


class Trial(NamedTuple):
    picture: str
    score: float
    """The detector's, for its best box on the object. 0 if it proposed none."""
    sample: Samples
    """Of that box."""


class Trials:
    def __init__(
        self, store: Store, encoder: Encoder, outlines: KeptOutlines, detectors: Detectors
    ) -> None:
        self._store = store
        self._encoder = encoder
        self._outlines = outlines
        self._detectors = detectors
        self._pictures: Mapping[str, Pictures] = {}
        self._of_drafts: dict[str, list[Trial]] = {}

    def follow(self, pictures: Mapping[str, Pictures]) -> list[str]:
        """Take each class's pictures, after the detectors have. Return the records to keep."""
        self._pictures, wanted = pictures, list(map(self._id, pictures))
        self._of_drafts = {name: self._of_drafts[name] for name in self._of_drafts.keys() & wanted}
        return wanted

    def are_stored(self, label: str) -> bool:
        return label in self._pictures and self._id(label) in self._store.ids("learner")

    def of(self, label: str) -> list[Trial]:
        """Those of a detector that is not final are not stored."""
        if label not in self._detectors.search.detectors:
            return []
        name = self._id(label)
        if not self._detectors.is_final(label):
            self._of_drafts[name] = self._of_drafts.get(name) or self._made(label)
            return self._of_drafts[name]
        if self.are_stored(label):
            body = self._store["learner", name]
            with suppress(DamagedError), reporting_damage(name):
                rows = unpack(body, name)["trials"]
                return [Trial(n, float(s), e.reshape(self._width)) for n, s, e in rows]
        self._store.put("learner", name, pack({"trials": (trials := self._made(label))}))
        return trials

    @property
    def _width(self) -> int:
        return self._encoder.shape[0] + COLOURS

    def _id(self, label: str) -> str:
        return PREFIX + self._detectors.records[label]

    def _made(self, label: str) -> list[Trial]:
        search, trials = self._detectors.search.only(label), []
        for name in evenly_spaced(self._pictures[label].main, TRIED_PICTURES):
            if picture := self._outlines.picture(name):
                source = source_of(picture)
                found = search.propose(source.image)
                if near := [e for e in found if overlap(e.box, source.box) > _ON_THE_OBJECT]:
                    (sample,) = encode_boxes(self._encoder, source.image, near[:1])
                    trials.append(Trial(name, near[0].scores[label], sample))
                else:
                    trials.append(Trial(name, 0.0, np.zeros(self._width, np.float16)))
        return trials
