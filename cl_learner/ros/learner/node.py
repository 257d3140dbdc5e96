"""The lifecycle node that ties the pipeline to ROS."""

import importlib.util
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType, JumpThreshold
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.node import Node
from rclpy.parameter import Parameter

from cl_learner.errors import LearnerError, SettingsError
from cl_learner.live.context import LIVE_OPTIONS, Context
from cl_learner.live.depth_buffer import DepthBuffer
from cl_learner.live.diagnostics import release_memory
from cl_learner.live.pipeline import Pipeline
from cl_learner.ros import parameters
from cl_learner.ros.learner.fleet import Fleet
from cl_learner.ros.learner.geometry import Gravity
from cl_learner.ros.learner.inputs import Inputs, is_remapped
from cl_learner.ros.learner.outputs import Outputs
from cl_learner.ros.learner.services import Services, TeachAction
from cl_learner.ros.learner.status import Bond, Reporter
from cl_learner.ros.runner import explain_import, spin
from cl_learner.ros.server import Mailbox, Server
from cl_learner.segmentation.network import unload
from cl_learner.settings import PredictionSettings, Settings, part_of, resolve, unused_settings_note
from cl_learner.settings.node import LiveOptions
from cl_learner.storage.folder import default_folder
from cl_learner.vision.onnx_engine import OnnxEngine

_TICK_SECONDS = 0.1


class Configuration:
    """The node's parameters: where they come from, and how they change."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._shown: Settings | None = None
        given = parameters.given_values(node, Settings, LiveOptions)
        values = parameters.with_files(
            given, node.get_fully_qualified_name(), node.get_logger().warning
        )
        parameters.follow_sim_time(node, values.pop("use_sim_time", None))
        self.options = LiveOptions(**part_of(values, LiveOptions))
        self.given = {k: value for k, value in values.items() if k not in LiveOptions.model_fields}
        """The learner's settings that were asked for."""
        parameters.declare(node, resolve(**self.given), PredictionSettings.model_fields)
        parameters.declare(node, self.options, LIVE_OPTIONS)

    def change(self, changes: list[Parameter], context: Context | None) -> None:
        """Raises, and changes nothing, if a value is not valid."""
        values = {change.name: parameters.plain(change.value) for change in changes}
        given = {**self.given, **part_of(values, PredictionSettings)}
        prediction = PredictionSettings(**part_of(given, PredictionSettings))
        self.given, self.options = given, self.options.changed(values)
        if context:
            context.prediction, context.options = prediction, self.options

    def show(self, settings: Settings) -> None:
        """A stored learner brings its own settings, and parameters must say what is in force."""
        if settings is not self._shown:
            self._shown = settings
            values = settings.model_dump(mode="json", exclude=set(PredictionSettings.model_fields))
            parameters.show(self._node, values)


