"""The learner node's parameters: where they come from, and how they change."""

from pathlib import Path
from typing import Any

import pydantic
from rclpy.node import Node
from rclpy.parameter import Parameter

from cl_learner.errors import SettingsError
from cl_learner.live.context import LIVE_OPTIONS, Context
from cl_learner.ros import parameters
from cl_learner.settings import PredictionSettings, Settings, part_of, resolve
from cl_learner.settings.config import read_node_config, read_parameters
from cl_learner.settings.node import LiveOptions


class Configuration:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._shown: Settings | None = None
        values = self._read()
        self._follow_sim_time(values.pop("use_sim_time", None))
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

    def _read(self) -> dict[str, Any]:
        """Single parameters override `params_file`, and both override `config`."""
        name, warn = self._node.get_fully_qualified_name(), self._node.get_logger().warning
        values = parameters.given_values(self._node, Settings, LiveOptions)
        if file := values.get("params_file"):
            values = {**read_parameters(Path(str(file)).expanduser(), name, warn), **values}
        if config := values.get("config"):
            values = {**read_node_config(str(config), name, warn), **values}
        return values

    def _follow_sim_time(self, from_file: object) -> None:
        if from_file is None or "use_sim_time" in self._node._parameter_overrides:
            return
        try:
            value = pydantic.TypeAdapter(bool).validate_python(from_file)
        except pydantic.ValidationError:
            raise SettingsError(f"use_sim_time must be true or false, not {from_file!r}") from None
        self._node.set_parameters([Parameter("use_sim_time", value=value)])
