"""What altering a picture did to its features: a row for each altered view.

They belong to the picture's lesson. Where the picture is held they only save time; a lesson that
was merged without its pictures has nothing else to show for them.
"""

import re
from collections.abc import Callable, Mapping

import numpy as np

from cl_learner.memory.ids import LessonId
from cl_learner.memory.lessons import feature_rows
from cl_learner.memory.pictures import Picture
from cl_learner.memory.store import RECORD_OVERHEAD, Store

Views = Mapping[str, bytes]
"""Of one lesson, by each picture's digest."""
MakeViews = Callable[[Picture], bytes]

_KIND, _PREFIX = "learner", "views-"
_MOST_ROWS = 64
_MOST_RECORDS = 64
"""Of one lesson, which has no more samples than that."""


class ViewRecords:
    def __init__(self, store: Store) -> None:
        self.digests: dict[LessonId, set[str]] = {}
        self.snapshot_bytes = 0
        self._store = store
        for name in store.ids(_KIND):
            if name.startswith(_PREFIX):
                lesson, _, digest = name.removeprefix(_PREFIX).partition("/")
                self._list(LessonId.parse(lesson), digest)

    def size_of(self, lesson: LessonId, digest: str) -> int:
        """0 if there is no such record."""
        return self._store.size_of(_KIND, _name(lesson, digest))

    def get(self, lesson: LessonId, digest: str) -> bytes:
        return self._store[_KIND, _name(lesson, digest)]

    def of(self, lesson: LessonId) -> dict[str, bytes]:
        return {digest: self.get(lesson, digest) for digest in sorted(self.digests.get(lesson, ()))}

    def put(self, lesson: LessonId, digest: str, body: bytes) -> None:
        self.delete(lesson, digest)
        self._store.put(_KIND, _name(lesson, digest), body)
        self._list(lesson, digest)

    def delete(self, lesson: LessonId, digest: str) -> None:
        if digest in (digests := self.digests.get(lesson, set())):
            self.snapshot_bytes -= self.size_of(lesson, digest) + RECORD_OVERHEAD
            self._store.delete(_KIND, _name(lesson, digest))
            digests.remove(digest)
            if not digests:
                del self.digests[lesson]

    def erase(self, lesson: LessonId) -> None:
        for digest in list(self.digests.get(lesson, ())):
            self.delete(lesson, digest)

    def _list(self, lesson: LessonId, digest: str) -> None:
        self.digests.setdefault(lesson, set()).add(digest)
        self.snapshot_bytes += self.size_of(lesson, digest) + RECORD_OVERHEAD


def checked_views(shared: Mapping[str, np.ndarray], width: int) -> Views:
    """From a peer. Raises ValueError for what no robot can have made."""
    views = {digest: array.tobytes() for digest, array in shared.items()}
    if len(views) > _MOST_RECORDS:
        raise ValueError(f"a lesson has altered views of {len(views)} pictures")
    for digest, body in views.items():
        if not re.fullmatch("[0-9a-f]{8}", digest) or len(feature_rows(body, width)) > _MOST_ROWS:
            raise ValueError(f"the altered views {digest!r:.80} are malformed")
    return views


def _name(lesson: LessonId, digest: str) -> str:
    return f"{_PREFIX}{lesson}/{digest}"
