"""Keeps a detector for each class in step with the memory.

A detector depends on its own class's pictures and on those of the background, and on nothing
else. So teaching one class cannot harm another, and an undo gives back the very same detector.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import cv2

from cl_learner.blas_threads import one_blas_thread
from cl_learner.detection.calibration import calibrated
from cl_learner.detection.cells import search_scale
from cl_learner.detection.detector import Detector
from cl_learner.detection.fitting import fit
from cl_learner.detection.scenes import Collage, Cutout, View, collages, colours_of
from cl_learner.detection.search import Finder
from cl_learner.detections import is_background
from cl_learner.errors import DamagedError, TrainingError, Warn
from cl_learner.inputs import Image, Region, clip
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.container import pack, unpack
from cl_learner.memory.memory import Memory
from cl_learner.memory.pictures import Picture, most_varied
from cl_learner.memory.store import Store
from cl_learner.settings import Settings
from cl_learner.spatial.middle import box_near_middle
from cl_learner.vision.engines import open_engine

_METHOD = 1
"""Raise this when cells or detectors change, so that stored detectors are fitted anew."""
_KIND, _PREFIX = "learner", "detector-"
_MOST_VIEWS = 24
_SCENES_PER_SPARE_ONE = 5
"""For so many practice scenes there is one more of the background, and one to calibrate on."""
_ROUGH_SCENES = 6


class Detectors:
    """They are stored only to save time: one that is missing is fitted again."""

    def __init__(self, settings: Settings, memory: Memory) -> None:
        self._settings = settings
        self._memory = memory
        self._engine = open_engine(settings, settings, "cells")
        self._wanted: dict[str, str] = {}
        """By class, the id of the record that its present pictures give."""
        self._background = ""
        self._fitted: dict[str, tuple[Detector, str]] = {}
        """By record: the detector, and the digest of the background that it has seen."""
        self._rough: dict[str, Detector] = {}
        self._failed: set[str] = set()
        self._in_use: dict[str, Detector] = {}
        self._finder: Finder | None = None
        for name in _stored(memory.store):
            body = memory.store[_KIND, name]
            with suppress(DamagedError), reporting_damage(name):
                record = unpack(body, name)
                self._fitted[name] = Detector.from_record(record), record["background"]
        self.note_changes()

    def note_changes(self) -> None:
        """Call this after every change to the memory."""
        used = {label: self._memory.selection(label).used_pictures for label in self._memory.counts}
        pictures = {label: names for label, names in used.items() if names}
        empty_scenes = [pictures.pop(label) for label in list(pictures) if is_background(label)]
        self._background = self._digest(name for names in empty_scenes for name in names)
        self._wanted = {label: _PREFIX + self._digest(names) for label, names in pictures.items()}
        wanted = set(self._wanted.values())
        self._rough = {name: each for name, each in self._rough.items() if name in wanted}
        for name in set(_stored(self._memory.store)) - wanted:
            self._memory.store.delete(_KIND, name)
            self._fitted.pop(name, None)
        self._use_newest()

    def outdated(self) -> list[str]:
        """First the classes whose own pictures have changed, then those behind on background."""
        changed = [label for label, name in self._wanted.items() if name not in self._fitted]
        behind = [
            label
            for label, name in self._wanted.items()
            if name in self._fitted and self._fitted[name][1] != self._background
        ]
        return changed + behind

    def without_pictures(self) -> list[str]:
        """These classes can be named, but not found."""
        labels = self._memory.counts
        return [label for label in labels if label not in self._wanted and not is_background(label)]

    def lacking(self) -> list[str]:
        """The classes that have no detector of their present pictures, not even a rough one."""
        ready = self._fitted.keys() | self._rough.keys()
        return [label for label, name in self._wanted.items() if name not in ready]

    def sketch(self, label: str) -> None:
        """Fit a rough detector in about a second. It serves until `update`, and is not stored."""
        if self._settings.find_scenes <= _ROUGH_SCENES:
            self.update(label)
        else:
            rough = self._fit(label, _ROUGH_SCENES, _ROUGH_SCENES, give_way=lambda: False)
            self._rough[self._wanted[label]] = rough
            self._use_newest()

    def update(self, label: str, give_way: Callable[[], object] = lambda: False) -> None:
        """Fit one class's detector, which takes a few seconds.

        It raises InterruptedError, and has changed nothing, as soon as `give_way` is true.
        """
        fitted = self._fit(label, _MOST_VIEWS, self._settings.find_scenes, give_way)
        record = {**fitted.record(), "background": self._background}
        self._memory.store.put(_KIND, self._wanted[label], pack(record))
        self._fitted[self._wanted[label]] = fitted, self._background
        self._rough.pop(self._wanted[label], None)
        self._use_newest()

    def update_all(self, warn: Warn) -> None:
        """A class that cannot be fitted is named once, and holds up no other."""
        for label in self.outdated():
            if self._wanted[label] not in self._failed:
                try:
                    self.update(label)
                except TrainingError as error:
                    self._failed.add(self._wanted[label])
                    warn(str(error))

    def finder(self) -> Finder:
        """It never changes, so any thread may use it. An outdated class has its last detector."""
        self._finder = self._finder or Finder(self._engine, self._in_use, self._settings.find_size)
        return self._finder

    def _fit(
        self, label: str, most_views: int, scenes: int, give_way: Callable[[], object]
    ) -> Detector:
        try:
            # From its record, so that a restart finds exactly the same.
            return Detector.from_record(
                self._fitted_on(label, most_views, scenes, give_way).record()
            )
        except (ArithmeticError, DamagedError, ValueError, cv2.error) as error:
            raise TrainingError(
                f"{label} cannot be found, as no detector can be fitted to its pictures: {error}"
            ) from error

    def _fitted_on(
        self, label: str, most_views: int, scenes: int, give_way: Callable[[], object]
    ) -> Detector:
        pictures = self._pictures([label], most_views)
        cutouts = [self._cutout(picture, pictures) for picture in pictures]
        backgrounds = filter(is_background, self._memory.counts)
        spare = max(2, scenes // _SCENES_PER_SPARE_ONE)
        empty_scenes = list(map(self._view, self._pictures(backgrounds, spare)))

        def practice() -> Iterator[Collage]:
            for collage in collages(cutouts, empty_scenes, scenes):
                if give_way():
                    raise InterruptedError
                yield collage

        with one_blas_thread():
            detector = fit(self._engine, practice(), empty_scenes)
            return calibrated(self._engine, detector, colours_of(cutouts), spare)

    def _use_newest(self) -> None:
        ready = self._rough | {name: detector for name, (detector, _) in self._fitted.items()}
        in_use = {
            label: detector
            for label, name in sorted(self._wanted.items())
            if (detector := ready.get(name) or self._in_use.get(label))
        }
        if in_use != self._in_use:
            self._in_use, self._finder = in_use, None

    def _digest(self, picture_names: Iterable[str]) -> str:
        made_of = [_METHOD, self._settings.find_size, self._settings.find_scenes]
        text = json.dumps([made_of, sorted(picture_names)])
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def _pictures(self, labels: Iterable[str], most: int) -> list[Picture]:
        memory = self._memory
        names = [name for label in labels for name in memory.selection(label).used_pictures]
        # Sorted by content, so that the order of teaching and merging does not matter.
        kept = sorted(map(memory.album.picture, names), key=Picture.record)
        return [kept[index] for index in most_varied(kept, most)]

    def _view(self, picture: Picture) -> View:
        image = picture.pixels()
        shrunk = image.shape[1] / max(picture.window[2], 1)
        scale = search_scale(*picture.frame_size, self._settings.find_size) / shrunk
        return View(image, picture.box, scale, cropped=picture.cropped)

    def _cutout(self, picture: Picture, others: list[Picture]) -> Cutout:
        view = self._view(picture)
        box = view.box if picture.cropped else _box_in(view.image, view.box)
        twins = [p.box for p in others if p.jpeg == picture.jpeg and p.box != picture.box]
        return Cutout(replace(view, box=box, twins=tuple(twins)))


def object_box(label: str, picture: Picture) -> Region | None:
    """The part of a picture that a detector takes for the object. The background has none."""
    return None if is_background(label) else _box_in(picture.pixels(), picture.box)


def _box_in(image: Image, taught: Region) -> Region:
    return box_near_middle(image) if taught == clip(image, None) else taught


def erase_detectors(store: Store) -> None:
    """With find off nothing keeps them in step, and they would outlive what was forgotten."""
    for name in _stored(store):
        store.delete(_KIND, name)


def _stored(store: Store) -> list[str]:
    return [name for name in store.ids(_KIND) if name.startswith(_PREFIX)]
