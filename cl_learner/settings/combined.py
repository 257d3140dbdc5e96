"""All groups as one flat set of names, which is how Python, ROS and the command line take them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cl_learner.errors import SettingsError
from cl_learner.settings.files import PRESETS, read_values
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
    GradientSettings,
    StrategySettings,
    is_closed_form,
)

_FORMER_PRESETS = {"accurate": "accurate_224"}
_BACKBONE_TRAINING = {"backbone_lr", "frozen_stages", "freeze_batch_norm", "flip", "crop_padding"}
_ADAPTER = {"adapter_size", "adapter_lr"}
_LAYER_LISTS = {"stages", "grids", "stage_weights"}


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

    @property
    def keeps_features(self) -> bool:
        """Whether its backbone is frozen, so that lessons can hold their features."""
        return is_closed_form(self.strategy) or self.frozen_features


def resolve(**values: Any) -> Settings:
    """The settings of a new learner: the values, on top of their strategy's preset."""
    strategy = StrategySettings(**part_of(values, StrategySettings)).strategy
    preset, finetuning = (PRESETS / folder / f"{strategy}.yaml" for folder in ("", "finetune"))
    if finetuning.is_file() and _written_for_finetuning(values):
        preset = finetuning
    return Settings(**{**read_values(preset), **values})


def _written_for_finetuning(values: Mapping[str, Any]) -> bool:
    """Whether they need the presets in finetune/, which were the first release's defaults."""
    if "frozen_features" in values:
        return not GradientSettings(frozen_features=values["frozen_features"]).frozen_features
    lists = values.keys() & _LAYER_LISTS
    is_resnet = "resnet" in str(values.get("backbone", Recipe().backbone))
    fits_default_layers = lists == _LAYER_LISTS or (is_resnet and not lists)
    return bool(values.keys() & _BACKBONE_TRAINING) or not fits_default_layers


def resolve_stored(stored: Settings, given: Mapping[str, Any]) -> Settings:
    """The settings of a stored learner: the given values on top of its own, never a preset's."""
    values = stored.model_dump(exclude=set(MachineSettings.model_fields))
    for name in ("weights", "joined_weights"):
        if (file := getattr(stored, name)) and Path(file).expanduser().is_file():
            values[name] = file
    return Settings(**{**values, **as_meant_for(stored, given)})


def as_meant_for(stored: Settings, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """A learner that a preset made before its recipe changed still opens under that preset."""
    preset = _changed_preset(stored, given)
    return {key: value for key, value in given.items() if key not in preset or preset[key] != value}


def _changed_preset(stored: Settings, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """Today's values of the preset that `given` comes from, if `stored` has its former ones."""
    # The first setting alone would be someone's own choice.
    if not stored.keeps_features and given.get("frozen_features") and "altered_views" in given:
        return read_values(PRESETS / f"{stored.strategy}.yaml")
    for name, former in _FORMER_PRESETS.items():
        preset, old = (read_values(PRESETS / f"{each}.yaml") for each in (name, former))
        names_preset = part_of(given, Recipe).items() >= part_of(preset, Recipe).items()
        if names_preset and stored.backbone == old["backbone"] and not stored.joined_backbone:
            return preset
    return {}


def unused_settings_note(settings: Settings) -> str:
    """Names the settings of other strategies that were changed in vain. Empty if there are none."""
    own, frozen = OWN_SETTINGS.get(settings.strategy, Settings), settings.keeps_features
    closed_form = is_closed_form(settings.strategy)
    preset = resolve(strategy=settings.strategy, frozen_features=frozen and not closed_form)
    foreign = {name for group in OWN_SETTINGS.values() for name in group.model_fields}
    foreign -= own.model_fields.keys()
    if not frozen:
        foreign |= {"joined_backbone", *_ADAPTER}
    elif not closed_form:
        foreign = (foreign - ClosedFormSettings.model_fields.keys()) | _BACKBONE_TRAINING
    unused = sorted(name for name in foreign if getattr(settings, name) != getattr(preset, name))
    return f"The {settings.strategy} strategy does not use {', '.join(unused)}." if unused else ""
