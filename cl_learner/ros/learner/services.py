"""The learner's services, and the ~/teach action. A change is answered once it is safe on disk."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

from cl_interfaces import msg, srv
from cl_interfaces.action import Teach
from geometry_msgs.msg import Vector3
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from cl_learner.errors import InputError, LearnerError
from cl_learner.live.diagnostics import release_memory
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.reviewing import ListedTake
from cl_learner.live.takes import LiveTake
from cl_learner.live.trainer import Trainer
from cl_learner.memory.commands import Forget, Move, Rename, Undo
from cl_learner.memory.ids import take_of_goal
from cl_learner.review.health import ClassHealth, ranked
from cl_learner.review.takes import TakeWarning
from cl_learner.ros.learner.geometry import Gravity
from cl_learner.ros.learner.outputs import objects_message, optical_header
from cl_learner.ros.messages import (
    byte_array,
    cloud_message,
    mask_message,
    outline_message,
    prediction_message,
    region_from,
    roi_message,
    sendable,
)
from cl_learner.ros.server import Mailbox, Server
from cl_learner.ros.transforms import pose_message, xyz
from cl_learner.storage.transfers import Piece

T = TypeVar("T")
_Change = Callable[[Pipeline, Any], Future[str]]

_OLD_FRAME_SECONDS = 2.0
_CHANGES: dict[str, tuple[Any, _Change]] = {
    "load_snapshot": (srv.LoadSnapshot, lambda live, asked: live.load(asked.name)),
    "merge": (srv.Merge, lambda live, asked: live.merge(asked.name)),
    "end_session": (Trigger, lambda live, _: live.end_session()),
    "reset": (Trigger, lambda live, _: live.reset()),
    "undo": (srv.Undo, lambda live, asked: live.edit(Undo(asked.take_id))),
    "undo_take": (srv.UndoTake, lambda live, asked: live.edit(Undo(asked.take_id, asked.label))),
    "move_take": (
        srv.MoveTake,
        lambda live, asked: live.edit(Move(asked.take_id, asked.new_label, asked.label)),
    ),
    "forget": (srv.Forget, lambda live, asked: live.edit(Forget(asked.label))),
    "rename": (
        srv.Rename,
        lambda live, asked: live.edit(Rename(asked.old_label, asked.new_label)),
    ),
}


class Services:
    def __init__(
        self,
        server: Server,
        live: Callable[[], Pipeline],
        active: Callable[[], Pipeline],
        gravity: Gravity,
    ) -> None:
        """`live` raises while the node is not configured, and `active` while it is not active."""
        self._live = live
        self._gravity = gravity
        self._server = server
        self._active = active
        for name, (service, _) in _CHANGES.items():
            server.serve(name, service, partial(self._change, name))
        server.serve("save_snapshot", srv.SaveSnapshot, self._save)
        server.serve("answer", srv.Answer, self._answer)
        server.serve("correct", srv.Correct, self._correct)
        server.serve("classify", srv.Classify, self._classify)
        server.serve("find", srv.Find, self._find)
        server.serve("segment", srv.Segment, self._segment)
        server.serve("mark", srv.Mark, self._mark)
        server.serve("set_learning", SetBool, self._set_learning)
        server.serve_plainly("list_classes", srv.ListClasses, self._list_classes)
        server.serve("list_takes", srv.ListTakes, self._list_takes)
        server.serve("list_outlines", srv.ListOutlines, self._list_outlines)
        server.serve("trace_lessons", srv.TraceLessons, self._trace_lessons)
        server.serve("check_take", srv.CheckTake, self._check_take)
        server.serve("check_health", srv.CheckHealth, partial(self._health, True))
        server.serve("rank_classes", srv.CheckHealth, partial(self._health, False))
        server.serve("check_access", Trigger, self._confirm_access)
        server.serve("list_snapshots", srv.ListSnapshots, self._list_snapshots)
        server.serve("download_snapshot", srv.DownloadSnapshot, self._download)
        server.serve("upload_snapshot", srv.UploadSnapshot, self._upload)
        server.serve("delete_snapshot", srv.DeleteSnapshot, self._delete)

    async def _ask(self, work: Callable[[Trainer], T]) -> T:
        return await self._server.result_of(self._live().on_trainer(work))

    async def _change(self, name: str, request: Any, response: Any) -> None:
        _, start = _CHANGES[name]
        response.message = await self._server.result_of(start(self._live(), request))
        if name in ("load_snapshot", "reset"):
            release_memory()

    async def _save(self, request: srv.SaveSnapshot.Request, response: Any) -> None:
        saved = await self._server.result_of(self._live().save(request.name))
        response.path, response.message = str(saved.path), saved.message

    async def _answer(self, request: srv.Answer.Request, response: srv.Answer.Response) -> None:
        take, done = self._active().answer(request.question, request.label)
        response.message, response.take_id = await self._server.result_of(done), take

    async def _correct(self, request: srv.Correct.Request, response: srv.Correct.Response) -> None:
        take, done = self._active().correct(request.id, request.label)
        response.message, response.take_id = await self._server.result_of(done), take

    async def _classify(self, request: srv.Classify.Request, response: Any) -> None:
        raw, compressed = request.image, request.compressed_image
        # A picture with a size and no data is a mistake, and must not mean the camera's frame.
        picture = raw if raw.data or raw.width or raw.height else None
        picture = compressed if not picture and (compressed.data or compressed.format) else picture
        frame, answer = self._active().classify(picture, list(map(region_from, request.rois)))
        found = [e.prediction for e in await self._server.result_of(answer) if e.prediction]
        response.predictions = [prediction_message(each, frame.message.header) for each in found]
        if found[0].label is None:
            response.message = "Nothing is taught yet."
        elif not picture and (age := time.monotonic() - frame.arrived) > _OLD_FRAME_SECONDS:
            response.message = f"The camera's newest frame is {age:.0f} s old."

    async def _find(self, request: srv.Find.Request, response: srv.Find.Response) -> None:
        asked = self._live().find(request.label, request.need_position, request.timeout)
        answer = await self._server.result_of(asked)
        response.success, response.message = answer.found, answer.message
        if answer.tracked:
            seen = objects_message(answer.tracked)
            response.header, response.objects = seen.header, seen.objects

    async def _segment(self, request: srv.Segment.Request, response: srv.Segment.Response) -> None:
        point = request.point.x, request.point.y
        if bool(request.id) == any(point):
            raise InputError("give either an object's id or a point")
        self._gravity.listen()
        asked = self._active().segment(
            request.id or point, lambda tracked: self._gravity.await_up(optical_header(tracked))
        )
        found = await self._server.result_of(asked)
        response.header = header = optical_header(found.tracked)
        response.mask = mask_message(found.outline.mask, header)
        if found.points is None or not found.box:
            response.success, response.message = False, found.no_points_reason
            return
        response.points, response.upright = cloud_message(found.points, header), found.is_upright
        response.pose = pose_message(found.box.centre, Rotation.from_matrix(found.box.axes))
        response.size = xyz(Vector3, found.box.size)
        response.message = f"It has {len(found.points)} points."

    async def _mark(self, request: srv.Mark.Request, response: srv.Mark.Response) -> None:
        if request.clear:
            self._live().clear_mark()
            return
        frame, answer = self._active().mark(region_from(request.roi), request.correct)
        outline = await self._server.result_of(answer)
        response.outline = outline_message(outline, frame.message.header)

    async def _set_learning(self, request: SetBool.Request, response: SetBool.Response) -> None:
        self._live().set_learning(request.data)
        response.message = f"Learning is {'on' if request.data else 'off'}."

    def _list_classes(self, _: Any, response: srv.ListClasses.Response) -> Any:
        with suppress(LearnerError):
            classes = self._live().model.classes
            response.labels, response.counts = list(classes), list(classes.values())
        return response

    async def _list_takes(self, request: srv.ListTakes.Request, response: Any) -> None:
        response.takes = list(map(_take_message, await self._takes_for(request)))

    async def _list_outlines(self, request: srv.ListOutlines.Request, response: Any) -> None:
        takes = await self._takes_for(request)
        response.takes = list(map(_take_message, takes))
        response.outlines = [
            outline_message(picture.outlined if picture.outline else None, Header())
            for listed in takes
            for picture in listed.take.outlined
        ]

    async def _takes_for(self, request: Any) -> list[ListedTake]:
        asked = request.label, request.take_id, request.newest, request.pictures
        return await self._ask(lambda trainer: trainer.reviewing.list_takes(*asked))

    async def _trace_lessons(self, request: srv.TraceLessons.Request, response: Any) -> None:
        fates, classes = await self._ask(lambda trainer: trainer.reviewing.trace(request.lessons))
        response.labels = [label or "" for label in fates]
        response.removed = [label is None for label in fates]
        response.classes, response.class_lessons = list(classes), list(classes.values())

    async def _check_take(self, request: srv.CheckTake.Request, response: Any) -> None:
        warnings = await self._ask(lambda trainer: trainer.reviewing.check_take(request.take_id))
        response.warnings = list(map(_warning_message, warnings))

    async def _health(self, with_takes: bool, request: Any, response: Any) -> None:
        """In short jobs, so that learning goes on between them."""
        asked = request.label, with_takes
        for step in await self._ask(lambda trainer: trainer.reviewing.health_steps(*asked)):
            await self._ask(partial(lambda step, _: step(), step))
        classes = await self._ask(lambda trainer: trainer.reviewing.health(*asked))
        response.classes = list(map(_health_message, classes if with_takes else ranked(classes)))

    async def _confirm_access(self, _: Any, response: Trigger.Response) -> None:
        """A caller without access is refused before it gets here."""
        response.message = "You may read stored pictures, and download and upload snapshots."

    async def _list_snapshots(self, _: Any, response: srv.ListSnapshots.Response) -> None:
        files = await self._ask(lambda trainer: trainer.transfers.snapshots())
        response.snapshots = [msg.SnapshotFile(**asdict(each)) for each in files]

    async def _download(self, request: srv.DownloadSnapshot.Request, response: Any) -> None:
        name, offset = request.name, request.offset
        file, data = await self._ask(lambda trainer: trainer.transfers.read(name, offset))
        response.snapshot, response.data = msg.SnapshotFile(**asdict(file)), byte_array(data)

    async def _delete(self, request: srv.DeleteSnapshot.Request, response: Any) -> None:
        await self._ask(lambda trainer: trainer.transfers.delete(request.name))
        response.message = f"Deleted {request.name}."

    async def _upload(self, request: srv.UploadSnapshot.Request, response: Any) -> None:
        data = bytes(request.data)
        piece = Piece(request.upload_id, request.name, request.size, request.offset, data)
        response.name = await self._ask(
            lambda trainer: trainer.transfers.write(piece, trainer.model.settings.max_snapshot_mb)
        )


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
        take_id = take_of_goal(bytes(handle.goal_id.uuid))
        take = LiveTake(goal.label, region_from(goal.roi), goal.frames, seconds, take_id)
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
