"""Passes work between other threads and the single-threaded executor, and never holds it up."""

import concurrent.futures
from collections.abc import Awaitable, Callable
from queue import SimpleQueue
from typing import TypeVar

from rclpy.node import Node
from rclpy.task import Future

T = TypeVar("T")


class Mailbox:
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
