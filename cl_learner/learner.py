"""The public learner: images and names in, predictions out."""

import logging
import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, compress, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cl_learner.core import Core, Outcome
from cl_learner.detections import THRESHOLD, Detection, name_or_none
from cl_learner.errors import InputError, SettingsError
from cl_learner.feedback import Watcher, Wishes
from cl_learner.feedback.questions import Question
from cl_learner.feedback.views import Correction
from cl_learner.finding.finder import Finder, with_other_names
from cl_learner.inputs import (
    Image,
    check_box,
    check_boxes,
    check_label,
    check_labels,
    check_point,
    check_take,
    checked_batches,
    class_name,
    crop,
)
from cl_learner.memory.commands import Absorb, EndSession, Forget, Learn, Move, Rename, Undo
from cl_learner.memory.container import Tree
from cl_learner.memory.exchange import pictures_to_give, pictures_to_merge
from cl_learner.memory.history import Take, history_of
from cl_learner.memory.identity import Identity
from cl_learner.memory.ids import new_id
from cl_learner.memory.pictures import Picture
from cl_learner.prediction import Prediction, predictions
from cl_learner.review.health import ClassHealth
from cl_learner.review.takes import TakeWarning
from cl_learner.segmentation.following import Following
from cl_learner.settings import (
    MemorySettings,
    Recipe,
    Settings,
    part_of,
    read_config,
    resolve,
    resolve_stored,
    unused_settings_note,
)
from cl_learner.settings.node import LiveOptions
from cl_learner.storage.folder import read_stored
from cl_learner.storage.snapshot import Snapshot
from cl_learner.strategies.base import Strategy
from cl_learner.tracking.recorded import track_frames
from cl_learner.tracking.tracker import Tracker
from cl_learner.vision.encoders import Samples
from cl_learner.vision.outline import Outline

_log = logging.getLogger("cl_learner")
_WHOLE_VIDEO = 10
"""A call of `track` with fewer frames is taken to be a piece of a longer video."""


