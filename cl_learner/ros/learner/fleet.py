"""Live sharing: each learner announces a digest, and pulls from a peer whose digest differs."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from cl_interfaces.msg import FleetDigest
from cl_interfaces.srv import FleetPull
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.client import Client
from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.task import Future
from rclpy.validate_full_topic_name import validate_full_topic_name

from cl_learner.errors import LearnerError
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.sharing import Sharing
from cl_learner.memory.ids import new_id
from cl_learner.ros.messages import byte_array
from cl_learner.ros.server import Mailbox
from cl_learner.settings.node import LiveOptions

MAX_PEERS = 256
_FIRST_PATIENCE, _MAX_PATIENCE = 10.0, 320.0

T = TypeVar("T")


class Fleet:
    """One pull at a time, and at most one a period, bounds the traffic."""

    def __init__(
        self, node: Node, options: LiveOptions, live: Callable[[], Pipeline], mailbox: Mailbox
    ) -> None:
        self._node = node
        self._live = live
        self._mailbox = mailbox
        self._period = options.fleet_period
        # Robots often run nodes of the same name, so the service's name is made unique.
        self._service = f"{node.resolve_topic_name(options.fleet_topic)}/{new_id()}/pull"
        group = ReentrantCallbackGroup()
        node.create_service(FleetPull, self._service, self._serve, callback_group=group)
        self._announcer = node.create_publisher(FleetDigest, options.fleet_topic, 1)
        node.create_subscription(FleetDigest, options.fleet_topic, self._hear, MAX_PEERS)
        self._heard: dict[str, tuple[str, float]] = {}
        self._settled: dict[str, tuple[str, str]] = {}
        """By peer, its digest and ours after the last pull: there is nothing more to gain."""
        self._digest = ""
        self._next_round = 0.0
        self._busy = False
        self._next_tick: Future | None = None
        self._patience = _FIRST_PATIENCE

    def tick(self) -> None:
        if self._node.executor and time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + self._period
            self._node.executor.create_task(self._round)
        if self._next_tick and not self._next_tick.done():
            self._next_tick.set_result(True)

    def _hear(self, message: FleetDigest) -> None:
        known = message.service in self._heard
        if message.service != self._service and (known or len(self._heard) < MAX_PEERS):
            self._heard[message.service] = (message.digest, time.monotonic())

    async def _ask(self, method: Callable[..., T], *arguments: object) -> T:
        """Calls a method of `Sharing`, on the trainer's thread."""
        work = self._live().on_trainer(lambda trainer: method(trainer.sharing, *arguments))
        return await self._mailbox.result_of(work)

    async def _round(self) -> None:
        if self._digest:
            self._announcer.publish(FleetDigest(service=self._service, digest=self._digest))
        if self._busy:
            return
        self._busy = True
        try:
            self._digest = await self._ask(Sharing.digest)
            if self._live().context.learning and (peer := self._next_peer()):
                await self._pull(peer)
        except Exception as error:  # It would otherwise end the node.
            with suppress(LearnerError):
                self._live().diagnostics.refuse("fleet_refused", error)
        finally:
            self._busy = False

    def _next_peer(self) -> str | None:
        oldest = time.monotonic() - 3 * self._period - 2
        self._heard = {peer: news for peer, news in self._heard.items() if news[1] > oldest}
        self._settled = {peer: pair for peer, pair in self._settled.items() if peer in self._heard}
        for peer, (digest, _) in self._heard.items():
            if digest != self._digest and self._settled.get(peer) != (digest, self._digest):
                # To the back of the queue, so that a busy peer cannot crowd out the others.
                self._heard[peer] = self._heard.pop(peer)
                return peer
        return None

    async def _pull(self, peer: str) -> None:
        theirs = self._heard[peer][0]
        try:
            validate_full_topic_name(peer, is_service=True)
            if not await self._receive_all(peer):
                return
        except (LearnerError, NameValidationException):
            await self._settle(peer, theirs)
            raise
        await self._settle(peer, theirs)

    async def _settle(self, peer: str, theirs: str) -> None:
        self._digest = await self._ask(Sharing.digest)
        self._settled[peer] = (theirs, self._digest)

    async def _receive_all(self, peer: str) -> bool:
        """False if the peer stops answering, or learning is paused. What arrived is kept."""
        client = self._node.create_client(FleetPull, peer)
        try:
            more = True
            while more and self._live().context.learning:
                response = await self._call(client, await self._ask(Sharing.inventory))
                if response is None:
                    return False
                if not response.success:
                    raise LearnerError(f"{peer} refused to share: {response.message:.200}")
                more = await self._ask(
                    Sharing.receive, response.ledger.tobytes(), f"the answer of {peer}"
                )
        finally:
            self._node.destroy_client(client)
        return not more

    async def _call(self, client: Client, inventory: bytes) -> FleetPull.Response | None:
        deadline = time.monotonic() + self._patience
        if not await self._until(client.service_is_ready, deadline):
            return None
        call = client.call_async(FleetPull.Request(inventory=byte_array(inventory)))
        if not await self._until(call.done, deadline):
            # A full answer on a slow link needs longer than a routine one.
            self._patience = min(2 * self._patience, _MAX_PATIENCE)
            return None
        self._patience = _FIRST_PATIENCE
        self._live().diagnostics.count("fleet_pulls")
        self._live().diagnostics.count("fleet_bytes", len(inventory) + len(call.result().ledger))
        return call.result()

    async def _until(self, condition: Callable[[], bool], deadline: float) -> bool:
        while not condition() and time.monotonic() < deadline:
            self._next_tick = Future(executor=self._node.executor)
            await self._next_tick
        return condition()

    async def _serve(self, request: FleetPull.Request, response: FleetPull.Response) -> Any:
        try:
            response.ledger = byte_array(
                await self._ask(Sharing.share, request.inventory.tobytes())
            )
            response.success = True
        except Exception as error:  # It would otherwise end the node.
            response.message = str(error)
        return response
