"""The lesson that a page has started. Every open page sees its progress, and can cancel it."""

from asyncio import wrap_future
from contextlib import suppress

from cl_learner.errors import InputError, LearnerError
from cl_learner.inputs import Region
from cl_learner.web import documents
from cl_learner.web.client import LearnerClient, Teaching, ask
from cl_learner.web.documents import Document


class Lessons:
    def __init__(self, client: LearnerClient) -> None:
        self._client = client
        self._running: Teaching | None = None
        self._label = ""
        self._cancelled = False

    def progress(self) -> Document | None:
        if not self._running:
            return None
        feedback = self._running.feedback
        return {
            "label": self._label,
            "progress": feedback.progress,
            "frames": feedback.frames_taken,
        }

    async def teach(self, label: str, box: Region | None) -> Document:
        if self._running:
            raise InputError("another lesson is running")
        self._label, self._cancelled = label, False
        self._running = self._client.teach(label, region=box)
        try:
            result = await wrap_future(self._running.result)
            if self._cancelled:
                return await self._take_back(result.take_id)
        finally:
            self._running = None
        if not result.success:
            raise LearnerError(result.message)
        return await self.outcome(result.take_id, result.message)

    def cancel(self) -> None:
        """Unlike the action's own cancel, it keeps nothing."""
        if not self._running:
            raise InputError("the lesson has already ended")
        self._cancelled = True
        self._running.stop()

    async def outcome(self, take: str, message: str) -> Document:
        """The message's further lines are warnings, which the page wants with their kinds."""
        with suppress(LearnerError):
            checked = await ask(self._client, "check_take", take_id=take)
            listed = await ask(self._client, "list_takes", take_id=take)
            return _outcome(message.partition("\n")[0], take) | {
                "warnings": list(map(documents.warning, checked.warnings)),
                "can_move": listed.takes[0].can_move,
            }
        return _outcome(message, take)

    async def _take_back(self, take: str) -> Document:
        if take:
            await ask(self._client, "undo", take_id=take)
        return _outcome("Cancelled. Nothing was learned.", "")


def _outcome(message: str, take: str) -> Document:
    return {"message": message, "take_id": take, "warnings": []}
