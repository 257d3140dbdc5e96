"""What a memory holds: its takes, for people to review, and the samples that it has seen."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from numpy.typing import NDArray

from cl_learner.inputs import Image, Region
from cl_learner.memory.lessons import Lesson, by_take
from cl_learner.memory.memory import Memory
from cl_learner.memory.pictures import Picture
from cl_learner.memory.tracked import TrackedTake


@dataclass(frozen=True)
class Take:
    """The samples of one class from one act of teaching."""

    id: str
    """What `undo` takes. Empty for lessons that the first release could no longer undo."""
    label: str
    frames: int
    time: float
    """When it began, in seconds since 1970. 0 for the first release's, which kept no time."""
    camera: str
    """The frames' `frame_id`, where a node was taught."""
    robot: str
    """That node's host and name."""
    picture_count: int
    """How many pictures are kept of it."""
    kept: tuple[Picture, ...] = field(repr=False)
    """Those pictures, still compressed."""
    outlined: tuple[Picture, ...] = field(repr=False, compare=False)
    """The same, with the outlines that were worked out for them since."""
    tracked: bool = False
    """Whether the robot made it by itself, with `learn_from_tracks`."""

    @property
    def pictures(self) -> list[Image]:
        """A few of the samples, with their surroundings, as RGB arrays. There may be none."""
        return [picture.pixels() for picture in self.kept]

    @property
    def boxes(self) -> list[Region]:
        """Where the sample lies in each of `pictures`."""
        return [picture.box for picture in self.kept]

    @property
    def masks(self) -> list[NDArray | None]:
        """With `find`: true on the object, in each of `pictures`. None where it has no outline."""
        return [each.outlined.mask if each.outline else None for each in self.outlined]


def history_of(memory: Memory, most_pictures: int | None = None) -> list[Take]:
    """Oldest first. A take with several labels has an entry for each. The robot's own come last."""
    groups = by_take(memory.lessons.values())
    taught = [take_of(memory, lessons, most_pictures) for lessons in groups]
    return taught + [tracked_take(memory, each, most_pictures) for each in memory.tracked_takes()]


def tracked_take(memory: Memory, take: TrackedTake, most_pictures: int | None) -> Take:
    count, kept = (
        len(take.pictures),
        tuple(map(memory.album.picture, take.pictures[:most_pictures])),
    )
    label = memory.lessons[take.lesson].label
    return Take(take.id, label, count, float(take.time), "", "", count, kept, kept, tracked=True)


def take_of(memory: Memory, lessons: Sequence[Lesson], most_pictures: int | None) -> Take:
    first, album = lessons[0], memory.album
    names = album.names_of(lesson.id for lesson in lessons)
    selection = memory.selection(first.label)
    names = [name for name in names if name in selection.kept_pictures]
    frames = sum(lesson.frames for lesson in lessons if lesson.id in selection.kept)
    kept, outlined = (tuple(map(e, names[:most_pictures])) for e in (album.picture, album.outlined))
    facts = first.take, first.label, frames, first.time, first.camera, first.robot
    return Take(*facts, len(names), kept, outlined)


def repeated_samples(memory: Memory, take: str) -> Counter[str]:
    """By their earlier class. Where no features are stored, only kept pictures can tell."""
    new = {
        mark for lesson in memory.by_take.get(take, {}).values() for mark in _marks(memory, lesson)
    }
    earlier = (lesson for lesson in memory.lessons.values() if lesson.take != take)
    labels = {mark: each.label for each in earlier for mark in _marks(memory, each) if mark in new}
    return Counter(labels.values())


def count_held(memory: Memory) -> Callable[[NDArray], int]:
    """A function that counts the encoded samples whose very features the memory holds."""
    lessons = (lesson for lesson in memory.lessons.values() if lesson.form == "rows")
    held = {hash(mark) for lesson in lessons for mark in _marks(memory, lesson)}
    return lambda samples: sum(hash(sample.tobytes()) in held for sample in samples)


def _marks(memory: Memory, lesson: Lesson) -> Iterator[bytes]:
    """What is the same whenever the same picture is taught."""
    if lesson.form != "rows":
        return (picture.jpeg for picture in memory.album.of(lesson.id))
    features = memory.features(lesson)
    size = len(features) // lesson.frames
    return (features[start : start + size] for start in range(0, len(features), size))
