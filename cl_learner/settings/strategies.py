"""Each strategy's own settings. `config/<strategy>.yaml` holds those in which it differs."""

from typing import Literal

from cl_learner.settings.options import Options, setting

StrategyName = Literal["analytic", "cwr", "bocl", "naive", "cumulative", "replay", "ncm", "slda"]


class StrategySettings(Options):
    """Every strategy has these."""

    strategy: StrategyName = setting("analytic", "The learning method.")
    seed: int = setting(0, "Seeds every random choice.", ge=0)
    experience_size: int = setting(10, "Samples in one update.", ge=1, le=1000)
    novelty_margin: float = setting(
        1.25, "How far past the expected distance is still known.", gt=0
    )


class ClosedFormSettings(StrategySettings):
    """For `analytic`, `ncm` and `slda`, and for the novelty threshold on `frozen_features`."""

    shrinkage: float = setting(
        0.3, "analytic, slda: how far the covariance is drawn toward a sphere.", gt=0
    )
    view_spread: float = setting(0.08, "The least squared distance assumed between views.", gt=0)
    sharpness: float = setting(13.0, "analytic, ncm: turns similarities into scores.", gt=0)
    altered_views: int = setting(
        8, "analytic: altered copies that it makes of a kept picture. 0 is none.", ge=0, le=64
    )
    novelty_rule: Literal["angle", "distance"] = setting(
        "angle", "analytic: how it tells unknown objects."
    )
    allow_int8: bool = setting(True, "Let the auto engine run ResNet-18 in int8 on an x86 CPU.")


class GradientSettings(StrategySettings):
    """For every strategy that trains a network."""

    frozen_features: bool = setting(
        True,
        "Freeze the backbone, store its features for training, and normalise the head. "
        "false fine-tunes it, with the defaults in config/finetune/.",
    )
    adapter_size: int = setting(
        0,
        "With frozen_features: units of a trained layer below the head. 0 is none.",
        ge=0,
        le=4096,
    )
    adapter_lr: float = setting(0.01, "That layer's learning rate.", ge=0)
    optimizer: Literal["sgd", "adam"] = setting("sgd", "The optimizer.")
    backbone_lr: float = setting(0.02, "The backbone's learning rate. 0 freezes it.", ge=0)
    head_lr: float = setting(0.05, "The head's learning rate.", gt=0)
    momentum: float = setting(0.0, "SGD momentum.", ge=0, lt=1)
    clip_norm: float = setting(0.0, "The largest gradient norm. 0 is off.", ge=0)
    frozen_stages: int = setting(0, "Leading backbone stages that are not trained.", ge=0)
    freeze_batch_norm: bool = setting(True, "Keep BatchNorm's pretrained statistics.")
    flip: bool = setting(False, "Train on mirrored images too.")
    head_rows: int = setting(10, "Rows that the head starts with. It grows past them.", ge=2)
    session_steps: int = setting(
        0,
        "The fewest training steps at a session's end. cwr and replay spend them on replay.",
        ge=0,
    )


class ReplaySettings(GradientSettings):
    """For `replay` and `cwr`."""

    memory_size: int = setting(1000, "Samples in both memories. 0 is none.", ge=0)
    class_slots: int = setting(100, "The most main-memory samples of one class.", ge=1)
    balanced_memory: bool = setting(True, "Give each class the same room.")
    temporary_memory: bool = setting(True, "Replay only earlier sessions.")
    first_session_passes: int = setting(2, "Passes over a first-session batch.", ge=1)
    passes: int = setting(1, "Passes over any later batch.", ge=1)
    replay_batch: int = setting(
        0, "Replayed samples in a step. 0 is as many as there are new ones.", ge=0, le=4096
    )
    replay_at_once: bool = setting(
        False, "Fill free main-memory slots at once, and draw evenly by class."
    )
    min_session_slots: int = setting(
        0, "The fewest samples of a class that a session renews.", ge=0
    )
    session_limit: int = setting(0, "End a session at this size. 0 is off.", ge=0)
    warm_rows: bool = setting(
        False, "Start a new class from the row of the class that it is taken for."
    )


class CwrSettings(ReplaySettings):
    """For `cwr` alone."""

    past_limit: int = setting(0, "Cap on a class's past count. 0 is off.", ge=0)


class SessionSettings(GradientSettings):
    """For `naive`, `cumulative` and `bocl`, which train at a session's end."""

    epochs: int = setting(0, "Passes at a session's end. 0 makes naive online.", ge=0)
    first_session_lr_scale: float = setting(
        1.0, "Multiplies both rates in the first three quarters of the first session.", gt=0
    )
    batch_size: int = setting(32, "Mini-batch of training at a session's end.", ge=1, le=4096)
    crop_padding: int = setting(
        0, "Train on pictures shifted at random by up to this many pixels.", ge=0, le=128
    )
    session_buffer: int = setting(1000, "Samples held for training at a session's end.", ge=1)
    sampling: Literal["all", "random", "hard", "misclassified"] = setting(
        "all", "Which samples of a session, after the first, are trained on."
    )
    sample_count: int = setting(1000, "How many, unless sampling is all.", ge=1)


class BoclSettings(SessionSettings):
    """For `bocl` alone."""

    plc_weight: float = setting(10.0, "Lambda, the weight of pillar consolidation.", ge=0)
    cpl_weight: float = setting(10.0, "Gamma, the weight of the contrastive term.", ge=0)
    pillars: int = setting(0, "How many. 0 is sqrt(samples x classes / 2).", ge=0, le=10_000)
    pillar_batch: int = setting(0, "Pillars drawn for each step. 0 is all.", ge=0)
    pillar_selection: Literal["som", "random"] = setting("som", "How pillars are chosen.")
    variance_weights: bool = setting(True, "Weigh features by inverse variance.")
    class_pillars: int = setting(
        0, "Further pillars kept, and rehearsed with their label, for each class.", ge=0
    )


OWN_SETTINGS: dict[str, type[StrategySettings]] = {
    "analytic": ClosedFormSettings,
    "ncm": ClosedFormSettings,
    "slda": ClosedFormSettings,
    "replay": ReplaySettings,
    "cwr": CwrSettings,
    "naive": SessionSettings,
    "cumulative": SessionSettings,
    "bocl": BoclSettings,
}


def is_closed_form(strategy: str) -> bool:
    return OWN_SETTINGS.get(strategy) is ClosedFormSettings
