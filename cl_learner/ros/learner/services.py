"""The learner's services. Those that change it answer when the change is safe on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cl_interfaces.srv import (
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
from cl_learner.ros.learner.mailbox import Mailbox
from cl_learner.ros.messages import objects_message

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
    def __init__(self, node: Node, live: Callable[[], Pipeline], mailbox: Mailbox) -> None:
        """`live` raises while the node is not configured."""
        self._live = live
        self._mailbox = mailbox
        # A callback that awaits the trainer must not keep the others out.
        group = ReentrantCallbackGroup()
        for name, (service, translate) in _REQUESTS.items():
            node.create_service(service, f"~/{name}", self._serve(translate), callback_group=group)
        node.create_service(Find, "~/find", self._find, callback_group=group)
        node.create_service(ListClasses, "~/list_classes", self._list_classes)
        node.create_service(SetBool, "~/set_learning", self._set_learning)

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
