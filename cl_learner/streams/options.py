"""The choices that a data set's own files leave open."""

from dataclasses import dataclass
from enum import Enum

from cl_learner.errors import StreamError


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
