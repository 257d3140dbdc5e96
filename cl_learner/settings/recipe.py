"""A recipe: all that turns a picture into features. It has a name, and never changes."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

import pydantic

from cl_learner.settings.options import Options, setting


@dataclass(frozen=True)
class Constants:
    """Part of every recipe's name. Stored features need these, so other values need a setting."""

    resizing: str = "stretch; cubic, or linear and then halved by area"
    contrast_mean: float = 0.45
    contrast_spread: float = 0.25
    contrast_floor: float = 0.02
    window_reach: float = 0.7
    window_deviation: float = 0.45


CONSTANTS = Constants()


class Recipe(Options):
    """What was learned under other values is of no use until `cl-learner upgrade` moves it."""

    backbone: str = setting("resnet18.a1_in1k", "A timm model name, or facebook/dinov2-small.")
    image_size: int = setting(128, "Images are resized to this square.", ge=16, le=1024)
    upscale: int = setting(
        0, "Then enlarged to this square by nearest neighbour. 0 is off.", ge=0, le=1024
    )
    normalize_contrast: bool = setting(True, "Even out each image's brightness and contrast.")
    stages: tuple[int, ...] = setting(
        (1, 2, 3, 4), "Backbone stages that give features, from 0. Empty means the last."
    )
    grids: tuple[int, ...] = setting(
        (1, 2, 1, 1), "For each stage, the side of the grid it is pooled on. Empty means 1."
    )
    pooling: Literal["centre", "centre_mean", "mean"] = setting(
        "centre",
        "How a stage is pooled: by root mean square or by mean, favouring the picture's middle; "
        "or evenly.",
    )
    stage_weights: tuple[float, ...] = setting(
        (1.0, 1.0, 1.0, 0.5), "For each stage, the length its features get. Empty keeps them raw."
    )
    output_weight: float = setting(
        0.0, "Beside weighted stages, the length of the backbone's own output. 0 omits it.", ge=0
    )
    joined_backbone: str = setting(
        "", "With a frozen backbone: a ResNet whose default features are added. Empty is none."
    )

    @pydantic.field_validator("stages", "grids", "stage_weights")
    @classmethod
    def _check_lists(cls, values: tuple, info: pydantic.ValidationInfo) -> tuple:
        if info.field_name == "stages":
            if list(values) != sorted(set(values)) or any(stage < 0 for stage in values):
                raise ValueError("stages must rise from 0 or more")
        elif values and len(values) != max(1, len(info.data.get("stages", values))):
            raise ValueError("give one value for each of stages, or an empty list")
        elif any(not 0 < value <= 8 for value in values):
            raise ValueError("each value must be above 0 and at most 8")
        return values

    @property
    def recipe_values(self) -> dict[str, Any]:
        # A recipe that joins nothing keeps the name that it had before joining existed.
        names = Recipe.model_fields.keys() - (() if self.joined_backbone else {"joined_backbone"})
        return self.model_dump(mode="json", include=names)

    @property
    def recipe_name(self) -> str:
        """Derived from the contents, so that one name can never mean two recipes."""
        contents = json.dumps([self.recipe_values, asdict(CONSTANTS)], sort_keys=True)
        digest = hashlib.sha256(contents.encode()).hexdigest()[:8]
        return f"{self.backbone.rpartition('/')[2]}-{self.image_size}px-{digest}"
