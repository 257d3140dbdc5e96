"""The learner's services. Those that change it answer when the change is safe on disk."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from cl_interfaces.srv import (
    Classify,
    Find,
    Forget,
    ListClasses,
    LoadSnapshot,
    Merge,
    Rename,
    SaveSnapshot,
    Undo,
)
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from std_srvs.srv import SetBool, Trigger

from cl_learner.errors import LearnerError
from cl_learner.live import requests
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.snapshots import Saved
from cl_learner.memory import commands
from cl_learner.ros import qos
from cl_learner.ros.learner.mailbox import Mailbox
from cl_learner.ros.messages import objects_message, prediction_message, region_from

_OLD_FRAME_SECONDS = 2.0
_REQUESTS: dict[str, tuple[Any, Callable[[Any], requests.Request]]] = {
    "save_snapshot": (SaveSnapshot, lambda asked: requests.Save(asked.name)),
    "load_snapshot": (LoadSnapshot, lambda asked: requests.Load(asked.name)),
    "merge": (Merge, lambda asked: requests.Merge(asked.name)),
    "end_session": (Trigger, lambda _: commands.EndSession()),
    "reset": (Trigger, lambda _: requests.Reset()),
    "undo": (Undo, lambda asked: commands.Undo(asked.take_id)),
    "forget": (Forget, lambda asked: commands.Forget(asked.label)),
    "rename": (Rename, lambda asked: commands.Rename(asked.old_label, asked.new_label)),
}


class Services:
    def __init__(
        self,
        node: Node,
        live: Callable[[], Pipeline],
        active: Callable[[], Pipeline],
        mailbox: Mailbox,
    ) -> None:
        """`live` raises while the node is not configured, and `active` while it is not active."""
        self._live = live
        self._active = active
        self._mailbox = mailbox
        # A callback that awaits the trainer must not keep the others out.
        serve = partial(
            node.create_service, qos_profile=qos.SERVICES, callback_group=ReentrantCallbackGroup()
        )
        for name, (service, translate) in _REQUESTS.items():
            serve(service, f"~/{name}", self._serve(translate))
        serve(Classify, "~/classify", self._classify)
        serve(Find, "~/find", self._find)
        serve(ListClasses, "~/list_classes", self._list_classes)
        serve(SetBool, "~/set_learning", self._set_learning)

    def _serve(self, translate: Callable[[Any], requests.Request]) -> Callable:
        async def callback(request: Any, response: Any) -> Any:
            try:
                answer = await self._mailbox.result_of(self._live().submit(translate(request)))
            except Exception as error:  # It would otherwise end the node.
                response.message = str(error)
                return response
            if isinstance(answer, Saved):
                response.path, answer = str(answer.path), answer.message
            response.success, response.message = True, answer
            return response

        return callback

    async def _classify(self, request: Classify.Request, response: Classify.Response) -> Any:
        raw, compressed = request.image, request.compressed_image
        # A picture with a size and no data is a mistake, and must not mean the camera's frame.
        picture = raw if raw.data or raw.width or raw.height else None
        picture = compressed if not picture and (compressed.data or compressed.format) else picture
        try:
            frame, answer = self._active().classify(picture, list(map(region_from, request.rois)))
            found = await self._mailbox.result_of(answer)
        except Exception as error:  # It would otherwise end the node.
            response.message = str(error)
            return response
        response.success = True
        response.predictions = [prediction_message(each, frame.message.header) for each in found]
        if found[0].label is None:
            response.message = "Nothing is taught yet."
        elif not picture and (age := time.monotonic() - frame.arrived) > _OLD_FRAME_SECONDS:
            response.message = f"The camera's newest frame is {age:.0f} s old."
        return response

    async def _find(self, request: Find.Request, response: Find.Response) -> Find.Response:
        try:
            asked = self._live().find(request.label, request.need_position, request.timeout)
        except LearnerError as error:
            response.message = str(error)
            return response
        answer = await self._mailbox.result_of(asked)
        response.success, response.message = answer.found, answer.message
        if answer.sighting:
            seen = objects_message(answer.sighting)
            response.header, response.objects = seen.header, seen.objects
        return response

    def _list_classes(self, _: Any, response: ListClasses.Response) -> ListClasses.Response:
        with suppress(LearnerError):
            classes = self._live().model.classes
            response.labels, response.counts = list(classes), list(classes.values())
        return response

    def _set_learning(self, request: SetBool.Request, response: SetBool.Response) -> Any:
        try:
            self._live().learning = request.data
        except LearnerError as error:
            response.message = str(error)
        else:
            response.success = True
            response.message = f"Learning is {'on' if request.data else 'off'}."
        return response
