"""Passes a page's requests on to the learner's services."""

from asyncio import wrap_future
from functools import partial

from aiohttp import web

from cl_learner.errors import InputError
from cl_learner.inputs import Region
from cl_learner.vision.rotation import Rotation
from cl_learner.web import bodies, documents
from cl_learner.web.client import LearnerClient, ask
from cl_learner.web.lessons import Lessons
from cl_learner.web.links import Links, qr_picture
from cl_learner.web.live_feed import LiveFeed

_PASSED_ON: dict[str, type[bodies.Body]] = {
    "undo_take": bodies.Take,
    "move_take": bodies.Move,
    "rename": bodies.Rename,
    "forget": bodies.Class,
    "save_snapshot": bodies.Snapshot,
    "load_snapshot": bodies.Snapshot,
    "set_learning": bodies.Switch,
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
            web.post("/cancel", self._cancel),
            web.post("/answer", self._answer),
            web.post("/skip", self._skip),
            web.get("/asking", self._get_asking),
            web.post("/asking", self._set_asking),
            web.get("/takes", self._takes),
            web.get("/health", self._health),
            web.get("/phone", self._phone),
            *(web.post(f"/{name}", partial(self._pass_on, name)) for name in _PASSED_ON),
        ]

    async def _teach(self, request: web.Request) -> web.Response:
        lesson = await bodies.read(request, bodies.Lesson)
        box = lesson.box and await self._in_camera_pixels(lesson.box)
        return web.json_response(await self._lessons.teach(lesson.label, box))

    async def _in_camera_pixels(self, box: Region) -> Region:
        """A box is drawn on the view, which is turned upright."""
        values = (await ask(self._client, "get_parameters", names=["rotation"])).values
        if not (degrees := values[0].integer_value):
            return box
        if not (view := self.feed.view):
            raise InputError("the page has no picture from the camera yet")
        return Rotation(degrees).back.box(box, (view["height"], view["width"]))

    async def _cancel(self, _: web.Request) -> web.Response:
        self._lessons.cancel()
        return web.json_response({})

    async def _answer(self, request: web.Request) -> web.Response:
        answer = await bodies.read(request, bodies.Answer)
        result = await ask(self._client, "answer", **answer.model_dump())
        self.feed.drop_question(answer.question)
        return web.json_response(await self._lessons.outcome(result.take_id, result.message))

    async def _skip(self, request: web.Request) -> web.Response:
        self.feed.drop_question((await bodies.read(request, bodies.Question)).question)
        return web.json_response({})

    async def _get_asking(self, _: web.Request) -> web.Response:
        values = (await ask(self._client, "get_parameters", names=["ask_period"])).values
        # The parameter takes a whole number too.
        return web.json_response(any(each.double_value or each.integer_value for each in values))

    async def _set_asking(self, request: web.Request) -> web.Response:
        period = _ASK_PERIOD if (await bodies.read(request, bodies.Switch)).data else 0.0
        await wrap_future(self._client.set_parameter("ask_period", period))
        return await self._get_asking(request)

    async def _takes(self, request: web.Request) -> web.Response:
        asked = await bodies.read(request, bodies.Takes)
        takes = (await ask(self._client, "list_takes", **asked.model_dump())).takes
        return web.json_response(list(map(documents.take, takes)))

    async def _health(self, _: web.Request) -> web.Response:
        classes = (await ask(self._client, "check_health")).classes
        return web.json_response(list(map(documents.health, classes)))

    async def _phone(self, _: web.Request) -> web.Response:
        links = self._links.elsewhere
        return web.json_response([{"link": link, "picture": qr_picture(link)} for link in links])

    async def _pass_on(self, service: str, request: web.Request) -> web.Response:
        body = await bodies.read(request, _PASSED_ON[service])
        result = await ask(self._client, service, **body.model_dump())
        return web.json_response({"message": result.message})
