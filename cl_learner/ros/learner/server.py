"""What all of the learner's services share."""

from collections.abc import Awaitable, Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from cl_learner.live.pipeline import Pipeline
from cl_learner.live.requests import Request
from cl_learner.ros import qos
from cl_learner.ros.learner.mailbox import Mailbox
from cl_learner.ros.messages import sendable

Fill = Callable[[Any, Any], Awaitable[None]]
"""Takes a request, and fills in the response."""


class Server:
    def __init__(self, node: Node, live: Callable[[], Pipeline], mailbox: Mailbox) -> None:
        """`live` raises while the node is not configured."""
        self.live = live
        self.result_of = mailbox.result_of
        self._node = node
        # A callback that awaits the trainer must not keep the others out.
        self._group = ReentrantCallbackGroup()

    def serve(self, name: str, service: Any, fill: Fill) -> None:
        """`success` is true unless `fill` says otherwise. What it raises becomes `message`."""

        async def callback(request: Any, response: Any) -> Any:
            response.success = True
            try:
                await fill(request, response)
            except Exception as error:  # It would otherwise end the node.
                response = service.Response(message=str(error))
            response.message = sendable(response.message)
            return response

        self.serve_plainly(name, service, callback)

    def serve_plainly(self, name: str, service: Any, callback: Callable) -> None:
        self._node.create_service(
            service, f"~/{name}", callback, qos_profile=qos.SERVICES, callback_group=self._group
        )

    async def ask_trainer(self, request: Request) -> Any:
        return await self.result_of(self.live().submit(request))
