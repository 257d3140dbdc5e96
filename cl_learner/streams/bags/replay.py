"""Gives frames their labels, as the learner node would have while the bag was recorded."""

import math
from collections.abc import Iterable

from cl_learner.errors import InputError
from cl_learner.inputs import check_stored_label
from cl_learner.pairing import Pair, Pairer
from cl_learner.streams.bags.events import TeachingRun
from cl_learner.streams.bags.faults import Faults
from cl_learner.streams.bags.messages import IMAGE_TYPES, LABEL, STRING
from cl_learner.streams.bags.timeline import Entry
from cl_learner.streams.bags.topics import EVENTS, TEST_LABELS

_CURRENT_LABEL_SECONDS = 10.0
_LABEL_LEAD_SECONDS = 5.0
_LABEL_LAG_FRAMES = 1000


def replay(entries: Iterable[Entry], images: str, labels: str, faults: Faults) -> TeachingRun:
    """The events apply to what was taught, and never to the test set."""
    names = {images, labels} if labels == TEST_LABELS else {images, labels, EVENTS}
    player = _Player(images, labels, faults)
    for entry in entries:
        if entry.topic.name not in names:
            continue
        try:
            player.play(entry)
        except InputError as error:
            faults.add(f"unusable messages on {entry.topic.name}", str(error))
    player.pairer.clear()
    return player.run


class _Player:
    def __init__(self, images: str, labels: str, faults: Faults) -> None:
        self.run = TeachingRun()
        self.pairer: Pairer[int] = Pairer(faults.add, _LABEL_LAG_FRAMES, 0, _LABEL_LEAD_SECONDS)
        self._images, self._labels = images, labels
        self._current_label = ""
        self._current_since = -math.inf

    def play(self, entry: Entry) -> None:
        name, type_ = entry.topic
        if name == self._labels:
            # Even a label that cannot be read ends the one before it.
            self._current_label = ""
        if entry.fault:
            raise InputError(entry.fault)
        if name == self._images and type_ in IMAGE_TYPES:
            self._on_frame(entry)
        elif name == self._labels and type_ == LABEL:
            self._on_label(entry)
        elif name == self._labels and type_ == STRING and entry.text.strip():
            self._current_label, self._current_since = check_stored_label(entry.text), entry.seconds
        elif name == EVENTS:
            self.run.apply(entry.text)

    def _on_frame(self, entry: Entry) -> None:
        age = entry.seconds - self._current_since
        if self._current_label and 0 <= age <= _CURRENT_LABEL_SECONDS:
            self.run.add(entry.position, self._current_label, None)
        else:
            self._keep(self.pairer.add_frame(entry.key, entry.position, 0, entry.seconds))

    def _on_label(self, entry: Entry) -> None:
        never_taught = self._labels == TEST_LABELS and not entry.text
        label = "" if never_taught else check_stored_label(entry.text)
        self._keep(self.pairer.add_label(entry.key, label, entry.region, entry.seconds))

    def _keep(self, pairs: list[Pair[int]]) -> None:
        for pair in pairs:
            self.run.add(pair.frame, pair.label, pair.region)
