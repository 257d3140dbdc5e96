"""Passes a page's requests on to the services of the learner and its object map."""

import re
import secrets
from asyncio import IncompleteReadError, wrap_future
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from aiohttp import web

from cl_learner.errors import InputError, LearnerError, NoAnswerError
from cl_learner.inputs import Region
from cl_learner.storage.transfers import PIECE_BYTES
from cl_learner.vision.rotation import Rotation
from cl_learner.web import documents
from cl_learner.web.client import LearnerClient, ask
from cl_learner.web.lessons import Lessons
from cl_learner.web.links import Links, qr_picture
from cl_learner.web.live_feed import LiveFeed

_PASSED_ON: dict[str, type[documents.Body]] = {
    "undo_take": documents.Take,
    "forget": documents.Class,
    "save_snapshot": documents.Snapshot,
    "load_snapshot": documents.Snapshot,
    "merge": documents.Snapshot,
    "delete_snapshot": documents.Snapshot,
    "set_learning": documents.Switch,
}
_ASK_PERIOD = 5.0


class Api:
    def __init__(self, client: LearnerClient, links: Links) -> None:
        self._client = client
        self._links = links
        self._lessons = Lessons(client)
        self.feed = LiveFeed(client, self._lessons)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/live", self.feed.serve),
            web.post("/teach", self._teach),
            web.get("/outcome", self._outcome),
            web.post("/mark", self._mark),
            web.post("/clear_mark", self._clear_mark),
            web.post("/cancel", self._cancel),
            web.post("/answer", self._answer),
            web.post("/correct", self._correct),
            web.post("/skip", self._skip),
            web.get("/asking", self._get_asking),
            web.post("/asking", self._set_asking),
            web.get("/takes", self._takes),
            web.post("/move_take", self._move),
            web.post("/rename", self._rename),
            web.get("/ranking", partial(self._health, "rank_classes")),
            web.get("/health", partial(self._health, "check_health")),
            web.get("/phone", self._phone),
            *(web.post(f"/{name}", partial(self._pass_on, name)) for name in _PASSED_ON),
        ]

    async def _teach(self, request: web.Request) -> web.Response:
        lesson = await documents.read(request, documents.Teach)
        box = lesson.box and await self._in_camera_pixels(lesson.box)
        if not box and self._lessons.marked and not self.feed.outline:
            raise InputError("the marked object is out of sight: tap it again")
        self._lessons.teach(lesson.lesson, lesson.label, box)
        return web.json_response({})

    async def _outcome(self, request: web.Request) -> web.Response:
        asked = await documents.read(request, documents.Outcome)
        return web.json_response(await self._lessons.outcome(asked.lesson, asked.take_id))

    async def _mark(self, request: web.Request) -> web.Response:
        box = (await documents.read(request, documents.Mark)).box
        await self._lessons.mark(await self._in_camera_pixels(box))
        return web.json_response({})

    async def _clear_mark(self, _: web.Request) -> web.Response:
        self._lessons.marked = None
        await ask(self._client, "mark", clear=True)
        return web.json_response({})

    async def _in_camera_pixels(self, box: Region) -> Region:
        """A box is drawn on the view, which is turned upright."""
        values = (await ask(self._client, "get_parameters", names=["rotation"])).values
        if not (degrees := values[0].integer_value):
            return box
        if not (view := self.feed.view):
            raise InputError("the page has no picture from the camera yet")
        return Rotation(degrees).back.box(box, (view["height"], view["width"]))

    async def _cancel(self, request: web.Request) -> web.Response:
        asked = await documents.read(request, documents.Lesson)
        return web.json_response(await self._lessons.cancel(asked.lesson))

    async def _answer(self, request: web.Request) -> web.Response:
        answer = await documents.read(request, documents.Answer)
        self._lessons.call(answer.lesson, "answer", question=answer.question, label=answer.label)
        self.feed.drop_question(answer.question)
        return web.json_response({})

    async def _correct(self, request: web.Request) -> web.Response:
        said = await documents.read(request, documents.Correction)
        self._lessons.call(said.lesson, "correct", id=said.id, label=said.label)
        return web.json_response({})

    async def _skip(self, request: web.Request) -> web.Response:
        self.feed.drop_question((await documents.read(request, documents.Question)).question)
        return web.json_response({})

    async def _get_asking(self, _: web.Request) -> web.Response:
        values = (await ask(self._client, "get_parameters", names=["ask_period"])).values
        # The parameter takes a whole number too.
        return web.json_response(any(each.double_value or each.integer_value for each in values))

    async def _set_asking(self, request: web.Request) -> web.Response:
        period = _ASK_PERIOD if (await documents.read(request, documents.Switch)).data else 0.0
        await wrap_future(self._client.set_parameter("ask_period", period))
        return await self._get_asking(request)

    async def _takes(self, request: web.Request) -> web.Response:
        asked = await documents.read(request, documents.Takes)
        listed = await ask(self._client, "list_outlines", **asked.model_dump())
        return web.json_response(documents.takes(listed))

    async def _move(self, request: web.Request) -> web.Response:
        """It answers with the take's id, which is a new one if it had to leave a larger take."""
        move = await documents.read(request, documents.Move)
        message = (await ask(self._client, "move_take", **move.model_dump())).message
        part = re.search(r" It is now the take (.+~moved\d+)\.$", message)
        return web.json_response({"take_id": part[1] if part else move.take_id})

    async def _rename(self, request: web.Request) -> web.Response:
        names = await documents.read(request, documents.Rename)
        await ask(self._client, "rename", **names.model_dump())
        self.feed.rename_guesses(names.old_label, names.new_label)
        return web.json_response({})

    async def _health(self, service: str, _: web.Request) -> web.Response:
        classes = (await ask(self._client, service)).classes
        return web.json_response(list(map(documents.health, classes)))

    async def _phone(self, _: web.Request) -> web.Response:
        links = self._links.elsewhere
        return web.json_response([{"link": link, "picture": qr_picture(link)} for link in links])

    async def _pass_on(self, service: str, request: web.Request) -> web.Response:
        body = await documents.read(request, _PASSED_ON[service])
        result = await ask(self._client, service, **body.model_dump())
        return web.json_response({"details": result.message})


