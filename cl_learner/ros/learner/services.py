"""The learner's services. Those that change it answer when the change is safe on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cl_interfaces.srv import Forget, ListClasses, LoadSnapshot, Merge, Rename, SaveSnapshot, Undo
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from std_srvs.srv import SetBool, Trigger

from cl_learner.errors import LearnerError
from cl_learner.live.commands import Commands
from cl_learner.live.pipeline import Pipeline
from cl_learner.ros.learner.mailbox import Mailbox

Handler = Callable[[Commands, Any], str]

_COMMANDS: dict[str, tuple[Any, Handler]] = {
    "save_snapshot": (SaveSnapshot, lambda do, request: do.save(request.name)),
    "load_snapshot": (LoadSnapshot, lambda do, request: do.load(request.name)),
    "merge": (Merge, lambda do, request: do.merge(request.name)),
    "end_session": (Trigger, lambda do, _: do.end_session()),
    "reset": (Trigger, lambda do, _: do.reset()),
    "undo": (Undo, lambda do, request: do.undo(request.take_id)),
    "forget": (Forget, lambda do, request: do.forget(request.label)),
    "rename": (Rename, lambda do, request: do.rename(request.old_label, request.new_label)),
}


class Services:
    def __init__(self, node: Node, live: Callable[[], Pipeline], mailbox: Mailbox) -> None:
        """`live` raises while the node is not configured."""
        self._live = live
        self._mailbox = mailbox
        # A callback that awaits the trainer must not keep the others out.
        group = ReentrantCallbackGroup()
        for name, (service, handler) in _COMMANDS.items():
            node.create_service(service, f"~/{name}", self._serve(handler), callback_group=group)
        node.create_service(ListClasses, "~/list_classes", self._list_classes)
        node.create_service(SetBool, "~/set_learning", self._set_learning)

    def _serve(self, handler: Handler) -> Callable:
        async def callback(request: Any, response: Any) -> Any:
            try:
                live = self._live()
                work = live.submit(lambda: handler(live.commands, request))
                response.message = await self._mailbox.result_of(work)
            except Exception as error:  # It would otherwise end the node.
                response.message = str(error)
                return response
            response.success = True
            if isinstance(response, SaveSnapshot.Response):
                response.path, response.message = response.message, f"Saved {response.message}."
            return response

        return callback

    def _list_classes(self, _: Any, response: ListClasses.Response) -> ListClasses.Response:
        with suppress(LearnerError):
            classes = self._live().view.classes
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
