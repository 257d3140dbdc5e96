"""Keeps a detector for each class, fitted to that class's pictures and to nothing else."""

import hashlib
import json
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress

from cl_learner.detection.detector import Detector
from cl_learner.detection.fitting import fitting
from cl_learner.detection.scenes import source_of
from cl_learner.detection.search import Search
from cl_learner.errors import DamagedError
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.container import pack, unpack
from cl_learner.memory.memory import Memory
from cl_learner.segmentation.kept import KeptOutlines
from cl_learner.settings import Settings
from cl_learner.vision.engines import open_engine

PREFIX = "detector-"
DRAFT_SCENES = 6

_METHOD = 4
"""Raise this when cells or detectors change, so that stored detectors are fitted anew."""
_MOST_PICTURES = 24

_Fit = Generator[None, None, Detector]


class Detectors:
    """A class whose pictures have changed keeps its last detector until it has a new one."""

    def __init__(self, settings: Settings, memory: Memory, outlines: KeptOutlines) -> None:
        self._outlines = outlines
        self._settings = settings
        self._memory = memory
        self._engine = open_engine(settings, settings, "cells")
        self.search = Search(self._engine, {}, settings.find_size)
        """Replaced whenever a detector is."""
        self._pictures: Mapping[str, list[str]] = {}
        self.records: dict[str, str] = {}
        """By class, the id of the record that its present pictures give."""
        self._finals: dict[str, Detector] = {}
        self._paused: dict[str, _Fit] = {}

    def follow(self, pictures: Mapping[str, list[str]]) -> None:
        """Take each class's pictures, by name."""
        self._pictures, store = pictures, self._memory.store
        # By record, so that a renamed class keeps its draft.
        in_use = {self.records[label]: each for label, each in self.search.detectors.items()}
        self.records = {label: self._record_id(names) for label, names in pictures.items()}
        wanted = set(self.records.values())
        self._finals = {name: self._finals[name] for name in self._finals.keys() & wanted}
        self._paused = {name: self._paused[name] for name in self._paused.keys() & wanted}
        for name in (wanted - self._finals.keys()) & store.ids("learner"):
            body = store["learner", name]
            with suppress(DamagedError), reporting_damage(name):
                self._finals[name] = Detector.from_record(unpack(body, name))
        self._use({label: in_use[name] for label, name in self.records.items() if name in in_use})

    def is_final(self, label: str) -> bool:
        return self.records[label] in self._finals

    def fit_draft(self, label: str) -> None:
        """It takes about a second, serves until the final one, and is not stored."""
        if draft := _finished(self._fit(label, DRAFT_SCENES, DRAFT_SCENES), lambda: False):
            self._use({label: draft})

    def fit_final(self, label: str, give_way: Callable[[], object]) -> None:
        """It takes a few seconds. Once `give_way` is true it pauses, until the next call."""
        name, scenes = self.records[label], self._settings.find_scenes
        fit = self._paused.pop(name, None) or self._fit(label, _MOST_PICTURES, scenes)
        if detector := _finished(fit, give_way):
            self._memory.store.put("learner", name, pack(detector.record()))
            self._finals[name] = detector
            self._use({})
        else:
            # Only one, as it holds the features of all its scenes.
            self._paused = {name: fit}

    def _fit(self, label: str, most_pictures: int, scenes: int) -> _Fit:
        if not (kept := self._outlines.most_varied(self._pictures[label], most_pictures)):
            raise ValueError("no object stands out in their middle. Teach it with a tap or a box")
        sources = [source_of(picture, self._settings.find_size, kept) for picture in kept]
        detector = yield from fitting(self._engine, sources, scenes)
        # From its record, so that a restart finds exactly the same.
        return Detector.from_record(detector.record())

    def _use(self, drafts: dict[str, Detector]) -> None:
        earlier = {**self.search.detectors, **drafts}
        detectors = {
            label: detector
            for label, name in sorted(self.records.items())
            if (detector := self._finals.get(name) or earlier.get(label))
        }
        if detectors != self.search.detectors:
            self.search = Search(self._engine, detectors, self._settings.find_size)

    def _record_id(self, picture_names: list[str]) -> str:
        made_of = [_METHOD, self._settings.find_size, self._settings.find_scenes]
        text = json.dumps([made_of, sorted(picture_names)])
        return PREFIX + hashlib.sha256(text.encode()).hexdigest()[:32]


def _finished(fit: _Fit, give_way: Callable[[], object]) -> Detector | None:
    try:
        while not give_way():
            next(fit)
    except StopIteration as end:
        return end.value
    return None
