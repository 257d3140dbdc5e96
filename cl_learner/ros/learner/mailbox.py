"""Lets a callback await a worker thread without holding up the single-threaded executor."""

import concurrent.futures
from queue import SimpleQueue
from typing import TypeVar

from rclpy.node import Node
from rclpy.task import Future

T = TypeVar("T")


class Mailbox:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._finished: SimpleQueue[Future] = SimpleQueue()
        self._guard = node.create_guard_condition(self._deliver)

    async def result_of(self, work: "concurrent.futures.Future[T]") -> T:
        signal = Future(executor=self._node.executor)

        def post(_: object) -> None:
            self._finished.put(signal)
            self._guard.trigger()

        work.add_done_callback(post)
        await signal
        return work.result()

    def _deliver(self) -> None:
        # rclpy's futures are safe to complete only on the executor's thread.
        while not self._finished.empty():
            self._finished.get().set_result(True)
