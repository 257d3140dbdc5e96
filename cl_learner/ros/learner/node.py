"""The lifecycle node that ties the pipeline to ROS."""

import socket
from pathlib import Path
from typing import Any

from cl_interfaces.msg import Label
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType, JumpThreshold
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter
from std_msgs.msg import String

from cl_learner.errors import LearnerError, SettingsError
from cl_learner.live.context import Context
from cl_learner.live.options import LIVE_OPTIONS, LiveOptions
from cl_learner.live.perception import Listeners
from cl_learner.live.pipeline import Pipeline
from cl_learner.live.requests import GetDigest
from cl_learner.memory.folder import default_folder
from cl_learner.pairing import key_of
from cl_learner.ros import parameters, qos
from cl_learner.ros.learner.camera_input import CameraInput
from cl_learner.ros.learner.finding import Finding
from cl_learner.ros.learner.fleet import Fleet
from cl_learner.ros.learner.following import FollowingSubscription
from cl_learner.ros.learner.mailbox import Mailbox
from cl_learner.ros.learner.outputs import Outputs
from cl_learner.ros.learner.reporting import Reporter
from cl_learner.ros.learner.services import Services
from cl_learner.ros.learner.teach_action import TeachAction
from cl_learner.ros.messages import region_from
from cl_learner.ros.runner import explain_import, spin
from cl_learner.settings import (
    PredictionSettings,
    Settings,
    part_of,
    read_config,
    resolve,
    unused_settings_note,
)

_TICK_SECONDS = 0.1


