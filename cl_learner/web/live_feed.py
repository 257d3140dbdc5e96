"""What the robot sees, says and is being taught now, for every open page."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from aiohttp import WSCloseCode, web

from cl_learner.web import documents
from cl_learner.web.client import LearnerClient
from cl_learner.web.documents import Document
from cl_learner.web.lessons import Lessons

MAX_VIEWERS = 16
MAX_QUESTIONS = 6
_SILENCE_SECONDS = 5.0
"""Status comes once a second, so after this long the learner is gone."""
_OLD_VIEW_SECONDS = 2.5
_QUIET_UPDATE_SECONDS = 0.5
_VIEWER_PATIENCE = 20.0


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
        self._stop_hearing: Callable[[], None] | None = None
        self._status_at = self._view_at = 0.0
        self._is_lost = False
        self._counted = 0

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
        self._hear_questions()
        try:
            with suppress(asyncio.TimeoutError, ConnectionError):
                await self._answer_each_request(socket)
        finally:
            self._viewers.remove(socket)
            while self._unsubscribe and not self._viewers:
                self._unsubscribe.pop()()
            self._hear_questions()
        return socket

    def drop_question(self, question: str) -> None:
        self._set_questions([each for each in self._questions if each["id"] != question])

    def rename_guesses(self, old: str, new: str) -> None:
        def renamed(question: Document) -> Document:
            guesses = (new if name == old else name for name in question["guesses"])
            return {**question, "guesses": list(dict.fromkeys(guesses))}

        self._set_questions(list(map(renamed, self._questions)))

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
            self._is_lost, self._status = True, None
            self._forget_learner()
        return {
            "learner": self._client.learner,
            "is_lost": self._is_lost,
            "has_picture": self.view is not None and now - self._view_at < _OLD_VIEW_SECONDS,
            "is_marked": bool(self._lessons.marked),
            "lesson": self._lessons.progress(),
            "lesson_changes": self._lessons.changes,
        }

    def _forget_learner(self) -> None:
        """The next one will not know its questions, nor answer its calls."""
        self._set_questions([])
        self.outline = self._lessons.marked = None
        self._client.give_up()

    def _subscribe(self) -> None:
        self._status = self.view = self.outline = None
        self._status_at, self._is_lost = time.monotonic(), False
        listeners = {
            "status": self._on_status,
            "view": self._on_view,
            "view_outline": self._on_outline,
        }
        self._unsubscribe += [self._watch(*each) for each in listeners.items()]

    def _hear_questions(self) -> None:
        """The learner asks only while it is heard, so no open question is ever pushed out."""
        has_room = self._viewers and len(self._questions) < MAX_QUESTIONS
        if has_room and not self._stop_hearing:
            self._stop_hearing = self._watch("label_request", self._on_question)
        elif self._stop_hearing and not has_room:
            self._stop_hearing()
            self._stop_hearing = None

    def _watch(self, topic: str, listener: Callable[[Any], None]) -> Callable[[], None]:
        on_this_thread: Any = asyncio.get_running_loop().call_soon_threadsafe
        return self._client.watch(topic, partial(on_this_thread, listener))

    def _on_status(self, message: Any) -> None:
        counted, self._counted = self._counted, sum(each.count for each in message.counters)
        if self._counted < counted:  # It was started again.
            self._forget_learner()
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
        self._set_questions([*self._questions, documents.question(message)])

    def _set_questions(self, questions: list[Document]) -> None:
        self._questions = questions
        self._hear_questions()
        self._wake_viewers()

    def _wake_viewers(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
