"""The lessons that pages start. What was kept of one is always asked of the learner.

A page draws each lesson's id, and the id gives the take's. So the page can ask how a lesson ended,
or cancel it, whichever process has died meanwhile.
"""

import asyncio
from asyncio import wrap_future
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cl_learner.errors import InputError, LearnerError, NoAnswerError
from cl_learner.inputs import Region
from cl_learner.memory.ids import take_of_goal
from cl_learner.web import documents, wording
from cl_learner.web.client import LearnerClient, Teaching, ask
from cl_learner.web.documents import Document

_REMEMBERED = 64
_RETRY_SECONDS = 1.0
_CANCEL_PATIENCE = 3.0
_SILENCE_SECONDS = 8.0
"""DDS never tells that a learner was killed, if another is there before it notices."""


@dataclass(eq=False)
class _Lesson:
    id: str
    label: str = ""
    take: str = ""
    """Of a correction or an answer, it is known only once the learner has replied."""
    teaching: Teaching | None = None
    is_running: bool = False
    notes: str = ""
    """What the learner said of it, beyond its size."""
    failure: LearnerError | None = None
    cancelling: asyncio.Task | None = None


class Lessons:
    def __init__(self, client: LearnerClient) -> None:
        self._client = client
        self._lessons: dict[str, _Lesson] = {}
        self._tasks: set[asyncio.Task] = set()
        self.changes = 0
        """Rises when a lesson has ended, or was cancelled."""
        self.marked: Region | None = None
        """What the learner calls the object that was tapped. The next lesson teaches it."""

    def progress(self) -> Document | None:
        """Every open page sees the running lesson, and can cancel it."""
        for lesson in self._lessons.values():
            if lesson.is_running and lesson.teaching and not lesson.cancelling:
                feedback = lesson.teaching.feedback
                frames = feedback.frames_taken - feedback.frames_skipped
                facts = {"id": lesson.id, "label": lesson.label}
                return {**facts, "progress": feedback.progress, "frames": frames}
        return None

    async def mark(self, box: Region) -> None:
        roi = (await wrap_future(self._client.mark(box, correct=bool(self.marked)))).outline.roi
        self.marked = roi.x_offset, roi.y_offset, roi.width, roi.height

    def teach(self, lesson_id: str, label: str, box: Region | None) -> None:
        """Sent twice, or after its cancellation, a lesson is not started."""
        if lesson_id in self._lessons:
            return
        if self.progress():
            raise InputError("another lesson is running")
        region, self.marked = box or self.marked, None
        teaching = self._client.teach(label, region=region, goal_id=bytes.fromhex(lesson_id))
        lesson = _Lesson(lesson_id, label, _take_of(lesson_id), teaching)
        self._follow(lesson, _result_of(teaching))

    def call(self, lesson_id: str, service: str, **fields: Any) -> None:
        """A correction or an answer."""
        if lesson_id not in self._lessons:
            self._follow(_Lesson(lesson_id), ask(self._client, service, **fields))

    async def cancel(self, lesson_id: str) -> bool:
        """Return whether that is settled. If not, it goes on trying."""
        lesson = self._lessons.get(lesson_id) or self._remember(_Lesson(lesson_id))
        lesson.cancelling = lesson.cancelling or self._start(self._take_back(lesson))
        return bool((await asyncio.wait([lesson.cancelling], timeout=_CANCEL_PATIENCE))[0])

    async def outcome(self, lesson_id: str, take: str) -> Document:
        """`take` is what an earlier outcome gave, for a web node that was started since."""
        lesson = self._lessons.get(lesson_id) or _Lesson(lesson_id)
        if lesson.is_running and not lesson.cancelling:
            return {"state": "running"}
        if not (held := await self._held(take or lesson.take or _take_of(lesson_id))):
            is_sure = not isinstance(lesson.failure, NoAnswerError) or bool(lesson.teaching)
            failure = lesson.failure and wording.refusal(lesson.failure)
            is_known = lesson_id in self._lessons and is_sure
            return {"state": "gone", "failure": failure, "is_known": is_known}
        warnings = []
        with suppress(LearnerError):
            warnings = (await ask(self._client, "check_take", take_id=held.id)).warnings
        return {
            "state": "kept",
            "take": documents.take(held),
            "notes": "It was interrupted." if lesson.failure else lesson.notes,
            "warnings": list(map(documents.warning, warnings)),
        }

    def _follow(self, lesson: _Lesson, result: Awaitable[Any]) -> None:
        async def follow() -> None:
            try:
                answer = await result
                if not answer.success:
                    raise LearnerError(answer.message)
                lesson.take, lesson.notes = answer.take_id, wording.lesson_notes(answer.message)
            except LearnerError as error:
                lesson.failure = error
            finally:
                lesson.is_running = False

        self._remember(lesson).is_running = True
        self._start(follow())

    async def _take_back(self, lesson: _Lesson) -> None:
        """One undo both ends a running take and erases it, so no death can come between."""
        take = _take_of(lesson.id)
        while True:
            try:
                undoing = ask(self._client, "undo_take", take_id=take)
                await asyncio.wait_for(undoing, _SILENCE_SECONDS)
                break
            except (LearnerError, asyncio.TimeoutError) as error:
                if str(error).startswith("cannot undo"):
                    break
            await asyncio.sleep(_RETRY_SECONDS)
        if lesson.teaching:
            lesson.teaching.stop()

    async def _held(self, take: str) -> Any:
        try:
            return (await ask(self._client, "list_takes", take_id=take)).takes[0]
        except LearnerError as error:
            if str(error).startswith("there is no take"):
                return None
            raise

    def _remember(self, lesson: _Lesson) -> _Lesson:
        self._lessons[lesson.id] = lesson
        if len(self._lessons) > _REMEMBERED:
            del self._lessons[next(iter(self._lessons))]
        return lesson

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task:
        """It outlives the request that began it."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._note_end)
        return task

    def _note_end(self, task: asyncio.Task) -> None:
        self._tasks.remove(task)
        self.changes += 1


async def _result_of(teaching: Teaching) -> Any:
    result, heard = wrap_future(teaching.result), None
    while not result.done() and teaching.feedback is not heard:
        heard = teaching.feedback
        await asyncio.wait([result], timeout=_SILENCE_SECONDS)
    if result.cancel():
        raise NoAnswerError("gave up waiting for an answer")
    return result.result()


def _take_of(lesson_id: str) -> str:
    return take_of_goal(bytes.fromhex(lesson_id))
