"""What a live learner can be asked to do, beyond the commands that any learner takes."""

from dataclasses import dataclass

from cl_learner.live.takes import LiveTake
from cl_learner.memory.commands import EndSession, Forget, Move, Rename, Undo
from cl_learner.review import LeftOutTake
from cl_learner.storage.transfers import Piece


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
class ListSnapshots:
    pass


@dataclass(frozen=True)
class Download:
    name: str
    offset: int


@dataclass(frozen=True)
class Upload:
    piece: Piece


@dataclass(frozen=True)
class ListTakes:
    label: str = ""
    take: str = ""
    newest: int = 0
    pictures: int = 0


@dataclass(frozen=True)
class CheckTake:
    take: str


@dataclass(frozen=True)
class GetTakesToTry:
    """Checking health is cut into short requests, so that learning goes on between them."""

    label: str


@dataclass(frozen=True)
class TryTake:
    take: str
    label: str


@dataclass(frozen=True)
class SumUpHealth:
    trials: dict[str, list[LeftOutTake]]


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


Correction = Undo | Move | Forget | Rename
SnapshotRequest = Save | Load | Merge | Reset
FleetRequest = GetDigest | GetInventory | Share | Receive
TransferRequest = ListSnapshots | Download | Upload
ReviewRequest = ListTakes | CheckTake | GetTakesToTry | TryTake | SumUpHealth
Unconfirmed = FleetRequest | TransferRequest | ReviewRequest
"""Their answers do not promise that the learner is safe on disk, so a full disk spares them."""
Request = EndSession | FinishTake | Correction | SnapshotRequest | Unconfirmed