class MapApi:
    def __init__(self, client: LearnerClient) -> None:
        self._client = client

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/map", self._map),
            web.post("/remove_object", self._remove),
            web.post("/clear_map", self._clear),
        ]

    async def _map(self, _: web.Request) -> web.Response:
        try:
            answer = await ask(self._client, "where", pictures=True)
        except NoAnswerError:
            raise
        except LearnerError:  # This node may not read its pictures.
            answer = await ask(self._client, "where")
        return web.json_response(documents.object_map(answer))

    async def _remove(self, request: web.Request) -> web.Response:
        asked = await documents.read(request, documents.ObjectId)
        await ask(self._client, "remove", id=asked.id)
        return web.json_response({})

    async def _clear(self, _: web.Request) -> web.Response:
        await ask(self._client, "clear")
        return web.json_response({})


class SnapshotFiles:
    """Streams snapshots between a browser and the learner, without storing them here."""

    def __init__(self, client: LearnerClient) -> None:
        self._client = client

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/access", self._check_access),
            web.get("/snapshots", self._list),
            web.get("/download", self._download),
            web.get("/upload_limit", self._upload_limit),
            web.post("/upload", self._upload),
        ]

    async def _check_access(self, _: web.Request) -> web.Response:
        await ask(self._client, "check_access")
        return web.json_response({})

    async def _list(self, _: web.Request) -> web.Response:
        files = (await ask(self._client, "list_snapshots")).snapshots
        return web.json_response(list(map(documents.snapshot, files)))

    async def _download(self, request: web.Request) -> web.StreamResponse:
        name = (await documents.read(request, documents.Snapshot)).name
        piece = await self._read(name, 0)
        file, offset = piece.snapshot, 0
        attachment = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
        response = web.StreamResponse(headers={"Content-Disposition": attachment})
        response.content_type, response.content_length = "application/octet-stream", file.size
        await response.prepare(request)
        with suppress(LearnerError, ConnectionError):
            while piece.snapshot == file and piece.data:
                await response.write(bytes(piece.data))
                offset += len(piece.data)
                piece = await self._read(name, offset)
        if offset < file.size:
            # It is too late for a message. A browser reports a body that is cut short.
            response.force_close()
        return response

    async def _upload_limit(self, _: web.Request) -> web.Response:
        """In MB. A browser sends a whole file before it reads a refusal, so a page asks first."""
        answer = await ask(self._client, "get_parameters", names=["max_snapshot_mb"])
        return web.json_response(sum(each.integer_value for each in answer.values))

    async def _upload(self, request: web.Request) -> web.Response:
        """The learner refuses a file that is too large at its first piece."""
        if not (size := request.content_length) or not request.query:
            raise InputError("the file is empty, or its name or size was not sent")
        name = (await documents.read(request, documents.Snapshot)).name
        # Otherwise the first piece would cross the network only to be refused.
        await ask(self._client, "check_access")
        fields = {"upload_id": secrets.token_hex(8), "name": name, "size": min(size, 1 << 60)}
        for offset in range(0, size, PIECE_BYTES):
            try:
                data = await request.content.readexactly(min(PIECE_BYTES, size - offset))
            except (IncompleteReadError, ConnectionError):
                raise InputError("the upload was cut short") from None
            result = await ask(self._client, "upload_snapshot", offset=offset, data=data, **fields)
        return web.json_response({"name": result.name})

    async def _read(self, name: str, offset: int) -> Any:
        return await ask(self._client, "download_snapshot", name=name, offset=offset)
