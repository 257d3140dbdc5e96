"""The examples that proposed boxes are named by: taught boxes, views of them, and negatives."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from cl_learner.blas_threads import one_blas_thread
from cl_learner.detection.detectors import Pictures
from cl_learner.detection.scenes import clutter, source_of
from cl_learner.detection.search import Search
from cl_learner.detections import is_background
from cl_learner.errors import DamagedError
from cl_learner.finding.finder import encode_boxes
from cl_learner.inputs import Box, Image, Region, crop
from cl_learner.memory.checks import reporting_damage
from cl_learner.memory.container import pack, unpack
from cl_learner.memory.ids import LessonId
from cl_learner.memory.lessons import Lesson, by_take, feature_rows, oldest_first
from cl_learner.memory.memory import Memory
from cl_learner.memory.pictures import most_varied
from cl_learner.memory.selection import Selection
from cl_learner.memory.tracked import is_tracked
from cl_learner.segmentation.kept import KeptOutlines
from cl_learner.strategies.boxes import Boxes, KernelClassifier, Negatives
from cl_learner.vision.augmentation import box_views
from cl_learner.vision.boxes import corners_of, shares_inside
from cl_learner.vision.encoders import COLOURS, Encoder, Samples
from cl_learner.vision.products import Products
from cl_learner.vision.sample_photos import sample_photos
from cl_learner.weights import cached_file, keep_in_cache, short_digest

PREFIX = "examples-"
USUAL_ROWS = 80
"""Of one class."""

_METHOD = 3
"""Raise this when the views or the negatives change, so that stored examples are made anew."""
_CLASS_VIEWS, _LEAST_VIEWS, _MOST_VIEWS = 48, 2, 24
"""A class's pictures share the first number of views, within the other two for each."""
_EXTRA_VIEWS, _TRACKED_VIEWS = 6, 2
"""The first is for a correction, a single box, or the background."""
_CONTRADICTED = 0.3
"""From this output for another name, a view that the robot kept by itself has no say."""
_SAME_THING = 0.8
"""The cosine above which two boxes show one thing. Few look-alikes come so near."""
_SEARCHED_PICTURES, _LOOKALIKES_A_PICTURE = 6, 4
_WEAK_SCORE = 0.01
_TWIN_SCORE, _TWIN_OUTPUT = 0.65, 0.62
"""A box that the detector or the kernel rates so highly is taken for another of the same kind."""
_EMPTY_SCENES = 24
_MERGED_NEGATIVES = 256
_NEGATIVE_SCENES, _NEGATIVES_A_SCENE = 40, 12
_SAME_CROP = 0.7
"""The cosine above which a lesson's sample is its picture's box, and not the whole frame."""
_LESSONS_COMPARED = 9


