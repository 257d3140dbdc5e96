"""All groups as one flat set of names, which is how Python, ROS and the command line take them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cl_learner.errors import SettingsError
from cl_learner.settings.files import PRESETS, read_config
from cl_learner.settings.general import (
    FindSettings,
    MachineSettings,
    MemorySettings,
    PredictionSettings,
)
from cl_learner.settings.options import part_of
from cl_learner.settings.recipe import Recipe
from cl_learner.settings.strategies import (
    OWN_SETTINGS,
    BoclSettings,
    ClosedFormSettings,
    CwrSettings,
    StrategySettings,
    is_closed_form,
)

_FORMER_PRESETS = {"accurate": "accurate_224"}


class Settings(
    BoclSettings,
    CwrSettings,
    ClosedFormSettings,
    PredictionSettings,
    FindSettings,
    MemorySettings,
    MachineSettings,
    Recipe,
):
    """A new learner gets `config/<strategy>.yaml` on top of the defaults here.

    A stored one gets them for the settings that it lacks, so they keep to the released behaviour.
    """

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        if self.find and self.strategy != "analytic":
            raise SettingsError(f"the {self.strategy} strategy cannot find objects; analytic can")
        if self.find and not self.keep_pictures:
            raise SettingsError("find learns from the kept pictures: set keep_pictures to true")


def resolve(**values: Any) -> Settings:
    """The settings of a new learner: the values, on top of their strategy's preset."""
    strategy = StrategySettings(**part_of(values, StrategySettings)).strategy
    return Settings(**{**read_config(PRESETS / f"{strategy}.yaml"), **values})


def resolve_stored(stored: Settings, given: Mapping[str, Any]) -> Settings:
    """The settings of a stored learner: the given values on top of its own, never a preset's."""
    values = stored.model_dump(exclude=set(MachineSettings.model_fields))
    for name in ("weights", "joined_weights"):
        if (file := getattr(stored, name)) and Path(file).expanduser().is_file():
            values[name] = file
    return Settings(**{**values, **as_meant_for(stored, given)})


def as_meant_for(stored: Settings, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """A learner that a preset made before its recipe changed still opens under that preset."""
    for name, former in _FORMER_PRESETS.items():
        preset, old = (read_config(PRESETS / f"{each}.yaml") for each in (name, former))
        names_preset = part_of(given, Recipe).items() >= part_of(preset, Recipe).items()
        if names_preset and stored.backbone == old["backbone"] and not stored.joined_backbone:
            return {key: value for key, value in given.items() if preset.get(key) != value}
    return given


def unused_settings_note(settings: Settings) -> str:
    """Names the settings of other strategies that were changed in vain. Empty if there are none."""
    own, preset = OWN_SETTINGS.get(settings.strategy, Settings), resolve(strategy=settings.strategy)
    foreign = {name for group in OWN_SETTINGS.values() for name in group.model_fields}
    foreign |= set() if is_closed_form(settings.strategy) else {"joined_backbone"}
    foreign -= own.model_fields.keys()
    unused = sorted(name for name in foreign if getattr(settings, name) != getattr(preset, name))
    return f"The {settings.strategy} strategy does not use {', '.join(unused)}." if unused else ""
