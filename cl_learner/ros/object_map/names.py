"""Keeps the map's names in step with the learner's, also over a time when the map was off."""

from concurrent.futures import Future
from typing import Any

from cl_interfaces.msg import Status

from cl_learner.mapping.object_map import ObjectMap
from cl_learner.ros.client import LearnerClient
from cl_learner.ros.messages import counts_of


class Names:
    def __init__(self, world: ObjectMap, lessons: dict[str, str], client: LearnerClient) -> None:
        self.classes: dict[str, int] | None = None
        """The learner's, once it has told."""
        self._lessons = lessons
        self._world = world
        self._client = client
        self._last_take = ""
        self._is_due, self._is_asking = True, False
        client.watch("status", self._on_status)

    @property
    def lessons(self) -> dict[str, str]:
        """For each name on the map, a lesson of that class."""
        labels = self._world.labels
        return {label: lesson for label, lesson in self._lessons.items() if label in labels}

    def _on_status(self, status: Status) -> None:
        if not status.active:
            return
        before, self.classes = self.classes or {}, counts_of(status.classes)
        # An undo may have taken the very lesson that is asked about.
        has_shrunk = any(self.classes.get(label, 0) < count for label, count in before.items())
        is_new = before.keys() != self.classes.keys() or status.last_take != self._last_take
        self._is_due, self._last_take = self._is_due or has_shrunk or is_new, status.last_take
        if self._is_due and not (self._is_asking or status.teaching):
            self._is_due, self._is_asking, asked = False, True, self.lessons
            answer = self._client.call("trace_lessons", lessons=list(asked.values()))
            answer.add_done_callback(lambda _: self._on_answer(asked, answer))

    def _on_answer(self, asked: dict[str, str], answer: Future[Any]) -> None:
        self._is_asking = False
        if answer.exception():
            self._is_due = True
            return
        traced = answer.result()
        current = dict(zip(traced.classes, traced.class_lessons, strict=True))
        fates = zip(asked, traced.labels, traced.removed, strict=True)
        # A class that is merely absent is another memory's, which may be loaded again.
        changes = {
            old: new for old, new, removed in fates if old not in current and (new or removed)
        }
        if changes:
            self._world.relabel(changes)
        self._lessons = self.lessons | current
