"""What every data set becomes: sessions to learn in order, and a fixed test set."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby

from cl_learner.errors import StreamError
from cl_learner.inputs import Image

_FAULTS_LISTED = 10
_Place = tuple[int, int]
"""A session, and a position in it."""


@dataclass(frozen=True, slots=True)
class Sample:
    label: str
    """Empty for an object that is never taught."""
    load: Callable[[], Image]
    """Reads the picture on demand, or raises StreamError that names `source`."""
    source: str
    """Where a user would look for it, such as a list and line."""
    video: str = ""
    """The file of which it is a frame, if it is one."""


@dataclass(frozen=True)
class Stream:
    name: str
    sessions: Sequence[Sequence[Sample]]
    test: Sequence[Sample] = ()
    unknown: Sequence[Sample] = ()
    notes: Sequence[str] = ()
    """What a reader of the score must know, such as that a bag was cut short."""
    layout: str = ""
    """How `open_stream` read it."""


class Scenario(str, Enum):
    """CORe50's protocols, and CIFAR's."""

    NI = "ni"
    NI_CATEGORIES = "ni-categories"
    UB = "ub"
    STRONG_DRIFT = "strong-drift"


class TopFolders(str, Enum):
    CLASSES = "classes"
    SESSIONS = "sessions"


class BoxesOn(str, Enum):
    """The pixels that boxes were drawn on, for a photo with an EXIF orientation."""

    UPRIGHT = "upright"
    STORED = "stored"


@dataclass(frozen=True)
class StreamOptions:
    scenario: str | None = None
    """CORe50's protocol. By default `ub` where its lists are present, else `ni`.

    For CIFAR, `strong-drift` is the drift of the BOCL authors' code.
    """
    run: int = 0
    """CORe50's run, and the seed of whatever else a layout draws at random."""
    sessions: int | None = None
    """How many sessions to cut from a folder of classes, or to generate."""
    image_topic: str | None = None
    label_topic: str | None = None
    top_folders: str | None = None
    """Whether a folder's subfolders are `classes` or `sessions`. By default their names decide."""
    boxes_on: str | None = None
    """Whether a turned photo's boxes are on its `upright` or its `stored` pixels."""

    def __post_init__(self) -> None:
        if self.scenario not in (None, *Scenario):
            known = ", ".join(scenario.value for scenario in Scenario)
            raise StreamError(f"unknown scenario {self.scenario!r}; choose from {known}")
        if self.top_folders not in (None, *TopFolders):
            raise StreamError(f"top folders are classes or sessions, not {self.top_folders!r}")
        if self.boxes_on not in (None, *BoxesOn):
            raise StreamError(f"boxes are on upright or stored pixels, not {self.boxes_on!r}")
        if self.run < 0:
            raise StreamError(f"the run must be 0 or more, not {self.run}")
        if self.sessions is not None and self.sessions < 1:
            raise StreamError(f"a stream needs at least 1 session, not {self.sessions}")


def check_stream(stream: Stream, on_progress: Callable[[int, int], None] | None = None) -> str:
    """Read every picture once, and raise one StreamError that lists the first faults.

    Return a digest of the labels, pixels and their order, which identifies the stream.
    `on_progress` takes the number of pictures read and their total.
    """
    if not any(stream.sessions):
        raise StreamError(f"{stream.name} has no labelled pictures to learn")
    parts = [*stream.sessions, stream.test, stream.unknown]
    digest = hashlib.sha256(repr([len(part) for part in parts]).encode())
    samples = [sample for part in parts for sample in part]
    faults: list[str] = []
    for done, sample in enumerate(samples, start=1):
        try:
            image = sample.load()
            digest.update(repr((sample.label, image.shape)).encode() + image.tobytes())
        except StreamError as error:
            faults.append(str(error))
        if len(faults) == _FAULTS_LISTED:
            faults.append("The check stopped here; there may be more.")
            break
        if on_progress:
            on_progress(done, len(samples))
    if faults:
        raise StreamError("\n".join(faults))
    return digest.hexdigest()


def hold_out(stream: Stream) -> Stream:
    """Return the stream with a fifth of each class's training takes as its only test set.

    A take is a run of one label within a session. Its frames resemble each other, so it is held
    out whole, unless it is the class's only take: that one gives its last quarter.
    """
    held = {place for takes in _takes_by_class(stream).values() for place in _choose(takes)}
    if not held:
        raise StreamError(f"{stream.name}: nothing can be held out, as no class has two pictures")
    sessions = [
        [sample for position, sample in enumerate(session) if (index, position) not in held]
        for index, session in enumerate(stream.sessions)
    ]
    test = [stream.sessions[index][position] for index, position in sorted(held)]
    note = f"Scored on {len(test)} pictures held out of training, not on a test set."
    return Stream(
        f"{stream.name} (held out)",
        [session for session in sessions if session],
        test,
        notes=(*stream.notes, note),
    )


def _takes_by_class(stream: Stream) -> dict[str, list[list[_Place]]]:
    takes = defaultdict(list)
    for index, session in enumerate(stream.sessions):
        for label, run in groupby(enumerate(session), key=lambda item: item[1].label):
            takes[label].append([(index, position) for position, _ in run])
    return takes


def _choose(takes: list[list[_Place]]) -> list[_Place]:
    if len(takes) == 1:
        (take,) = takes
        return take[-max(len(take) // 4, 1) :] if len(take) > 1 else []
    count = max(round(len(takes) / 5), 1)
    # Evenly spaced, and never the first, so that each class still arrives when it did.
    chosen = (takes[(2 * step + 1) * len(takes) // (2 * count)] for step in range(count))
    return [place for take in chosen for place in take]
