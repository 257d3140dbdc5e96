"""All groups as one flat set of names, which is how Python, ROS and the command line take them."""

from collections.abc import Mapping
from typing import Any

from cl_learner.errors import SettingsError
from cl_learner.settings.files import PRESETS, read_values
from cl_learner.settings.general import (
    NOT_GIVEN,
    WEIGHTS_OF,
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
    is_closed_form,
)

_BACKBONE_TRAINING = {"backbone_lr", "frozen_stages", "freeze_batch_norm", "flip", "crop_padding"}
_ADAPTER = {"adapter_size", "adapter_lr"}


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
    """The defaults are the default strategy's. `resolve` gives those of any other."""

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        if self.find and not self.keeps_features:
            raise SettingsError("find needs a frozen backbone: set frozen_features to true")
        if self.find and not self.keep_pictures:
            raise SettingsError("find learns from the kept pictures: set keep_pictures to true")

    @property
    def keeps_features(self) -> bool:
        """Whether its backbone is frozen, so that lessons can hold their features."""
        return is_closed_form(self.strategy) or self.frozen_features


def resolve(**values: Any) -> Settings:
    """The settings of a new learner: the values, on top of their strategy's preset."""
    chosen = GradientSettings(**part_of(values, GradientSettings))
    strategy, frozen = chosen.strategy, chosen.frozen_features
    folder = PRESETS if frozen or is_closed_form(strategy) else PRESETS / "finetune"
    return Settings(**{**read_values(folder / f"{strategy}.yaml"), **values})


def resolve_stored(stored: Settings, given: Mapping[str, Any]) -> Settings:
    """The settings of a stored learner: the given values on top of its own, never a preset's."""
    values = {**stored.model_dump(exclude=set(MachineSettings.model_fields)), **given}
    for backbone, weights in WEIGHTS_OF.items():
        file = getattr(stored, weights)
        replaced = values[backbone] != getattr(stored, backbone)
        if replaced or (file == NOT_GIVEN and backbone in given):
            file = ""
        values[weights] = given.get(weights) or file
    return Settings(**values)


def unused_settings_note(settings: Settings) -> str:
    """Names the settings that were changed in vain. Empty if there are none."""
    own, frozen = OWN_SETTINGS.get(settings.strategy, Settings), settings.keeps_features
    closed_form = is_closed_form(settings.strategy)
    preset = resolve(strategy=settings.strategy, frozen_features=frozen)
    foreign = {name for group in OWN_SETTINGS.values() for name in group.model_fields}
    foreign -= own.model_fields.keys()
    if not frozen:
        foreign |= {"joined_backbone", *_ADAPTER}
    elif not closed_form:
        foreign = (foreign - ClosedFormSettings.model_fields.keys()) | _BACKBONE_TRAINING
    unused = sorted(name for name in foreign if getattr(settings, name) != getattr(preset, name))
    notes = []
    if unused:
        notes.append(f"The {settings.strategy} strategy does not use {', '.join(unused)}.")
    if not closed_form and _BACKBONE_TRAINING.intersection(unused):
        notes.append("To fine-tune the backbone, set frozen_features to false.")
    if settings.learn_from_tracks and not settings.find:
        notes.append("learn_from_tracks does nothing without find.")
    return " ".join(notes)
