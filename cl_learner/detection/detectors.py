"""Keeps a detector for each class, fitted to that class's pictures and to nothing else.

Most corrections are of boxes that were proposed well enough, and only named wrongly. So a class's
extra pictures count only if the detector of its main ones misses them, and seldom cost a fit.
"""

import hashlib
import json
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cl_learner.detection.cells import CellEncoder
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
from cl_learner.vision.boxes import overlap

PREFIX = "detector-"
DRAFT_SCENES = 6

_METHOD = 4
"""Raise this when cells or detectors change, so that stored detectors are fitted anew."""
_MOST_PICTURES, _MOST_EXTRAS = 24, 8
_PROPOSED_SCORE, _PROPOSED_OVERLAP = 0.25, 0.5

_Fit = Generator[None, None, Detector]


@dataclass(frozen=True)
class Pictures:
    """Those of one class, by name."""

    main: Sequence[str]
    extra: Sequence[str] = ()
    """Corrections, and takes of a single box."""
    tracked: Sequence[str] = ()
    """Extra ones that the robot kept by itself."""

    @property
    def all(self) -> list[str]:
        return [*self.main, *self.extra, *self.tracked]


class Detectors:
    """A class whose pictures have changed keeps its last detector until it has a new one."""

    def __init__(self, settings: Settings, memory: Memory, outlines: KeptOutlines) -> None:
        self._outlines = outlines
        self._settings = settings
        self._memory = memory
        self.encoder = CellEncoder(settings)
        self.search = Search(self.encoder, {}, settings.find_size)
        """Replaced whenever a detector is."""
        self._pictures: Mapping[str, Pictures] = {}
        self._used: dict[str, Pictures] = {}
        """Without the extra ones that are not known to be missed."""
        self.records: dict[str, str] = {}
        """By class, the id of the record that its present pictures give."""
        self._finals: dict[str, Detector] = {}
        self._paused: dict[str, _Fit] = {}

    def follow(self, pictures: Mapping[str, Pictures]) -> list[str]:
        """Take each class's pictures. Return the records to keep."""
        self._pictures, store = pictures, self._memory.store
        # By record, so that a renamed class keeps its draft.
        in_use = {self.records[label]: each for label, each in self.search.detectors.items()}
        self._used = {label: self._in_use(each) for label, each in pictures.items()}
        self.records = {label: self._record_id(each) for label, each in self._used.items()}
        wanted = {*self.records.values(), *map(self._main_id, pictures.values())}
        self._finals = {name: self._finals[name] for name in self._finals.keys() & wanted}
        self._paused = {name: self._paused[name] for name in self._paused.keys() & wanted}
        for name in (wanted - self._finals.keys()) & store.ids("learner"):
            body = store["learner", name]
            with suppress(DamagedError), reporting_damage(name):
                self._finals[name] = Detector.from_record(unpack(body, name))
        self._use({label: in_use[name] for label, name in self.records.items() if name in in_use})
        return [*wanted, *(name for e in pictures.values() for name in self._checks(e).values())]

    def unchecked(self, label: str) -> list[str]:
        """The extra pictures that the detector of the main ones has yet to be tried on."""
        stored = self._memory.store.ids("learner")
        return [name for name, e in self._checks(self._pictures[label]).items() if e not in stored]

    def check(self, label: str, give_way: Callable[[], object]) -> None:
        """Call `follow` after it."""
        pictures, size = self._pictures[label], self._settings.find_size
        search = Search(self.encoder, {label: self._finals[self._main_id(pictures)]}, size)
        for name in self.unchecked(label):
            source = source_of(self._memory.album.picture(name))
            boxes = (each.box for each in search.propose(source.image, _PROPOSED_SCORE))
            is_missed = all(overlap(box, source.box) < _PROPOSED_OVERLAP for box in boxes)
            self._memory.store.put("learner", self._checks(pictures)[name], bytes([is_missed]))
            if give_way():
                break

    def can_check(self, label: str) -> bool:
        return self._main_id(self._pictures[label]) in self._finals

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
        pictures, varied = self._used[label], self._outlines.most_varied
        if not (kept := varied(pictures.main, most_pictures)):
            raise ValueError("no object stands out in their middle. Teach it with a tap or a box")
        if extra := varied(pictures.extra, _MOST_EXTRAS):
            # They are here because they were missed, so they fill at least a fifth of the scenes.
            kept += extra * (len(kept) // (4 * len(extra)) + 1)
        yield
        if tracked := varied(pictures.tracked, _MOST_EXTRAS):
            # Together they fill at most half of the scenes. A lone one fills an eighth: it may
            # have been missed because its box took in a hand, but with less it is not learned.
            taught = min(2 * _MOST_EXTRAS - len(tracked), 7 * len(tracked))
            kept = kept * math.ceil(taught / len(kept)) + tracked
        sources = [source_of(picture, self._settings.find_size, kept) for picture in kept]
        detector = yield from fitting(self.encoder, sources, scenes)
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
            self.search = Search(self.encoder, detectors, self._settings.find_size)

    def _checks(self, pictures: Pictures) -> dict[str, str]:
        """By extra picture, the id of the record that says whether it is missed."""
        extras = [*pictures.extra, *pictures.tracked]
        main = extras and self._main_id(pictures)
        return {name: f"{main}-{name}" for name in extras}

    def _in_use(self, pictures: Pictures) -> Pictures:
        store, checks = self._memory.store, self._checks(pictures)
        stored = store.ids("learner")
        missed = {n for n, e in checks.items() if e in stored and any(store["learner", e])}
        extra, tracked = (sorted(missed & set(e)) for e in (pictures.extra, pictures.tracked))
        return Pictures(pictures.main, extra, tracked)

    def _main_id(self, pictures: Pictures) -> str:
        return self._record_id(Pictures(pictures.main))

    def _record_id(self, pictures: Pictures) -> str:
        made_of = [_METHOD, self._settings.find_size, self._settings.find_scenes]
        text = json.dumps([made_of, sorted(pictures.main), *pictures.extra, *pictures.tracked])
        return PREFIX + hashlib.sha256(text.encode()).hexdigest()[:32]


def _finished(fit: _Fit, give_way: Callable[[], object]) -> Detector | None:
    try:
        while not give_way():
            next(fit)
    except StopIteration as end:
        return end.value
    return None
