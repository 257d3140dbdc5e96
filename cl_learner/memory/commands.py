"""The changes that a learner can be told to make, for the queue, the store and the recorder."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cl_learner.memory import checks
from cl_learner.memory.container import Tree
from cl_learner.memory.ids import LessonId
from cl_learner.memory.pictures import Picture


@dataclass(frozen=True, eq=False)
class Learn:
    samples: NDArray[Any]
    labels: Sequence[str]
    take: str
    recipe: str
    """The name of the recipe that encoded the samples."""
    pictures: Sequence[Picture | None] = ()
    """One for each sample, or none at all."""
    time: float = field(default_factory=time.time)
    camera: str = ""
    robot: str = ""
    corrects: str | None = None
    """If the samples are a track's: the name that the robot gave it."""


@dataclass(frozen=True, eq=False)
class KeepViews:
    """Of an object that the robot tracked, as a take of its own."""

    lesson: LessonId
    """The one that vouches for it."""
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class EndSession:
    pass


@dataclass(frozen=True)
class Undo:
    take: str
    label: str = ""
    """Only this class's part of the take. Empty means all of it."""


@dataclass(frozen=True)
class Move:
    take: str
    new: str
    label: str = ""
    """The take's present class, which must be given if it has several."""


@dataclass(frozen=True)
class Forget:
    label: str


@dataclass(frozen=True)
class Rename:
    old: str
    new: str


@dataclass(frozen=True, eq=False)
class Absorb:
    shared: Tree
    source: str
    path: str = ""
    """Where `source` is stored, if anywhere."""
    in_part: bool = False
    """Whether to take what fits, where all of it would pass a limit."""


Command = Learn | KeepViews | EndSession | Undo | Move | Forget | Rename | Absorb

Step = Learn | EndSession
"""The commands that may be stored to be carried out later. The others erase, so they never wait."""


def step_record(step: Step) -> Tree:
    if isinstance(step, EndSession):
        return {"step": "end_session"}
    pictures = [each and np.frombuffer(each.record(), np.uint8) for each in step.pictures]
    return {
        "step": "learn",
        "samples": step.samples,
        "labels": list(step.labels),
        "take": step.take,
        "recipe": step.recipe,
        "pictures": pictures,
        "time": step.time,
        "camera": step.camera,
        "robot": step.robot,
    }


def step_from_record(record: Tree) -> Step:
    if record["step"] == "end_session":
        return EndSession()
    return Learn(
        samples=record["samples"],
        labels=[checks.label(label) for label in record["labels"]],
        take=checks.text(record["take"]),
        recipe=checks.text(record["recipe"]),
        pictures=[p if p is None else Picture.from_record(p.tobytes()) for p in record["pictures"]],
        time=float(record["time"]),
        camera=checks.text(record["camera"]),
        robot=checks.text(record["robot"]),
    )
