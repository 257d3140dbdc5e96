"""Tells the cameras on one topic apart, by their frames' frame_id."""

from collections import deque

_REMEMBERED_CHANGES = 16


class Cameras:
    def __init__(self) -> None:
        self._changes: deque[str] = deque(maxlen=_REMEMBERED_CHANGES)
        self._current = ""

    def identify(self, frame_id: str) -> tuple[str, str | None]:
        """The frame's camera, and another with which that one is taking turns, if there is one."""
        if self._changes and frame_id == self._changes[-1]:
            return self._current, None
        previous, returns = self._current, frame_id in self._changes
        # Some drivers put a frame counter there, which never comes back to a value.
        counts = frame_id.isdecimal() and previous.isdecimal() and not returns
        self._current = previous if counts else frame_id
        self._changes.append(frame_id)
        return self._current, previous if returns and previous != self._current else None
