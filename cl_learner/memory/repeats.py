"""Tells which samples the memory already held."""

from collections import Counter
from collections.abc import Callable, Iterator

from numpy.typing import NDArray

from cl_learner.memory.lessons import Lesson
from cl_learner.memory.memory import Memory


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