class Learner:
    """Learns named classes from H x W x 3 uint8 RGB images. Use it from one thread at a time.

    `strategy` is the learning method, "analytic" by default. `config` is a YAML file or a preset's
    name. Any other keyword is a setting, and overrides it. Bad input raises a `LearnerError`, and
    changes nothing.

    >>> from cl_learner.streams.synthetic import pictures
    >>> learner = Learner()
    >>> take = learner.learn(pictures("red ring", 8), ["ring"] * 8)
    >>> take = learner.learn(pictures("green square", 8), ["square"] * 8)
    >>> learner.predict(pictures("red ring", 1, seed=1))[0].label
    'ring'
    >>> learner.undo(take)
    >>> learner.classes
    {'ring': 8}
    """

    _given: dict[str, Any] | None = None
    """The settings that were asked for, unless it was loaded."""
    _said_missing: Sequence[str] = ()
    _tracker: Tracker | None = None

    def __init__(
        self, strategy: str | None = None, config: str | Path | None = None, **settings: Any
    ) -> None:
        self._given = {**(read_config(config) if config else {}), **settings}
        if strategy is not None:
            self._given["strategy"] = strategy
        self._core = Core(resolve(**self._given))
        if note := unused_settings_note(self.settings):
            _log.warning(note)

    @property
    def settings(self) -> Settings:
        """Every setting in force, as attributes. They cannot be changed."""
        return self._core.settings

    @property
    def strategy(self) -> Strategy:
        """The learning method's own object, for research. Teach through the learner, not this."""
        return self._core.strategy

    @property
    def identity(self) -> Identity:
        """The strategy, the recipe and the weights: what two learners must share to merge."""
        return self._core.description.identity

    @property
    def classes(self) -> dict[str, int]:
        """The samples in use, by class name."""
        return self.strategy.classes

    @property
    def takes(self) -> list[str]:
        """The ids that `undo` accepts, oldest first, with merged ones before its own.

        Those that it made by itself, with `learn_from_tracks`, come last.
        """
        return [*self.strategy.takes, *(each.id for each in self._core.memory.tracked_takes())]

    @property
    def history(self) -> list[Take]:
        """What was taught, take by take and oldest first, with the kept pictures."""
        return history_of(self._core.memory)

    def learn(
        self,
        images: Iterable[Image],
        labels: Sequence[str],
        boxes: Sequence[Sequence[float] | None] | None = None,
        *,
        take: str = "",
        outlines: Sequence[Outline | None] | None = None,
    ) -> str:
        """Learn one label an image, and return the id that `undo` takes.

        A box is (x, y, width, height) in pixels; None means the whole image. Give the id of an
        earlier call as `take`, to undo both as one. With `find`, an image without a box shows an
        object near its middle, or an empty scene if its label is "background". Give large
        photos as a generator, and only a few are in RAM at a time.

        In place of boxes, give what `segment` returned as `outlines`. An image whose object was
        out of sight is then left out.
        """
        labels, encoder = check_labels(labels, self._core.memory.counts), self._core.encoder
        if outlines is not None:
            if boxes is not None:
                raise InputError("give boxes or outlines, not both")
            return self._learn_outlined(images, labels, outlines, take)
        regions = iter(check_boxes(boxes, len(labels)))
        parts, pictures = [encoder.encode([])], []
        for batch in checked_batches(images):
            shown = [(image, next(regions, None)) for image in batch]
            parts.append(encoder.encode([crop(*each) for each in shown], "learn"))
            if self.settings.keep_pictures:
                pictures += [Picture.of(*each, whole=self.settings.find) for each in shown]
        return self._learn(np.concatenate(parts), labels, take, pictures)

    def end_session(self) -> None:
        """Mark the end of a stretch under the same conditions: the papers' macro-experience."""
        self._core.apply(EndSession())

    def predict(self, images: Iterable[Image]) -> list[Prediction]:
        """Name each image as a whole. Act on a prediction only if its `known` is true."""
        return self.predict_encoded(self.encode(images, "predict"))

    def find(
        self, images: Iterable[Image], min_score: float | None = None
    ) -> list[list[Detection]]:
        """The taught objects in each image, the best first. It needs `find=True`.

        `min_score` runs from 0 to 1, and is 0.5 by default. Below that, an object may be listed
        again under a less likely name. The first call after teaching an object takes a few seconds.
        """
        least = THRESHOLD if min_score is None else min_score
        if not isinstance(least, numbers.Real) or not 0 <= least <= 1:
            raise InputError(f"min_score must be from 0 to 1, or None, not {min_score!r:.80}")
        finder = self._finder()
        each = (image for batch in checked_batches(images) for image in batch)
        return [with_other_names(finder.search(image, least), least) for image in each]

    def track(
        self,
        frames: Iterable[Image],
        times: Iterable[float],
        depths: Iterable[NDArray | None] | None = None,
        camera_matrix: ArrayLike | None = None,
    ) -> list[list[Detection]]:
        """The taught objects in each frame of a video, with lasting ids, as the node sees them.

        `times` are in seconds. `depths` are aligned to the frames, in uint16 millimetres or float
        metres; with the 3 x 3 `camera_matrix` they give each object a `position`. A call that
        begins later than the last one ended goes on with its tracks, and any other starts afresh.
        With `learn_from_tracks`, it learns the views that it missed before it returns.
        """
        options, learns = LiveOptions(), self.settings.learn_from_tracks
        wishes = Wishes(True, learns, options.find_threshold, options.ask_below_score)
        see = partial(self._watcher.see, wishes=wishes)
        finder, segmenter = self._finder(), self._core.segmenter
        tracked, self._tracker = track_frames(
            self._tracker, finder, frames, times, depths, camera_matrix, segmenter, see
        )
        if len(tracked) >= _WHOLE_VIDEO:
            self._watcher.end_episodes()
        while self._watcher.episodes.are_waiting:
            if views := self._watcher.episodes.work(self._core, give_way=lambda: False):
                _say(self._core.apply(views))
                self._finish_finding()
        return tracked

    def correct(self, object_id: int, label: str | None = None) -> str:
        """Give an object of `track` its right name, or none if it is no taught object.

        It learns from that track's recent views, and returns the id that `undo` takes.
        """
        if not isinstance(object_id, numbers.Integral):
            raise InputError(f"an object's id is a whole number, not {object_id!r:.80}")
        return self._teach(
            self._watcher.correction(int(object_id), name_or_none(label, self.classes))
        )

    def ask(self) -> Question | None:
        """What it would most like to know about the boxes that `track` has seen, if anything."""
        return self._watcher.question(self._core)

    def answer(self, question: Question, label: str | None) -> str:
        """Teach a question's box under that name, or as no taught object. Return the take's id."""
        if not isinstance(question, Question):
            raise InputError(f"expected what `ask` gives, not {type(question).__name__}")
        return self._teach(question.answered(name_or_none(label, self.classes)))

    def segment(
        self,
        frames: Iterable[Image],
        box: Sequence[float] | None = None,
        point: Sequence[float] | None = None,
    ) -> list[Outline | None]:
        """One object through all frames: its `box` and `mask`, or None while it is out of sight.

        It is the object in the first frame's `box`, or at its `point` (x, y), or else in its
        middle. If none can be told there, `NoObjectError` says so. It needs `find=True`.
        """
        if not (segmenter := self._core.segmenter):
            raise SettingsError("this learner does not outline objects: that takes find=True")
        if box is not None and point is not None:
            raise InputError("give a box or a point, not both")
        mark = check_box(box) if point is None else check_point(point)
        images = (image for batch in checked_batches(frames) for image in batch)
        if (first := next(images, None)) is None:
            return []
        outline = segmenter.outline(first, mark)
        if (second := next(images, None)) is None:
            return [outline]
        following = Following(segmenter.network, first, outline)
        return [outline, *map(following.follow, chain([second], images))]

    def encode(self, images: Iterable[Image], purpose: str = "") -> Samples:
        """The work that `predict_encoded` and `learn_encoded` share; thread-safe by default."""
        encode = self._core.encoder.encode
        parts = (encode(batch, purpose) for batch in checked_batches(images))
        return np.concatenate([encode([]), *parts])

    def predict_encoded(self, samples: Samples) -> list[Prediction]:
        """Like `predict`, for what `encode` gave."""
        return predictions(self.strategy.classifier(), samples, self.settings)

    def learn_encoded(self, samples: Samples, labels: Sequence[str], take: str = "") -> str:
        """Like `learn`, but with no images at hand it keeps no pictures, and alters none."""
        return self._learn(samples, check_labels(labels, self._core.memory.counts), take, [])

    def warnings(self, take: str) -> list[TakeWarning]:
        """The reasons to doubt a take, if any, each with what would help.

        It may look like another class, disagree with its class's other takes, or show one view.
        """
        return self._core.reviewer.warnings(check_take(take))

    def health(self) -> list[ClassHealth]:
        """For each class, how it does on pictures that are left out, and its recent mistakes."""
        self._finish_finding()
        return self._core.reviewer.health(self.classes, self._watcher.doubts())

    def undo(self, take: str, label: str = "") -> None:
        """Take back what one call of `learn` taught, and erase its pictures.

        With a `label`, the take's other classes stay. "tracked" means all takes that it made by
        itself.
        """
        self._core.apply(Undo(take, label and class_name(label, self.classes)))

    def move(self, take: str, new: str, label: str = "") -> None:
        """Give one take to the class `new`, as if it had been taught under that name.

        `label` is its present class, and is needed only if the take taught several. A gradient
        strategy can move only its last take, and only on a frozen backbone. If the take has taught
        `new` too, what is moved becomes the take `ID~moved1`, so that it can be moved back.
        """
        label = label and class_name(label, self.classes)
        take = take if take in self.takes else check_take(take)
        self._core.apply(Move(take, class_name(new, self.classes), label))

    def forget(self, name: str) -> None:
        """Remove a class, and erase its pictures."""
        self._core.apply(Forget(class_name(name, self.classes)))

    def rename(self, old: str, new: str) -> None:
        """Give a class another name. If the class `new` exists, the two are joined."""
        self._core.apply(Rename(class_name(old, self.classes), check_label(new)))

    def merge(self, other: "Learner", pictures: bool | None = None) -> None:
        """Add what the other learner knows. Nothing that both hold counts twice.

        A new learner takes the other's recipe and novelty rule, unless they were chosen for it.
        The other's kept pictures come too if `pictures` is true or, by default, if this learner
        needs them to find objects.
        """
        if not isinstance(other, Learner):
            raise InputError(f"can merge only a Learner, not {type(other).__name__}")
        core = self._core_for_merging(other)
        given = pictures_to_merge(pictures, core.settings, other.settings)
        shared, path = other._core.share(self.inventory(), given), other._core.path
        _say(core.apply(Absorb(shared, path or "the other learner", path)))
        self._core = core

    def digest(self) -> str:
        """Equal for two learners that have nothing to give each other."""
        return self._core.exchange.digest()

    def inventory(self) -> Tree:
        """What this learner holds, so that another's `share` can leave it out."""
        return self._core.exchange.inventory()

    def share(self, inventory: Tree, pictures: bool | None = None) -> Tree:
        """What the owner of that `inventory` lacks, for its `absorb`.

        By default a learner that finds gives the objects in its pictures, without the room around
        them, and any learner passes those on. `pictures` gives whole pictures, or none.
        """
        return self._core.share(inventory, pictures_to_give(pictures, self.settings.find))

    def absorb(self, shared: Tree, source: str) -> None:
        """Merge the result of another learner's `share`."""
        _say(self._core.apply(Absorb(shared, source)))

    def snapshot(self) -> Snapshot:
        """A copy of the whole state, in RAM, for `restore`."""
        return replace(self._core.snapshot(), state=self._core.store.copy())

    def save(self, path: str | Path) -> None:
        """Write a snapshot file for `load`. A crash leaves the old file or the new one, whole."""
        self._finish_finding()
        self._core.snapshot().write(Path(path).expanduser())

    @classmethod
    def load(cls, path: str | Path, **settings: Any) -> "Learner":
        """Open a snapshot, or a stopped node's folder, under its own recipe and settings.

        Keywords override those, such as `device` or `weights`.
        """
        snapshot = read_stored(Path(path).expanduser(), settings, _log.warning)
        return cls.restore(snapshot, resolve_stored(snapshot.settings, settings))

    @classmethod
    def restore(cls, snapshot: Snapshot, settings: Settings) -> "Learner":
        """A new learner from what `snapshot` gave. It runs under `settings`."""
        learner = cls.__new__(cls)
        learner._core = Core(settings, snapshot.state.copy(), snapshot.path)
        learner._core.catch_up(snapshot.waiting, _log.warning)
        return learner

    def _learn_outlined(
        self, images: Iterable[Image], labels: list[str], outlines: Any, take: str
    ) -> str:
        listed = isinstance(outlines, Sequence) and len(outlines) == len(labels)
        if not listed or not all(isinstance(each, Outline | None) for each in outlines):
            raise InputError(f"expected what `segment` gives, for each of the {len(labels)} labels")
        encoder, settings = self._core.encoder, self.settings
        parts, pictures = [encoder.encode([])], []
        for image, outline in _in_sight(images, outlines):
            parts.append(encoder.encode([crop(image, outline.box)], "learn"))
            if settings.keep_pictures:
                pictures.append(Picture.of_outline(image, outline, settings.find))
        return self._learn(np.concatenate(parts), list(compress(labels, outlines)), take, pictures)

    def _learn(
        self, samples: Samples, labels: list[str], take: str, pictures: list[Picture]
    ) -> str:
        if len(samples) != len(labels) or not labels:
            raise InputError(f"got {len(samples)} images and {len(labels)} labels to learn")
        encoder, take = self._core.encoder, check_take(take or new_id())
        samples = encoder.checked(samples)
        _say(self._core.apply(Learn(samples, labels, take, encoder.recipe_name, pictures)))
        return take

    def _teach(self, correction: Correction) -> str:
        _say(self._core.apply(correction.command(self._core, take := new_id())))
        self.end_session()
        self._watcher.note_taught(correction, take)
        return take

    @cached_property
    def _watcher(self) -> Watcher:
        return Watcher()

    def _finder(self) -> Finder:
        if not self._core.finding:
            raise SettingsError("this learner does not find objects: that takes find=True")
        self._finish_finding()
        return self._core.finding.finder()

    def _finish_finding(self) -> None:
        if finding := self._core.finding:
            finding.finish(_log.warning)
            if (missing := finding.without_pictures()) not in ([], self._said_missing):
                _log.warning(f"These have no pictures, so cannot be found: {', '.join(missing)}")
            self._said_missing = missing

    def _core_for_merging(self, other: "Learner") -> Core:
        ours, theirs = self.settings, other.settings
        if self._given is None or self._core.memory.known or not other.classes:
            return self._core
        if ours.recipe_name == theirs.recipe_name:
            follows = ours.novelty_rule != theirs.novelty_rule
        else:
            follows = not part_of(self._given, Recipe)
        if follows and ours.strategy == theirs.strategy:
            memory = part_of(ours.model_dump(), MemorySettings)
            return Core(resolve_stored(theirs, {**memory, **self._given}))
        return self._core


def _in_sight(
    images: Iterable[Image], outlines: Sequence[Outline | None]
) -> Iterator[tuple[Image, Outline]]:
    each = (image for batch in checked_batches(images) for image in batch)
    for image, outline in zip_longest(each, outlines, fillvalue=False):
        if image is False or outline is False:
            raise InputError("expected one image for each outline")
        if isinstance(image, np.ndarray) and isinstance(outline, Outline):
            if outline.shape != image.shape[:2]:
                raise InputError("an outline is from a frame of another size than its image")
            yield image, outline


def _say(outcome: Outcome) -> None:
    for loss in outcome.losses:
        _log.warning(loss)
