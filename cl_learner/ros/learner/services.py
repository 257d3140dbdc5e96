"""The services that use and change the learner. A change is answered once it is safe on disk."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from cl_interfaces import srv
from std_srvs.srv import SetBool, Trigger

from cl_learner.errors import LearnerError
from cl_learner.live import requests
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.snapshots import Saved
from cl_learner.memory import commands
from cl_learner.ros.learner.release import release_memory
from cl_learner.ros.learner.server import Server
from cl_learner.ros.messages import objects_message, prediction_message, region_from

Translate = Callable[[Any], requests.Request]

_OLD_FRAME_SECONDS = 2.0
_REQUESTS: dict[str, tuple[Any, Translate]] = {
    "save_snapshot": (srv.SaveSnapshot, lambda asked: requests.Save(asked.name)),
    "load_snapshot": (srv.LoadSnapshot, lambda asked: requests.Load(asked.name)),
    "merge": (srv.Merge, lambda asked: requests.Merge(asked.name)),
    "end_session": (Trigger, lambda _: commands.EndSession()),
    "reset": (Trigger, lambda _: requests.Reset()),
    "undo": (srv.Undo, lambda asked: commands.Undo(asked.take_id)),
    "undo_take": (srv.UndoTake, lambda asked: commands.Undo(asked.take_id, asked.label)),
    "move_take": (
        srv.MoveTake,
        lambda asked: commands.Move(asked.take_id, asked.new_label, asked.label),
    ),
    "forget": (srv.Forget, lambda asked: commands.Forget(asked.label)),
    "rename": (srv.Rename, lambda asked: commands.Rename(asked.old_label, asked.new_label)),
}


class Services:
    def __init__(self, server: Server, active: Callable[[], Pipeline]) -> None:
        """`active` raises while the node is not active."""
        self._server = server
        self._active = active
        for name, (service, translate) in _REQUESTS.items():
            server.serve(name, service, partial(self._carry_out, translate))
        server.serve("answer", srv.Answer, self._answer)
        server.serve("classify", srv.Classify, self._classify)
        server.serve("find", srv.Find, self._find)
        server.serve("set_learning", SetBool, self._set_learning)
        server.serve_plainly("list_classes", srv.ListClasses, self._list_classes)

    async def _carry_out(self, translate: Translate, request: Any, response: Any) -> None:
        answer = await self._server.ask_trainer(asked := translate(request))
        if isinstance(asked, requests.Load | requests.Reset):
            release_memory()
        if isinstance(answer, Saved):
            response.path, answer = str(answer.path), answer.message
        response.message = answer

    async def _answer(self, request: srv.Answer.Request, response: srv.Answer.Response) -> None:
        take, done = self._active().answer(request.question, request.label)
        response.message, response.take_id = await self._server.result_of(done), take.id

    async def _classify(self, request: srv.Classify.Request, response: Any) -> None:
        raw, compressed = request.image, request.compressed_image
        # A picture with a size and no data is a mistake, and must not mean the camera's frame.
        picture = raw if raw.data or raw.width or raw.height else None
        picture = compressed if not picture and (compressed.data or compressed.format) else picture
        frame, answer = self._active().classify(picture, list(map(region_from, request.rois)))
        found = await self._server.result_of(answer)
        response.predictions = [prediction_message(each, frame.message.header) for each in found]
        if found[0].label is None:
            response.message = "Nothing is taught yet."
        elif not picture and (age := time.monotonic() - frame.arrived) > _OLD_FRAME_SECONDS:
            response.message = f"The camera's newest frame is {age:.0f} s old."

    async def _find(self, request: srv.Find.Request, response: srv.Find.Response) -> None:
        asked = self._server.live().find(request.label, request.need_position, request.timeout)
        answer = await self._server.result_of(asked)
        response.success, response.message = answer.found, answer.message
        if answer.sighting:
            seen = objects_message(answer.sighting)
            response.header, response.objects = seen.header, seen.objects

    async def _set_learning(self, request: SetBool.Request, response: SetBool.Response) -> None:
        self._server.live().learning = request.data
        response.message = f"Learning is {'on' if request.data else 'off'}."

    def _list_classes(self, _: Any, response: srv.ListClasses.Response) -> Any:
        with suppress(LearnerError):
            classes = self._server.live().model.classes
            response.labels, response.counts = list(classes), list(classes.values())
        return response
