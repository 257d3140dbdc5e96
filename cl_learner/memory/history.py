"""The takes that a memory holds, for people to review."""

from collections import defaultdict
from dataclasses import dataclass, field

from cl_learner.inputs import Image, Region
from cl_learner.memory.memory import Memory, oldest_first
from cl_learner.memory.pictures import Picture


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
    _kept: tuple[Picture, ...] = field(repr=False)

    @property
    def pictures(self) -> list[Image]:
        """A few of the samples, with their surroundings, as RGB arrays. There may be none."""
        return [picture.pixels() for picture in self._kept]

    @property
    def boxes(self) -> list[Region]:
        """Where the sample lies in each of `pictures`."""
        return [picture.box for picture in self._kept]


def history_of(memory: Memory) -> list[Take]:
    """Oldest first. A take with several labels has an entry for each."""
    groups = defaultdict(list)
    for lesson in oldest_first(memory.lessons.values()):
        groups[lesson.take, lesson.label].append(lesson)
    return [
        Take(
            take,
            label,
            sum(lesson.frames for lesson in lessons),
            lessons[0].time,
            lessons[0].camera,
            lessons[0].robot,
            tuple(picture for lesson in lessons for picture in memory.album.of(lesson.id)),
        )
        for (take, label), lessons in groups.items()
    ]
