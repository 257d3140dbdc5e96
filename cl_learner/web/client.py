"""What the page's server needs of a ROS client. `ros/client.py` has the real one."""

from asyncio import wrap_future
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from cl_learner.inputs import Region


class Teaching(Protocol):
    result: Future[Any]
    feedback: Any

    def stop(self) -> None: ...


class LearnerClient(Protocol):
    learner: str

    def call(self, name: str, /, **fields: Any) -> Future[Any]: ...
    def set_parameter(self, name: str, value: float) -> Future[Any]: ...
    def teach(self, label: str, *, region: Region | None, goal_id: bytes) -> Teaching: ...
    def mark(self, region: Region | None, correct: bool) -> Future[Any]: ...
    def watch(self, topic: str, listener: Callable[[Any], Any]) -> Callable[[], None]: ...
    def give_up(self) -> None: ...


async def ask(client: LearnerClient, service: str, /, **fields: Any) -> Any:
    """The service's response. It raises LearnerError with the learner's reason."""
    return await wrap_future(client.call(service, **fields))
