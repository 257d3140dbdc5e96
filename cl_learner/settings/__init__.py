"""Typed settings: the one source of ROS parameters, command-line options and the reference."""

from cl_learner.settings.combined import (
    Settings,
    resolve,
    resolve_stored,
    unused_settings_note,
)
from cl_learner.settings.config import read_config
from cl_learner.settings.files import PRESETS, parse_assignments
from cl_learner.settings.general import (
    NOT_GIVEN,
    WEIGHTS_OF,
    FindSettings,
    MachineSettings,
    MemorySettings,
    PredictionSettings,
)
from cl_learner.settings.options import Options, part_of, setting, unknown_setting
from cl_learner.settings.recipe import Recipe
from cl_learner.settings.strategies import StrategyName

__all__ = [
    "NOT_GIVEN",
    "PRESETS",
    "WEIGHTS_OF",
    "FindSettings",
    "MachineSettings",
    "MemorySettings",
    "Options",
    "PredictionSettings",
    "Recipe",
    "Settings",
    "StrategyName",
    "parse_assignments",
    "part_of",
    "read_config",
    "resolve",
    "resolve_stored",
    "setting",
    "unknown_setting",
    "unused_settings_note",
]
