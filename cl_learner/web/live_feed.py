"""What the robot sees, says and is being taught now, for every open page."""

import asyncio
import time
from asyncio import wrap_future
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from aiohttp import WSCloseCode, web

from cl_learner.errors import InputError, LearnerError
from cl_learner.inputs import Region
from cl_learner.web import documents
from cl_learner.web.client import LearnerClient, Teaching, ask
from cl_learner.web.documents import Document

MAX_VIEWERS = 16
MAX_QUESTIONS = 6
_SILENCE_SECONDS = 5.0
"""Status comes once a second, so after this long the learner is gone."""
_OLD_VIEW_SECONDS = 2.5
_QUIET_UPDATE_SECONDS = 0.5
_VIEWER_PATIENCE = 20.0


class Lessons:
    """The lesson that a page has started. Every open page sees its progress, and can cancel it."""

    def __init__(self, client: LearnerClient) -> None:
        self._client = client
        self._running: Teaching | None = None
        self._label = ""
        self._cancelled = False
        self.marked: Region | None = None
        """What the learner calls the object that was tapped. The next lesson teaches it."""

    def progress(self) -> Document | None:
        if not self._running:
            return None
        feedback = self._running.feedback
        return {
            "label": self._label,
            "progress": feedback.progress,
            "frames": feedback.frames_taken,
        }

    async def mark(self, box: Region) -> None:
        roi = (await wrap_future(self._client.mark(box, correct=bool(self.marked)))).outline.roi
        self.marked = roi.x_offset, roi.y_offset, roi.width, roi.height

    async def teach(self, label: str, box: Region | None) -> Document:
        if self._running:
            raise InputError("another lesson is running")
        self._label, self._cancelled = label, False
        self._running, self.marked = self._client.teach(label, region=box or self.marked), None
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


class LiveFeed:
    """A page asks for each update, and gets the newest. So a slow one only sees fewer frames.

    It subscribes only while a page is open.
    """

    def __init__(self, client: LearnerClient, lessons: Lessons) -> None:
        self._client = client
        self._lessons = lessons
        self._viewers: set[web.WebSocketResponse] = set()
        self._unsubscribe: list[Callable[[], None]] = []
        self._news = asyncio.Event()
        self._status: Document | None = None
        self.view: Document | None = None
        self.outline: list | None = None
        """Of what is marked or being taught. None if the learner does not outline."""
        self._questions: list[Document] = []
        self._status_at = self._view_at = 0.0
        self._is_lost = False

    async def serve(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(
            receive_timeout=_VIEWER_PATIENCE, max_msg_size=64, compress=False
        )
        await socket.prepare(request)
        if len(self._viewers) >= MAX_VIEWERS:
            # A browser shows the page a socket's closing code, but not the status of a refusal.
            await socket.close(code=WSCloseCode.TRY_AGAIN_LATER)
            return socket
        if not self._viewers:
            self._subscribe()
        self._viewers.add(socket)
        try:
            with suppress(asyncio.TimeoutError, ConnectionError):
                await self._answer_each_request(socket)
        finally:
            self._viewers.remove(socket)
            while self._unsubscribe and not self._viewers:
                self._unsubscribe.pop()()
        return socket

    def drop_question(self, question: str) -> None:
        self._questions = [each for each in self._questions if each["id"] != question]
        self._wake_viewers()

    async def close(self, _: web.Application) -> None:
        await asyncio.gather(*(each.close(code=WSCloseCode.GOING_AWAY) for each in self._viewers))

    async def _answer_each_request(self, socket: web.WebSocketResponse) -> None:
        sent: Document = {}
        news = None
        async for _ in socket:
            if news is self._news:
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._news.wait(), _QUIET_UPDATE_SECONDS)
            news, update = self._news, self._state()
            bulky: Document = {
                "status": self._status,
                "view": self.view,
                "questions": self._questions,
            }
            bulky["outline"] = self.outline
            update |= {
                name: part for name, part in bulky.items() if not sent or sent[name] is not part
            }
            sent = bulky
            await asyncio.wait_for(socket.send_json(update), _VIEWER_PATIENCE)

    def _state(self) -> Document:
        now = time.monotonic()
        if now - self._status_at > _SILENCE_SECONDS and not self._is_lost:
            # The next learner will not know these questions.
            self._is_lost, self._status, self._questions = True, None, []
            self.outline = self._lessons.marked = None
            self._client.give_up()
        return {
            "learner": self._client.learner,
            "is_lost": self._is_lost,
            "has_picture": self.view is not None and now - self._view_at < _OLD_VIEW_SECONDS,
            "is_marked": bool(self._lessons.marked),
            "lesson": self._lessons.progress(),
        }

    def _subscribe(self) -> None:
        self._status = self.view = self.outline = None
        self._status_at, self._is_lost = time.monotonic(), False
        on_this_thread: Any = asyncio.get_running_loop().call_soon_threadsafe
        listeners = {
            "status": self._on_status,
            "view": self._on_view,
            "view_outline": self._on_outline,
            "label_request": self._on_question,
        }
        for topic, listener in listeners.items():
            self._unsubscribe.append(self._client.watch(topic, partial(on_this_thread, listener)))

    def _on_status(self, message: Any) -> None:
        self._status, self._status_at = documents.status(message), time.monotonic()
        self._is_lost = False
        self._wake_viewers()

    def _on_view(self, message: Any) -> None:
        self.view, self._view_at = documents.view(message), time.monotonic()
        self._wake_viewers()

    def _on_outline(self, message: Any) -> None:
        """Its view follows at once, and wakes the viewers."""
        self.outline = documents.outline(message)

    def _on_question(self, message: Any) -> None:
        self._questions = [*self._questions, documents.question(message)][-MAX_QUESTIONS:]
        self._wake_viewers()

    def _wake_viewers(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
