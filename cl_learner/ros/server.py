"""What all of a node's services share, and who may call them."""

import concurrent.futures
from collections.abc import Awaitable, Callable
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.serialization import deserialize_message, serialize_message
from rclpy.task import Future

from cl_learner.ros import qos
from cl_learner.ros.messages import sendable
from cl_learner.ros.owner_socket import OwnerSocket, address_of, is_private

T = TypeVar("T")
Fill = Callable[[Any, Any], Awaitable[None]]
"""Takes a request, and fills in the response."""

_REFUSAL = (
    "stored pictures and snapshots stay with the learner's own user, on its own computer. To open "
    "them to everyone on the ROS network, start the learner with remote_access:=true"
)


class Mailbox:
    """Passes work between other threads and the executor, and never holds that up."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._posted: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._guard = node.create_guard_condition(self._deliver)

    async def result_of(self, work: "concurrent.futures.Future[T]") -> T:
        """For a callback that awaits a worker thread."""
        signal = Future(executor=self._node.executor)
        work.add_done_callback(lambda _: self._post(lambda: signal.set_result(True)))
        await signal
        return work.result()

    def run(self, callback: Callable[[], Awaitable[T]]) -> T:
        """For another thread that waits for a callback, which must not raise."""
        done = concurrent.futures.Future[T]()

        async def task() -> None:
            done.set_result(await callback())

        def start() -> None:
            assert self._node.executor
            self._node.executor.create_task(task)

        self._post(start)
        return done.result()

    def _post(self, work: Callable[[], object]) -> None:
        # rclpy's futures are safe to use only on the executor's thread.
        self._posted.put(work)
        self._guard.trigger()

    def _deliver(self) -> None:
        while not self._posted.empty():
            self._posted.get()()


class Server:
    def __init__(self, node: Node, mailbox: Mailbox, remote_access: bool) -> None:
        self.result_of = mailbox.result_of
        self._node = node
        self._mailbox = mailbox
        self._remote_access = remote_access
        self._served: dict[str, tuple[Any, Fill]] = {}
        # A callback that awaits the trainer must not keep the others out.
        self._group = ReentrantCallbackGroup()
        name = node.get_fully_qualified_name()
        try:
            OwnerSocket(address_of(node, name), self._answer_owner)
        except OSError as error:
            node.get_logger().warning(
                f"The web page cannot reach this node's pictures and snapshots "
                f"({error.strerror}). Is another node on this computer named {name} too?"
            )

    def serve(self, name: str, service: Any, fill: Fill) -> None:
        """`success` is true unless `fill` says otherwise. What it raises becomes `message`."""

        async def callback(request: Any, _: Any) -> Any:
            if is_private(name, request) and not self._remote_access:
                return service.Response(message=_REFUSAL)
            return await _respond(service, fill, request)

        self._served[name] = service, fill
        self.serve_plainly(name, service, callback)

    def serve_plainly(self, name: str, service: Any, callback: Callable) -> None:
        self._node.create_service(
            service, f"~/{name}", callback, qos_profile=qos.SERVICES, callback_group=self._group
        )

    def _answer_owner(self, name: str, data: bytes) -> bytes:
        service, fill = self._served[name]
        request = deserialize_message(data, service.Request)
        return serialize_message(self._mailbox.run(partial(_respond, service, fill, request)))


async def _respond(service: Any, fill: Fill, request: Any) -> Any:
    response = service.Response(success=True)
    try:
        await fill(request, response)
    except Exception as error:  # It would otherwise end the node.
        response = service.Response(message=str(error))
    response.message = sendable(response.message)
    return response
