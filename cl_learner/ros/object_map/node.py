"""The node that keeps an object map from the learner's observations and the camera's poses."""

import math
import time
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
from cl_interfaces import srv
from cl_interfaces.msg import Object, Observation
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from cl_learner.detections import Detection
from cl_learner.disk import set_aside
from cl_learner.errors import DamagedError, LearnerError, PositionError, SettingsError, StorageError
from cl_learner.mapping.files import INDEX, StoredMap, read_map, write_map
from cl_learner.mapping.object_map import ObjectMap
from cl_learner.mapping.view import CameraView
from cl_learner.ros import parameters, qos
from cl_learner.ros.client import LearnerClient
from cl_learner.ros.object_map.names import Names
from cl_learner.ros.object_map.outputs import Outputs
from cl_learner.ros.object_map.poses import Poses
from cl_learner.ros.runner import spin
from cl_learner.ros.server import Mailbox, Server
from cl_learner.ros.transforms import seconds_of
from cl_learner.spatial.arrays import camera_of_matrix
from cl_learner.spatial.depth import Depth, depth_values
from cl_learner.spatial.position import Placement
from cl_learner.storage.folder import MAP_FOLDER, Folder, default_folder

_TICK_SECONDS, _PUBLISH_SECONDS, _SAVE_SECONDS = 0.1, 0.5, 10.0
_MOST_WAITING = 256
_QUIET_SECONDS, _SILENCE_SECONDS = 2.0, 5.0
"""One frame without depth or a pose is no problem worth telling."""
_PATIENCE = 5.0