class LearnerNode(LifecycleNode):
    """Configuring loads the model and resumes. Only an active node takes frames and labels."""

    def __init__(self) -> None:
        super().__init__("learner")
        self._given, self.options = self._declare_parameters()
        self._shown_settings: Settings | None = None
        self._pipeline: Pipeline | None = None
        self._active = False
        self._outputs = Outputs(self)
        self._reporter = Reporter(self)
        self._connected = False
        self.add_on_set_parameters_callback(self._change_parameters)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        # rclpy swallows exceptions from these callbacks without a word.
        try:
            self._pipeline = self._open_pipeline()
            if not self._connected:
                self._connect()
            if self._pipeline.model.finder and not self._outputs.finding:
                self._outputs.finding = Finding(self, lambda: self._pipeline)
                self._tickers.append(self._outputs.finding.tick)
        except Exception as error:
            reason = explain_import(error) if isinstance(error, ImportError) else error
            self.get_logger().error(f"Cannot start: {reason}")
            self.close()
            return TransitionCallbackReturn.FAILURE
        model = self._pipeline.model
        self.get_logger().info(
            f"{model.settings.strategy} learner with {len(model.classes)} classes, on the recipe "
            f"{model.settings.recipe_name}; its folder is {self._pipeline.folder.path}."
            + (" It keeps a few pictures of each take." if model.settings.keep_pictures else "")
            + (" It finds what it is taught." if model.finder else "")
        )
        if note := unused_settings_note(model.settings):
            self.get_logger().warning(note)
        self._show_settings(model.settings)
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self._active = True
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        self._active = False
        self._live().finish_take()
        self._live().pairer.clear()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.close(patience=3600)
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    def close(self, patience: float = 1.2) -> None:
        """The default patience fits the five seconds that launch allows."""
        pipeline, self._active = self._pipeline, False
        if pipeline:
            self._reporter.tick(pipeline, False, "")
            pipeline.close(patience)
        self._pipeline = None

    def _declare_parameters(self) -> tuple[dict[str, Any], LiveOptions]:
        values = parameters.given_values(self, Settings, LiveOptions)
        if values.get("config"):
            values = {**read_config(str(values["config"])), **values}
        own = part_of(values, LiveOptions)
        options = LiveOptions(**own)
        given = {name: value for name, value in values.items() if name not in own}
        parameters.declare(self, resolve(**given), PredictionSettings.model_fields)
        parameters.declare(self, options, LIVE_OPTIONS)
        return given, options

    def _show_settings(self, settings: Settings) -> None:
        """A stored learner brings its own settings, and parameters must say what is in force."""
        if settings is not self._shown_settings:
            self._shown_settings = settings
            parameters.show(self, settings, but=PredictionSettings.model_fields)

    def _change_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        values = {change.name: parameters.plain(change.value) for change in changes}
        given = {**self._given, **part_of(values, PredictionSettings)}
        try:
            prediction = PredictionSettings(**part_of(given, PredictionSettings))
            options = self.options.changed(values)
        except SettingsError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._given, self.options = given, options
        if self._pipeline:
            self._pipeline.context.prediction, self._pipeline.context.options = prediction, options
        return SetParametersResult(successful=True)

    def _open_pipeline(self) -> Pipeline:
        options, vision = self.options, self._outputs.vision
        if options.use_detections and not vision:
            raise SettingsError("use_detections needs the vision_msgs package")
        folder = Path(options.snapshot_dir or default_folder(self.get_fully_qualified_name()))
        listeners = Listeners(
            prediction=lambda *result: self._outputs.publish(pipeline, *result),
            boxes=vision.publish_detections if vision else lambda *_: None,
            sighting=lambda sighting: self._outputs.publish_sighting(pipeline, sighting),
        )
        robot = f"{socket.gethostname()}:{self.get_fully_qualified_name()}"
        context = Context(self._given, options, self.get_logger(), robot)
        pipeline = Pipeline(context, folder, listeners)
        return pipeline

    def _connect(self) -> None:
        """Services appear only once the model is loaded, so a client that finds one can use it."""
        mailbox = Mailbox(self)
        self._camera = CameraInput(self, self._on_frame)
        self._tickers = [self._camera.tick, TeachAction(self, self._live_active, mailbox).tick]
        Services(self, self._live, mailbox)
        self.create_subscription(Label, "label", self._on_label, qos.LABELS)
        self.create_subscription(String, "~/current_label", self._on_current_label, 10)
        if self.options.use_detections and (vision := self._outputs.vision):
            boxes = FollowingSubscription(self, "detections", [vision.DETECTIONS], self._on_boxes)
            self._tickers.append(boxes.follow)
        if self.options.fleet:
            self._live().submit(GetDigest()).result()  # Refuses a strategy that cannot merge.
            self._tickers.append(Fleet(self, self.options, self._live, mailbox).tick)
        # ROS time stops when a bag is paused, and a watchdog must not.
        self.create_timer(_TICK_SECONDS, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        backward = JumpThreshold(min_forward=None, min_backward=Duration(seconds=-1))
        self._jumps = self.get_clock().create_jump_callback(backward, post_callback=self._on_jump)
        self._connected = True

    def _live(self) -> Pipeline:
        if not self._pipeline:
            raise LearnerError("the learner is not configured")
        return self._pipeline

    def _live_active(self) -> Pipeline:
        if not self._active:
            raise LearnerError("the learner is not active")
        return self._live()

    def _tick(self) -> None:
        if self._pipeline:
            self._pipeline.tick()
            self._show_settings(self._pipeline.model.settings)
            for tick in self._tickers:
                tick()
            self._reporter.tick(self._pipeline, self._active, self._camera.problem)

    def _on_frame(self, message: Any) -> None:
        if self._active:
            self._live().add_frame(message)

    def _on_label(self, message: Label) -> None:
        if self._active:
            self._live().add_label(key_of(message.header), message.label, region_from(message.roi))

    def _on_current_label(self, message: String) -> None:
        if self._active:
            self._live().set_current_label(message.data)

    def _on_boxes(self, message: Any) -> None:
        if self._active and (vision := self._outputs.vision):
            self._live().add_boxes(key_of(message.header), vision.regions(message), message)

    def _on_jump(self, _: object) -> None:
        if self._pipeline:
            self._pipeline.pairer.clear()


def run() -> int:
    node = LearnerNode()
    if node.options.autostart:
        if node.trigger_configure() != TransitionCallbackReturn.SUCCESS:
            return 1
        node.trigger_activate()
    try:
        spin(node)
    finally:
        node.close()
    node.destroy_node()
    return 0
