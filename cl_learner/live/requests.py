"""What a live learner can be asked to do, beyond the commands that any learner takes."""

from dataclasses import dataclass

from cl_learner.live.takes import LiveTake
from cl_learner.memory.commands import EndSession, Forget, Rename, Undo


@dataclass(frozen=True)
class FinishTake:
    take: LiveTake


@dataclass(frozen=True)
class Save:
    name: str


@dataclass(frozen=True)
class Load:
    name: str


@dataclass(frozen=True)
class Merge:
    name: str


@dataclass(frozen=True)
class Reset:
    pass


@dataclass(frozen=True)
class GetDigest:
    pass


@dataclass(frozen=True)
class GetInventory:
    pass


@dataclass(frozen=True)
class Share:
    inventory: bytes


@dataclass(frozen=True)
class Receive:
    """A peer's answer to `Share`. The result says whether to ask it for more."""

    answer: bytes
    source: str


Correction = Undo | Forget | Rename
SnapshotRequest = Save | Load | Merge | Reset
FleetRequest = GetDigest | GetInventory | Share | Receive
Request = EndSession | FinishTake | Correction | SnapshotRequest | FleetRequest
