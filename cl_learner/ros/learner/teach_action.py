"""The ~/teach action."""

import math
from collections.abc import Callable
from typing import Any

from cl_interfaces.action import Teach
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from cl_learner.errors import InputError
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.takes import LiveTake
from cl_learner.ros.learner.mailbox import Mailbox
from cl_learner.ros.messages import region_from


class TeachAction:
    """Every goal is accepted, because only a result can say why one failed."""

    def __init__(self, node: Node, live: Callable[[], Pipeline], mailbox: Mailbox) -> None:
        self._live = live
        self._mailbox = mailbox
        self._running: tuple[Any, LiveTake, Pipeline] | None = None
        self._server = ActionServer(
            node,
            Teach,
            "~/teach",
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )

    def tick(self) -> None:
        if not self._running:
            return
        handle, take, live = self._running
        if handle.is_cancel_requested and live.take is take:
            live.finish_take()
        handle.publish_feedback(
            Teach.Feedback(
                frames_taken=take.taken, frames_skipped=take.skipped, progress=take.progress
            )
        )

    async def _execute(self, handle: Any) -> Teach.Result:
        result = Teach.Result()
        try:
            await self._teach(handle, result)
        except Exception as error:
            result.message = str(error)
        if handle.is_cancel_requested:
            handle.canceled()
        elif result.success:
            handle.succeed()
        else:
            handle.abort()
        return result

    async def _teach(self, handle: Any, result: Teach.Result) -> None:
        live, goal = self._live(), handle.request
        if not 0 <= goal.seconds < math.inf:
            raise InputError(f"seconds must be finite and 0 or more, not {goal.seconds}")
        seconds = goal.seconds or (math.inf if goal.frames else live.context.options.teach_seconds)
        take = LiveTake(goal.label, region_from(goal.roi), goal.frames, seconds)
        done = live.start_goal(take)
        self._running = (handle, take, live)
        try:
            result.message = await self._mailbox.result_of(done)
            result.success = True
        finally:
            if self._running and self._running[0] is handle:
                self._running = None
            result.frames_learned = take.learned
            result.take_id = take.id if take.learned else ""
