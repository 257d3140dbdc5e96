"""The services that show what was taught, and how well."""

import math

from cl_interfaces import msg
from cl_interfaces.srv import CheckHealth, CheckTake, ListTakes
from sensor_msgs.msg import CompressedImage

from cl_learner.live import requests
from cl_learner.live.reviewing import ListedTake
from cl_learner.review import ClassHealth, TakeWarning
from cl_learner.ros.learner.server import Server
from cl_learner.ros.messages import byte_array, roi_message, sendable


class ReviewServices:
    def __init__(self, server: Server) -> None:
        self._ask = server.ask_trainer
        server.serve("list_takes", ListTakes, self._list_takes)
        server.serve("check_take", CheckTake, self._check_take)
        server.serve("check_health", CheckHealth, self._check_health)

    async def _list_takes(self, request: ListTakes.Request, response: ListTakes.Response) -> None:
        asked = requests.ListTakes(request.label, request.take_id, request.newest, request.pictures)
        response.takes = list(map(_take_message, await self._ask(asked)))

    async def _check_take(self, request: CheckTake.Request, response: CheckTake.Response) -> None:
        warnings = await self._ask(requests.CheckTake(request.take_id))
        response.warnings = list(map(_warning_message, warnings))

    async def _check_health(
        self, request: CheckHealth.Request, response: CheckHealth.Response
    ) -> None:
        trials = {}
        for label, takes in (await self._ask(requests.GetTakesToTry(request.label))).items():
            trials[label] = [await self._ask(requests.TryTake(take, label)) for take in takes]
        response.classes = list(map(_health_message, await self._ask(requests.SumUpHealth(trials))))


def _take_message(listed: ListedTake) -> msg.Take:
    take = listed.take
    return msg.Take(
        id=sendable(take.id),
        label=take.label,
        frames=take.frames,
        time=take.time,
        camera=sendable(take.camera),
        robot=sendable(take.robot),
        can_undo=listed.can_undo,
        can_move=listed.can_move,
        picture_count=take.picture_count,
        pictures=[CompressedImage(format="jpeg", data=byte_array(each.jpeg)) for each in take.kept],
        boxes=list(map(roi_message, take.boxes)),
    )


def _warning_message(warning: TakeWarning) -> msg.TakeWarning:
    return msg.TakeWarning(
        take_id=sendable(warning.take),
        label=warning.label,
        kind=warning.kind,
        other=warning.other,
        message=warning.message,
    )


def _health_message(health: ClassHealth) -> msg.ClassHealth:
    confusions = health.confused_with.items()
    return msg.ClassHealth(
        label=health.label,
        takes=health.takes,
        recognised=math.nan if health.recognised is None else health.recognised,
        unknown=math.nan if health.unknown is None else health.unknown,
        confused_with=[msg.ClassScore(label=label, score=share) for label, share in confusions],
        summary=health.summary,
        warnings=list(map(_warning_message, health.warnings)),
    )