class Examples:
    """Each picture has a record of features: its box, and then the views of that."""

    def __init__(
        self, memory: Memory, encoder: Encoder, outlines: KeptOutlines, products: Products
    ) -> None:
        self._products = products
        self._memory = memory
        self._outlines = outlines
        self._encoder = encoder
        self._pictures: Mapping[str, Pictures] = {}
        self._unoutlined: Container[str] = ()
        self._rows: dict[str, Samples] = {}
        """By record."""
        self._lookalike_ids: dict[str, str] = {}
        """By class, the record of what its detector wrongly proposes in its own pictures."""
        self._scenes: dict[Selection, list[str]] = {}
        """The background's pictures that were taught whole."""
        self._false_boxes: dict[str, tuple[Search, Samples]] = {}
        """By such a picture: the last search of it, and the features of all that it proposed."""
        self._as_boxes: dict[Selection, bool] = {}
        self._built: tuple[KernelClassifier, KernelClassifier] | None = None

    def follow(
        self,
        pictures: Mapping[str, Pictures],
        unoutlined: Container[str],
        detectors: Mapping[str, str],
    ) -> list[str]:
        """Take each class's pictures and its detector's record. Return the records to keep."""
        self._pictures, self._built, store = pictures, None, self._memory.store
        self._unoutlined = unoutlined
        wanted = {self._id(label, name) for label, each in pictures.items() for name in each.all}
        self._lookalike_ids = {e: f"{PREFIX}{_METHOD}-{name}" for e, name in detectors.items()}
        wanted.update(self._lookalike_ids.values())
        self._rows = {name: self._rows[name] for name in self._rows.keys() & wanted}
        for name in (wanted - self._rows.keys()) & store.ids("learner"):
            body = store["learner", name]
            with suppress(DamagedError), reporting_damage(name):
                rows = unpack(body, name)["rows"].reshape(-1, self._encoder.shape[0] + COLOURS)
                if np.isfinite(rows).all():
                    self._rows[name] = rows
        current = set(map(self._memory.selection, pictures))
        self._scenes = {each: self._scenes[each] for each in self._scenes.keys() & current}
        self._as_boxes = {each: self._as_boxes[each] for each in self._as_boxes.keys() & current}
        empty = {name for label in filter(is_background, pictures) for name in pictures[label].main}
        self._false_boxes = {n: self._false_boxes[n] for n in self._false_boxes.keys() & empty}
        return list(wanted)

    def lacking(self, label: str) -> list[str]:
        """The class's pictures that have too few views."""
        views = self._views(label)
        held = {name: self._rows.get(self._id(label, name)) for name in views}
        # A picture that shows no object has a record with no rows.
        return [n for n, rows in held.items() if rows is None or 0 < len(rows) <= views[n]]

    def needs_outline(self, picture_name: str) -> bool:
        return picture_name not in self._unoutlined

    def make(self, label: str) -> None:
        size, is_object = self._encoder.recipe.image_size, not is_background(label)
        self._as_boxes.pop(self._memory.selection(label), None)
        counts = self._views(label)
        for name in self.lacking(label):
            kept = self._memory.album.picture(name)
            outlined = is_object and self.needs_outline(name)
            if not (picture := self._outlines.picture(name) if outlined else kept):
                self._store(self._id(label, name), self._encoder.encode_with_colours([]))
                continue
            source, seed = source_of(picture), int(kept.digest, 16)
            views = box_views(source.cutout, size, counts[name], seed, anywhere=is_object)
            rows = self._encoder.encode_with_colours([crop(source.image, source.box), *views])
            self._store(self._id(label, name), rows)

    def lacks_lookalikes(self, label: str) -> bool:
        return self._lookalike_ids[label] not in self._rows

    def find_lookalikes(self, label: str, search: Search) -> None:
        """What a class's detector proposes in its own pictures, beside the object, is not it."""
        names, search = self._pictures[label].main, search.only(label)
        pictures = self._outlines.most_varied(names, _SEARCHED_PICTURES)
        others = self._outlines.most_varied(names, len(names))
        parts = [self._encoder.encode_with_colours([])]
        for picture in (each for each in pictures if not each.cropped):
            source = source_of(picture, others=others)
            beside = [
                each
                for each in search.propose(source.image, _WEAK_SCORE)
                if each.scores[label] < _TWIN_SCORE
                and _is_clear_of(each.box, [source.box, *source.twins])
            ]
            parts.append(encode_boxes(self._encoder, source.image, beside[:_LOOKALIKES_A_PICTURE]))
        rows = np.concatenate(parts)
        # A second one of the object may have stood in view, unlabelled.
        extras = set(self._pictures[label].all).difference(names)
        outputs = self._kernel(self._taught([label], extras)).outputs(rows)[:, 0]
        self._store(self._lookalike_ids[label], rows[outputs < _TWIN_OUTPUT])

    def last_searches(self, label: str) -> list[Search | None]:
        """Of each of a background class's empty scenes."""
        searched = self._false_boxes
        return [searched[n][0] if n in searched else None for n in self._empty_scenes(label)]

    def search_scenes(self, label: str, search: Search) -> None:
        """Whatever the detectors propose in an empty scene is an example of the background."""
        self._built = None
        for name, last in zip(self._empty_scenes(label), self.last_searches(label), strict=True):
            if last is not search:
                image = self._memory.album.picture(name).pixels()
                rows = encode_boxes(self._encoder, image, search.propose(image))
                self._false_boxes[name] = search, rows

    def classifier(self) -> KernelClassifier:
        """The same object until an example changes."""
        return self._classifiers()[1]

    def taught_classifier(self) -> KernelClassifier:
        """Of what people taught, without the views that the robot kept by itself."""
        return self._classifiers()[0]

    def classifier_without(self, lessons: list[Lesson]) -> KernelClassifier | None:
        """Built anew: a wrongly named take spoils the whitening too."""
        names = self._memory.album.names_of(lesson.id for lesson in lessons)
        return self.classifier_without_pictures(set(names))

    def classifier_without_pictures(self, left_out: Container[str]) -> KernelClassifier | None:
        rest = self._kernel(self._taught(self._memory.counts, left_out))
        return rest if rest.labels else None

    def taught_boxes(self, lessons: list[Lesson]) -> list[NDArray]:
        """The features of the boxes in the lessons' pictures."""
        names = self._memory.album.names
        records = (self._id(each.label, n) for each in lessons for n in names.get(each.id, ()))
        return [self._rows[name][0] for name in records if len(self._rows.get(name, ()))]

    def nearest_take(self, label: str, sample: NDArray) -> LessonId:
        """The first lesson of the class's take that has the box most like it."""
        whitened = self.negatives.whitened

        def likeness(take: list[Lesson]) -> float:
            boxes = np.reshape(self.taught_boxes(take), (-1, len(sample)))
            return (whitened(boxes) @ whitened(sample[None]).T).max(initial=-1)

        return max(by_take(self._memory.by_class[label].values()), key=likeness)[0].id

    def was_taught_as_boxes(self, label: str) -> bool:
        """Or else its lessons hold the features of whole frames, and only its pictures a box."""
        if (selection := self._memory.selection(label)) not in self._as_boxes:
            pictured = (e for e in selection.used.values() if e.id in self._memory.album.names)
            whitened = self.negatives.whitened
            cosines = [
                (whitened(rows) @ whitened(np.array(boxes)[:, :-COLOURS]).T).max()
                for lesson in oldest_first(pictured)[-_LESSONS_COMPARED:]
                if len(rows := self._samples(lesson)) and (boxes := self.taught_boxes([lesson]))
            ]
            self._as_boxes[selection] = bool(cosines and np.median(cosines) > _SAME_CROP)
        return self._as_boxes[selection]

    def _store(self, name: str, rows: Samples) -> None:
        self._rows[name], self._built = rows, None
        self._memory.store.put("learner", name, pack({"rows": rows}))

    def _id(self, label: str, picture_name: str) -> str:
        kind = "object" if self.needs_outline(picture_name) else "box"
        return f"{PREFIX}{_METHOD}-{'background' if is_background(label) else kind}-{picture_name}"

    def _views(self, label: str) -> dict[str, int]:
        """How many each of the class's pictures gets."""
        if not (pictures := self._pictures.get(label)):
            return {}
        share = min(max(math.ceil(_CLASS_VIEWS / len(pictures.main)), _LEAST_VIEWS), _MOST_VIEWS)
        return {
            **dict.fromkeys(pictures.main, _EXTRA_VIEWS if is_background(label) else share),
            **dict.fromkeys(pictures.extra, _EXTRA_VIEWS),
            **dict.fromkeys(pictures.tracked, _TRACKED_VIEWS),
        }

    def _empty_scenes(self, label: str) -> list[str]:
        if (selection := self._memory.selection(label)) not in self._scenes:
            kept = {name: self._memory.album.picture(name) for name in self._pictures[label].main}
            names = sorted(filter(lambda n: kept[n].is_whole, kept), key=lambda n: kept[n].digest)
            chosen = most_varied([kept[name] for name in names], _EMPTY_SCENES)
            self._scenes[selection] = [names[index] for index in chosen]
        return self._scenes[selection]

    def _classifiers(self) -> tuple[KernelClassifier, KernelClassifier]:
        if not self._built:
            kernel = self._kernel(taught := self._taught(self._memory.counts, self._overruled()))
            tracked = [e for label in kernel.labels for e in self._tracked(label, kernel, taught)]
            self._built = kernel, self._kernel(taught + tracked) if tracked else kernel
        return self._built

    def _overruled(self) -> set[str]:
        """The pictures that show, under the wrong name, what was corrected after them."""
        memory, whitened, overruled = self._memory, self.negatives.whitened, set[str]()
        corrections = defaultdict(list)
        for label, take in memory.corrected_boxes():
            if boxes := self.taught_boxes(take):
                corrections[label].append((take[0].order, whitened(np.array(boxes))))
        for label, later in corrections.items():
            lessons = memory.by_class.get(label, {}).values()
            orders = {n: each.order for each in lessons for n in memory.album.names_of([each.id])}
            boxes_of = {n: rows[0] for n, rows in self._parts(label) if len(rows) and n in orders}
            if not boxes_of:
                continue
            points = whitened(np.array([*boxes_of.values()]))
            for order, corrected in later:
                same = compress(boxes_of, (points @ corrected.T).max(1) > _SAME_THING)
                overruled.update(name for name in same if orders[name] < order)
        return overruled

    def _kernel(self, examples: list[Boxes]) -> KernelClassifier:
        return KernelClassifier.of(examples, self.negatives, self._products)

    def _taught(self, labels: Iterable[str], left_out: Container[str] = ()) -> list[Boxes]:
        """`left_out` names pictures."""
        examples = []
        for label in sorted(labels):
            parts = (
                rows
                for name, rows in self._parts(label)
                if len(rows) and name not in left_out and not is_tracked(name)
            )
            # By content, so that the order of teaching and merging does not matter.
            examples += [Boxes(label, e) for e in sorted(parts, key=lambda e: e[0].tobytes())]
        for label in dict.fromkeys(each.label for each in examples):
            if (rows := self._rows.get(self._lookalike_ids.get(label, ""))) is not None:
                examples.append(Boxes(label, rows, shown=False))
        return examples

    def _tracked(self, label: str, kernel: KernelClassifier, taught: list[Boxes]) -> list[Boxes]:
        """No more rows than a person gave the class, and none that a person contradicts."""
        if label not in self._pictures or not self._pictures[label].tracked:
            return []
        if not (parts := [rows for name, rows in self._parts(label) if is_tracked(name)]):
            return []
        outputs = kernel.outputs(np.array([rows[0] for rows in parts]))
        own = outputs[:, kernel.labels.index(label)]
        room = sum(len(each.rows) for each in taught if each.label == label and each.shown)
        agreeing = compress(parts, outputs.max(1) <= np.maximum(own, _CONTRADICTED))
        return [Boxes(label, rows[: max(room // len(parts), 1)], tracked=True) for rows in agreeing]

    def _parts(self, label: str) -> Iterator[tuple[str, Samples]]:
        for name, views in self._views(label).items():
            if (rows := self._rows.get(self._id(label, name))) is not None:
                yield name, rows[: 1 + views]
        if not is_background(label):
            return
        scenes = self._empty_scenes(label) if label in self._pictures else []
        yield from ((n, self._false_boxes[n][1]) for n in scenes if n in self._false_boxes)
        # A peer gives no picture of the background, but its lessons hold the boxes' features.
        used, pictured = self._memory.selection(label).used.values(), self._memory.album.names
        merged = oldest_first(each for each in used if not each.own and each.id not in pictured)
        for lesson in merged[-_MERGED_NEGATIVES:]:
            yield "", self._samples(lesson)[: _MERGED_NEGATIVES // len(merged) + 1]

    def _samples(self, lesson: Lesson) -> Samples:
        if lesson.form != "rows":
            return np.empty((0, *self._encoder.shape), np.float16)
        with reporting_damage("the memory"):
            return feature_rows(self._memory.features(lesson), self._encoder.shape[0])

    @cached_property
    def negatives(self) -> Negatives:
        """They take seconds to encode, so they are cached. Any one crop tells engines apart."""
        encode = self._encoder.encode_with_colours
        key = f"negatives{_METHOD}-{short_digest(encode(sample_photos()[:1]).tobytes())}"
        with one_blas_thread():
            if path := cached_file(key, ".float16"):
                rows = np.fromfile(path, np.float16).reshape(-1, self._encoder.shape[0] + COLOURS)
            else:
                keep_in_cache(key, ".float16", (rows := encode(_negative_crops())).tobytes())
            return Negatives(rows)


def _is_clear_of(box: Box, others: list[Region]) -> bool:
    return bool((shares_inside(corners_of(box), corners_of(others)) < 0.3).all())


def _negative_crops() -> list[Image]:
    """Random boxes in clutter and in the sample photos, which stand for rooms in general."""
    random, photos, crops = np.random.default_rng(0), sample_photos(), []
    for number in range(_NEGATIVE_SCENES):
        colours = random.uniform(0, 255, (50, 3))
        scene = clutter(random, colours) if number % 4 else photos[number // 4 % len(photos)]
        for _ in range(_NEGATIVES_A_SCENE):
            width, height = np.exp(random.uniform(3.2, 5.3) + random.normal(0, 0.3, 2)).astype(int)
            x, y = (random.uniform(0.1, 0.9, 2) * scene.shape[1::-1]).astype(int)
            crops.append(crop(scene, (x - width // 2, y - height // 2, width, height)))
    return crops
