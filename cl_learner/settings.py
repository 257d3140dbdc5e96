"""Typed settings: the one source of ROS parameters, command-line options and the reference."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_origin

import pydantic
import yaml
from pydantic import Field

from cl_learner.errors import SettingsError

PRESETS = Path(__file__).parent / "presets"
MAX_CONFIG_BYTES = 100_000

StrategyName = Literal["analytic", "cwr", "bocl", "naive", "cumulative", "replay", "ncm", "slda"]

_O = TypeVar("_O", bound="Options")


def setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Options(pydantic.BaseModel):
    """A frozen, validated group of settings whose errors are ours."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        validate_default=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise SettingsError("; ".join(map(self._explain, error.errors()))) from None

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _read_text(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        """People type text. pydantic converts all of it but lists, and choices in capitals."""
        field = cls.model_fields[str(info.field_name)]
        if get_origin(field.annotation) is Literal and isinstance(value, str):
            return value.lower()
        if isinstance(field.default, tuple) and isinstance(value, str | int | float):
            return str(value).strip("[] ").replace(",", " ").split()
        return value

    def changed(self: _O, values: Mapping[str, Any]) -> _O:
        """A validated copy, with those of the values that belong to this group."""
        own = {name: value for name, value in values.items() if name in type(self).model_fields}
        return type(self)(**{**self.model_dump(), **own})

    @classmethod
    def _explain(cls, problem: Any) -> str:
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            return unknown_setting(name, cls.model_fields)
        return f"setting {name} = {problem['input']!r:.80}: {problem['msg']}"


def unknown_setting(name: str, known: Iterable[str]) -> str:
    guesses = difflib.get_close_matches(name.lower(), list(known), n=1)
    return f"unknown setting {name!r}" + (f" (did you mean {guesses[0]}?)" if guesses else "")


class Settings(Options):
    """Defaults here are `analytic`'s; `config/<strategy>.yaml` overrides them for the others."""

    strategy: StrategyName = setting("analytic", "The learning method.")
    seed: int = setting(0, "Seeds every random choice.", ge=0)
    experience_size: int = setting(10, "Samples in one update.", ge=1, le=1000)
    max_classes: int = setting(1000, "Teaching more classes than this is refused.", ge=1)
    max_snapshot_mb: int = setting(2048, "Larger snapshots are refused.", ge=1)
    novelty_threshold: float = setting(
        0.5, "Above this novelty an object is unknown. 0.5 is the learner's own line.", ge=0, le=1
    )
    top_classes: int = setting(5, "Classes listed in a prediction.", ge=1, le=1000)

    backbone: str = setting("resnet18.a1_in1k", "A timm model name, or facebook/dinov2-small.")
    weights: str = setting("", "A local weights file for the backbone. Empty downloads them.")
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
    pooling: Literal["centre", "mean"] = setting(
        "centre", "How a stage is pooled: favouring the picture's middle, or evenly."
    )
    stage_weights: tuple[float, ...] = setting(
        (1.0, 1.0, 1.0, 0.5), "For each stage, the length its features get. Empty keeps them raw."
    )
    output_weight: float = setting(
        0.0, "Beside weighted stages, the length of the backbone's own output. 0 omits it.", ge=0
    )
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "Where the backbone runs.")
    engine: Literal["auto", "onnx", "torch"] = setting(
        "auto", "What runs a frozen backbone. auto is ONNX Runtime on a CPU and torch on CUDA."
    )
    threads: int = setting(0, "CPU threads for the backbone. 0 is the library's choice.", ge=0)

    shrinkage: float = setting(
        1.0, "analytic, slda: how far the covariance is drawn toward a sphere.", gt=0
    )
    view_spread: float = setting(
        0.08, "analytic, ncm, slda: the least squared distance assumed between views.", gt=0
    )
    novelty_margin: float = setting(
        1.25, "How far past the expected distance is still known.", gt=0
    )
    sharpness: float = setting(13.0, "analytic, ncm: turns similarities into scores.", gt=0)
    undo_takes: int = setting(100, "analytic, ncm, slda: takes that can be undone.", ge=1)
    undo_frames: int = setting(5000, "analytic, ncm, slda: frames those takes may hold.", ge=1)

    optimizer: Literal["sgd", "adam"] = setting("sgd", "Gradient strategies: the optimizer.")
    backbone_lr: float = setting(0.02, "The backbone's learning rate. 0 freezes it.", ge=0)
    head_lr: float = setting(0.05, "The head's learning rate.", gt=0)
    momentum: float = setting(0.0, "SGD momentum.", ge=0, lt=1)
    clip_norm: float = setting(0.0, "The largest gradient norm. 0 is off.", ge=0)
    frozen_stages: int = setting(0, "Leading backbone stages that are not trained.", ge=0)
    freeze_batch_norm: bool = setting(True, "Keep BatchNorm's pretrained statistics.")
    flip: bool = setting(False, "Train on mirrored images too.")
    head_rows: int = setting(10, "Rows that the head starts with. It grows past them.", ge=2)

    memory_size: int = setting(1000, "cwr, replay: pictures in both memories. 0 is none.", ge=0)
    class_slots: int = setting(
        100, "cwr, replay: the most main-memory pictures of one class.", ge=1
    )
    balanced_memory: bool = setting(True, "cwr, replay: give each class the same room.")
    temporary_memory: bool = setting(True, "cwr, replay: replay only earlier sessions.")
    first_session_passes: int = setting(2, "cwr, replay: passes over a first-session batch.", ge=1)
    replay_at_once: bool = setting(
        False, "cwr, replay: fill free main-memory slots at once, and draw evenly by class."
    )
    min_session_slots: int = setting(
        0, "cwr, replay: the fewest pictures of a class that a session renews.", ge=0
    )
    session_limit: int = setting(0, "cwr, replay: end a session at this size. 0 is off.", ge=0)
    warm_rows: bool = setting(
        False, "cwr, replay: start a new class from the row of the class that it is taken for."
    )
    past_limit: int = setting(0, "cwr: cap on a class's past count. 0 is off.", ge=0)

    epochs: int = setting(
        0, "bocl, naive, cumulative: passes at a session's end. 0 makes naive online.", ge=0
    )
    session_steps: int = setting(
        0,
        "The fewest training steps at a session's end. cwr and replay spend them on replay.",
        ge=0,
    )
    first_session_lr_scale: float = setting(
        1.0, "Multiplies both rates in the first three quarters of the first session.", gt=0
    )
    batch_size: int = setting(32, "Mini-batch of training at a session's end.", ge=1, le=4096)
    session_buffer: int = setting(1000, "Pictures held for training at a session's end.", ge=1)
    sampling: Literal["all", "random", "hard", "misclassified"] = setting(
        "all", "Which pictures of a session, after the first, are trained on."
    )
    sample_count: int = setting(1000, "How many, unless sampling is all.", ge=1)
    plc_weight: float = setting(10.0, "bocl: lambda, the weight of pillar consolidation.", ge=0)
    cpl_weight: float = setting(10.0, "bocl: gamma, the weight of the contrastive term.", ge=0)
    pillars: int = setting(0, "bocl: how many. 0 is sqrt(samples x classes / 2).", ge=0, le=10_000)
    pillar_batch: int = setting(0, "bocl: pillars drawn for each step. 0 is all.", ge=0)
    pillar_selection: Literal["som", "random"] = setting("som", "bocl: how pillars are chosen.")
    variance_weights: bool = setting(True, "bocl: weigh features by inverse variance.")
    class_pillars: int = setting(
        0, "bocl: further pillars kept, and rehearsed with their label, for each class.", ge=0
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


FEATURE_SETTINGS = (
    "backbone",
    "image_size",
    "upscale",
    "normalize_contrast",
    "stages",
    "grids",
    "pooling",
    "stage_weights",
    "output_weight",
)
"""These define the features, so what was learned under other values is of no use."""

MACHINE_SETTINGS = ("weights", "device", "engine", "threads", "max_snapshot_mb")
"""These describe the machine, so a snapshot does not bring them along."""

LIVE_SETTINGS = ("novelty_threshold", "top_classes")
"""These may change at any time."""


def resolve(**values: Any) -> Settings:
    """Validate the values, on top of their strategy's preset."""
    strategy = Settings(strategy=values.get("strategy", "analytic")).strategy
    return Settings(**{**read_config(PRESETS / f"{strategy}.yaml"), **values})


def read_config(source: str | Path) -> dict[str, Any]:
    """Read a YAML file, or a preset by its name. A ROS parameter file will do."""
    candidates = (Path(source), PRESETS / source, PRESETS / f"{source}.yaml")
    path = next((path for path in candidates if path.is_file()), None)
    if path is None:
        raise SettingsError(f"there is no config file or preset named {source}")
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise SettingsError(f"{path} is over the limit of {MAX_CONFIG_BYTES:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"cannot read {path} as UTF-8 text: {error}") from error
    values = _parse_yaml(text.expandtabs(2), str(path))
    if not values or not isinstance(values, dict):
        raise SettingsError(f"{path} must hold lines of the form 'name: value'")
    while len(values) == 1 and isinstance(inner := next(iter(values.values())), dict):
        values = inner
    return {str(name).lower(): value for name, value in values.items()}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise SettingsError(f"expected KEY=VALUE, not {assignment!r}")
        values[name.strip()] = text.strip()
    return values


def _parse_yaml(text: str, source: str) -> Any:
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
            raise SettingsError(f"{source} uses YAML aliases, which are not supported")
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise SettingsError(f"{source} is not valid YAML: {error}") from error
