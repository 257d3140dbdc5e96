"""The settings of the machine, the memory, finding and predictions, whatever the strategy."""

from typing import Literal

from cl_learner.settings.options import Options, setting

WEIGHTS_OF = {"backbone": "weights", "joined_backbone": "joined_weights"}
NOT_GIVEN = "(not given)"
"""In place of a file, for a backbone that only a stored learner names: it is not downloaded."""


class MachineSettings(Options):
    """These describe the machine, so a snapshot does not bring them along."""

    weights: str = setting("", "A local weights file for the backbone. Empty downloads them.")
    joined_weights: str = setting("", "The same for joined_backbone.")
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "Where the backbone runs.")
    engine: Literal["auto", "int8", "onnx", "torch"] = setting(
        "auto",
        "What runs a frozen backbone. int8 and onnx (float32) are ONNX Runtime on a CPU. "
        "auto is torch on CUDA, and otherwise follows allow_int8.",
    )
    threads: int = setting(
        0, "CPU threads for the backbone. 0 heeds OMP_NUM_THREADS, or chooses.", ge=0
    )
    max_snapshot_mb: int = setting(
        2048, "A larger snapshot is not read, and a lesson that would make one is refused.", ge=1
    )
    learn_from_tracks: bool = setting(
        False, "With find: keep, unasked, pictures of tracked objects in views that were missed."
    )


class MemorySettings(Options):
    """What is kept of the lessons."""

    max_classes: int = setting(1000, "Teaching more classes than this is refused.", ge=1)
    max_class_frames: int = setting(
        10_000,
        "A model uses so many frames of a class, shared among its takes. A longer take is thinned.",
        ge=10,
    )
    keep_pictures: bool = setting(True, "Keep a few pictures of each take.")


class FindSettings(Options):
    """Finding objects anywhere in the frame."""

    find: bool = setting(False, "Find the objects in a frame. It needs a frozen backbone.")
    find_size: int = setting(
        640, "A 4:3 frame is searched at this width, and others at the same area.", ge=128, le=1280
    )
    find_scenes: int = setting(44, "Practice scenes that a detector is fitted on.", ge=4, le=200)


class PredictionSettings(Options):
    """These may change at any time."""

    reject_share: float = setting(
        0.1,
        "About this share of taught objects may be called unknown. More catches more strangers.",
        gt=0,
        lt=1,
    )
    novelty_threshold: float = setting(
        0.5, "Above this novelty an object is unknown. 0.5 is the calibrated threshold.", ge=0, le=1
    )
    top_classes: int = setting(5, "Classes listed in a prediction.", ge=1, le=1000)