class MapNode(Node):
    def __init__(self) -> None:
        super().__init__("object_map")
        self._options = options = parameters.read_map_options(self)
        client = LearnerClient(self, options.learner, _PATIENCE)
        home = Path(options.snapshot_dir or default_folder(client.learner))
        self._folder = Folder(home / MAP_FOLDER) if options.autosave else None
        stored = self._stored()
        self._world = ObjectMap.restore(stored)
        self._names = Names(self._world, stored.lessons, client)
        self._poses = Poses(self, options.map_frame, options.base_frame)
        self._outputs = Outputs(self, options.map_frame)
        self._waiting: deque[tuple[float, Observation]] = deque(maxlen=_MOST_WAITING)
        self._run, self._corrected, self._last_stamp = "", dict[int, str](), math.nan
        self._refusal = self._save_failure = self._said = ""
        self._heard_at = self._mapped_at = time.monotonic()
        self._published = self._saved = self._world.revision, -math.inf
        """The revision, and when."""
        self._stored_lessons = stored.lessons
        self._observations = self.create_subscription(
            Observation, f"{options.learner}/observations", self._on_observation, qos.RESULTS
        )
        server = Server(self, Mailbox(self), options.remote_access)
        server.serve("where", srv.Where, self._where)
        server.serve("remove", srv.RemoveObject, self._remove)
        server.serve("clear", Trigger, self._clear)
        # ROS time stops when a bag is paused.
        self.create_timer(_TICK_SECONDS, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        kept = f"its folder is {self._folder.path}" if self._folder else "it stores nothing"
        self.get_logger().info(f"{len(stored.entries)} objects in {options.map_frame}; {kept}.")

    def save(self) -> None:
        self._saved = self._world.revision, time.monotonic()
        self._stored_lessons = lessons = self._names.lessons
        if self._folder:
            notes = {"frame": self._options.map_frame, "lessons": lessons}
            write_map(self._folder.path, self._world.stored().model_copy(update=notes))

    def _stored(self) -> StoredMap:
        if not (self._folder and (self._folder.path / INDEX).exists()):
            return StoredMap()
        try:
            stored = read_map(folder := self._folder.path)
        except DamagedError as error:
            kept = set_aside(self._folder.path / INDEX)
            self.get_logger().error(
                f"{error}. It is kept as {kept.name}, and the map starts empty."
            )
            return StoredMap()
        if stored.entries and stored.frame not in ("", self._options.map_frame):
            raise SettingsError(
                f"the map in {folder} is in the frame {stored.frame}, not in "
                f"{self._options.map_frame}: give that map_frame, or delete the folder"
            )
        return stored

    def _on_observation(self, message: Observation) -> None:
        self._heard_at = time.monotonic()
        if message.run != self._run:
            self._run, self._corrected = message.run, {}
            self._waiting.clear()
            self._world.restart_tracks()
        corrected = dict(zip(message.corrected_ids, message.corrected_labels, strict=False))
        for track, label in corrected.items() - self._corrected.items():
            self._world.correct(track, label)
        for track in self._corrected.keys() - corrected.keys():
            self._world.undo_correction(track)
        self._corrected = corrected
        self._poses.note_frame(message.header)
        if message.problem:
            self._refusal = message.problem
        else:
            self._waiting.append((self._heard_at, message))
            self._map_waiting()

    def _map_waiting(self) -> None:
        """A frame waits for its pose, unless a later frame has got one."""
        waiting, now = list(self._waiting), time.monotonic()
        self._waiting.clear()
        for arrived, message in waiting:
            try:
                pose = self._poses.camera(message.header)
            except PositionError as error:
                if now - arrived < self._options.pose_timeout:
                    self._waiting.append((arrived, message))
                else:
                    self._refusal = str(error)
                continue
            self._waiting.clear()
            try:
                self._map(message, pose)
                self._refusal, self._mapped_at = "", now
            except LearnerError as error:
                self._refusal = str(error)

    def _map(self, message: Observation, pose: np.ndarray) -> None:
        before, self._last_stamp = self._last_stamp, seconds_of(message.header.stamp)
        if before == self._last_stamp:
            raise PositionError("the stamps of the camera's frames do not advance")
        depth, size = Depth(depth_values(message.depth), 0.001), (message.width, message.height)
        view, classes = (
            CameraView(pose, depth, camera_of_matrix(message.k), size),
            self._names.classes,
        )
        pictures = [bytes(each.data) for each in message.pictures] or [b""] * len(message.objects)
        # A frame may be older than a forget.
        known = [n for n, e in enumerate(message.objects) if classes is None or e.label in classes]
        objects = [_detection(message.objects[index]) for index in known]
        robot = self._poses.robot(message.header)
        self._world.observe(objects, [pictures[n] for n in known], view, self._last_stamp, robot)

    def _problem(self) -> str:
        now, topic, cause = time.monotonic(), self._observations.topic_name, ""
        if now - self._heard_at > _SILENCE_SECONDS:
            is_offered = self.count_publishers(topic)
            remedy = "check its camera" if is_offered else "start the learner with find:=true"
            cause = f"the learner sends nothing on {topic}: {remedy}"
        elif now - self._mapped_at > _QUIET_SECONDS:
            cause = self._refusal
        stalled = cause and f"The map is not growing, as {cause.rstrip('. ')}."
        return " ".join(filter(None, [self._save_failure, stalled, self._world.doubt]))

    def _tick(self) -> None:
        self._map_waiting()
        world, now = self._world, time.monotonic()
        is_refined = self._mapped_at > self._saved[1] or self._save_failure
        is_changed = world.revision != self._saved[0] or self._names.lessons != self._stored_lessons
        if is_changed or (is_refined and now - self._saved[1] > _SAVE_SECONDS):
            try:
                self.save()
                self._save_failure = ""
            except StorageError as error:
                self._save_failure = f"The map is not safe from a crash: {error}."
        if world.revision != self._published[0] or now - self._published[1] > _PUBLISH_SECONDS:
            self._published, problem = (world.revision, now), self._problem()
            self._outputs.publish(world.where(), world.where(gone=True), problem)
            # The same trouble comes with other figures each time.
            if (gist := "".join(filter(str.isalpha, problem))) != self._said and problem:
                self.get_logger().warning(problem)
            self._said = gist

    async def _where(self, request: srv.Where.Request, response: srv.Where.Response) -> None:
        present, gone = (self._world.where(request.label, gone) for gone in (False, True))
        name = request.label.strip() or "object"
        if present:
            message = f"{len(present)} x {name} on the map."
        elif gone:
            message = f"No {name} is where it was last seen: that place is empty now."
        else:
            message = f"No {name} is on the map."
        response.success, response.message = bool(present), f"{message}\n{self._problem()}".strip()
        response.header = self._outputs.header()
        response.objects = [self._outputs.message(each, request.pictures) for each in present]
        response.gone = [self._outputs.message(each, request.pictures) for each in gone]

    async def _remove(self, request: srv.RemoveObject.Request, response: Any) -> None:
        self._world.remove(request.id)
        self.save()
        response.message = f"Took object {request.id} off the map."

    async def _clear(self, _: Any, response: Trigger.Response) -> None:
        self._waiting.clear()
        self._world.clear()
        self.save()
        response.message = "The map is empty."


def _detection(seen: Object) -> Detection:
    roi, at, size = seen.roi, seen.position, seen.size
    placement = Placement((at.x, at.y, at.z), (size.x, size.y, size.z), np.empty((2, 0)))
    return Detection(
        box=(roi.x_offset, roi.y_offset, roi.width, roi.height),
        label=seen.label,
        score=seen.score,
        id=seen.id,
        placement=placement if seen.has_position else None,
    )


def run() -> int:
    node = MapNode()
    try:
        spin(node)
    finally:
        node.save()
    return 0
