"""Tells the cameras on one topic apart, by their frames' frame_id."""

from collections import deque

_REMEMBERED_CHANGES = 16
_NEW_IDS_OF_A_COUNTER = 4


class Cameras:
    """Some drivers number their frames in frame_id. Those ids never come back, as cameras' do."""

    def __init__(self) -> None:
        self._changes: deque[str] = deque(maxlen=_REMEMBERED_CHANGES)
        self._current = self._first_of_run = ""
        self._run = 0
        """How many frames in a row have had a new id."""

    def identify(self, frame_id: str) -> tuple[str, str | None]:
        """The frame's camera, and another with which that one is taking turns, if there is one."""
        if self._changes and frame_id == self._changes[-1]:
            self._run = 0
            return self._current, None
        previous, returns = self._current, frame_id in self._changes
        self._changes.append(frame_id)
        self._run = 0 if returns else self._run + 1
        if self._run <= 1:
            self._first_of_run = frame_id
        numbered = frame_id.isdecimal() and previous.isdecimal()
        counts = numbered or self._run >= _NEW_IDS_OF_A_COUNTER
        self._current = self._first_of_run if counts else frame_id
        return self._current, previous if returns and previous != self._current else None