class LearnerNode(LifecycleNode):
    """Configuring loads the model and resumes. Only an active node takes frames and labels."""

    def __init__(self) -> None:
        super().__init__("learner")
        self._configuration = Configuration(self)
        self._pipeline: Pipeline | None = None
        self._inputs: Inputs | None = None
        self._tickers: list[Callable[[], object]] = []
        self._active = False
        self._learning = True
        self._why_unconfigured = self._waiting_for_manager()
        image, depth = map(self.resolve_topic_name, ("image", "depth"))
        late_frames = self.options.frame_buffer if self.options.use_detections else 0
        self._depths = DepthBuffer(image, depth, late_frames)
        """It outlasts a cleanup, as the CameraInfo may have been sent only once."""
        self._gravity = Gravity(self, self.options.gravity_frame)
        self._outputs = Outputs(self, self._gravity)
        self._reporter = Reporter(self)
        is_managed = not self.options.autostart and importlib.util.find_spec("bond")
        self._bond = Bond(self) if is_managed else None
        self.add_on_set_parameters_callback(self._change_parameters)
        change_state = self._service_change_state
        change_state.callback = partial(self._answer_transition, change_state.callback)
        # ROS time stops when a bag is paused, and a watchdog must not.
        self.create_timer(_TICK_SECONDS, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        backward = JumpThreshold(min_forward=None, min_backward=Duration(seconds=-1))
        self._jumps = self.get_clock().create_jump_callback(backward, post_callback=self._on_jump)

    @property
    def options(self) -> LiveOptions:
        return self._configuration.options

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        # rclpy swallows exceptions from these callbacks without a word.
        try:
            self._pipeline = live = self._open_pipeline()
            live.context.learning &= self._learning
            if self.options.fleet:
                # Refuses a strategy that cannot merge.
                live.on_trainer(lambda trainer: trainer.sharing.digest()).result()
            if not self._inputs:
                self._connect()
            if live.tracks and self._inputs:
                self._outputs.advertise_objects(self._depths.optical_frames)
                self._inputs.listen_for_depth(self._depths)
        except Exception as error:
            reason = explain_import(error) if isinstance(error, ImportError) else error
            self._why_unconfigured = f"Cannot start: {reason}"
            self.get_logger().error(self._why_unconfigured)
            self.close()
            return TransitionCallbackReturn.FAILURE
        self._why_unconfigured = self._waiting_for_manager()
        self._announce(live)
        self._configuration.show(live.model.settings)
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self._active = True
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        self._active, live = False, self._live()
        live.finish_take()
        live.pairer.clear()
        live.newest = None
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.close(patience=3600)
        unload()
        release_memory()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self._why_unconfigured = "The node was shut down. Start it again."
        return self.on_cleanup(state)

    def close(self, patience: float = 1.2) -> None:
        """The default patience fits the five seconds that launch allows."""
        pipeline, self._active = self._pipeline, False
        if pipeline:
            self._learning = pipeline.context.learning
            self._reporter.tick(pipeline, False, "")
            pipeline.close(patience)
        self._pipeline = None

    def _answer_transition(self, change_state: Callable, request: Any, response: Any) -> Any:
        """rclpy raises at a transition that the state does not have, which would end the node."""
        try:
            return change_state(request, response)
        except RuntimeError:
            asked, state = request.transition, self._state_machine.current_state[1]
            hint = " Under a lifecycle manager, set autostart to false." * self.options.autostart
            self.get_logger().warning(
                f"The {state} node has no transition {asked.label or asked.id}.{hint}"
            )
            response.success = False
            return response

    def _waiting_for_manager(self) -> str:
        name = self.get_fully_qualified_name()
        return f"The node is not configured: ros2 lifecycle set {name} configure."

    def _change_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            self._configuration.change(changes, self._pipeline.context if self._pipeline else None)
        except SettingsError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _open_pipeline(self) -> Pipeline:
        options, outputs = self.options, self._outputs
        if options.use_detections and not outputs.vision:
            raise SettingsError("use_detections needs the vision_msgs package")
        folder = Path(options.snapshot_dir or default_folder(self.get_fully_qualified_name()))
        robot = f"{socket.gethostname()}:{self.get_fully_qualified_name()}"
        context = Context(
            self._configuration.given, options, self.get_logger(), robot, self._depths
        )
        return Pipeline(context, folder, outputs)

    def _connect(self) -> None:
        """Services appear only once the model is loaded, so a client that finds one can use it."""
        mailbox = Mailbox(self)
        self._inputs = Inputs(
            self,
            lambda: self._pipeline if self._active else None,
            self._outputs.vision if self.options.use_detections else None,
        )
        self._tickers.append(TeachAction(self, self._live_active, mailbox).tick)
        server = Server(self, mailbox, self.options.remote_access)
        Services(server, self._live, self._live_active, self._gravity)
        if self.options.fleet:
            self._tickers.append(Fleet(self, self.options, self._live, mailbox).tick)

    def _announce(self, live: Pipeline) -> None:
        log, model, settings = self.get_logger(), live.model, live.model.settings
        log.info(
            f"{settings.strategy} learner with {len(model.classes)} classes, on the recipe "
            f"{settings.recipe_name}; its folder is {live.folder.path}."
            + (" It keeps a few pictures of each take." if settings.keep_pictures else "")
            + (" It finds what it is taught." if model.finder else "")
        )
        if note := unused_settings_note(settings):
            log.warning(note)
        if not live.context.learning:
            log.warning("Learning is still paused. To go on, call ~/set_learning with true.")
        if self.options.remote_access:
            log.warning("remote_access is on: any node can read its pictures and snapshots.")
        for topic, switch, is_on in (
            ("detections", "use_detections", self.options.use_detections),
            ("depth", "find", live.tracks),
        ):
            if not is_on and is_remapped(self, topic):
                remapped = self.resolve_topic_name(topic)
                log.warning(f"{remapped} is not used: that takes {switch}:=true.")

    def _live(self) -> Pipeline:
        if not self._pipeline:
            raise LearnerError("the learner is not configured")
        return self._pipeline

    def _live_active(self) -> Pipeline:
        if not self._active:
            raise LearnerError("the learner is not active")
        return self._live()

    def _tick(self) -> None:
        if self._bond:
            self._bond.beat(self._active)
        if not (live := self._pipeline) or not self._inputs:
            self._reporter.tick_unconfigured(self._why_unconfigured)
            return
        live.tick()
        self._inputs.tick(live)
        if (vision := self._outputs.vision) and vision.wants_3d:
            self._gravity.listen()
        self._configuration.show(live.model.settings)
        for tick in self._tickers:
            tick()
        self._reporter.tick(live, self._active, self._inputs.problem)

    def _on_jump(self, _: object) -> None:
        if self._pipeline:
            self._pipeline.pairer.clear()


def run() -> int:
    OnnxEngine.shares_cores = True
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
