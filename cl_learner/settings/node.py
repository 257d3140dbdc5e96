"""The node's own settings, beside the learner's."""

import pydantic

from cl_learner.inputs import Region, region_of
from cl_learner.settings.options import Options, setting


class LiveOptions(Options):
    config: str = setting("", "A YAML file or preset name. Other parameters override it.")
    params_file: str = setting("", "A ROS parameter file. This node's part overrides `config`.")
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
    snapshot_dir: str = setting("", "Empty means ~/.ros/cl_learner/NAMESPACE/NODE.")
    autosave: bool = setting(True, "Store every change, and resume at start.")
    record_bag: str = setting("", "A bag of what is taught. If it exists, NAME-2 and so on.")
    remote_access: bool = setting(
        False, "Let any node read pictures, and copy or delete snapshots."
    )
    backlog_limit: int = setting(512, "Labelled frames that may wait.", ge=4, le=100_000)
    frame_buffer: int = setting(150, "Frames kept for late labels and boxes.", ge=1, le=10_000)
    label_timeout: float = setting(5.0, "Seconds that a label waits for its frame.", gt=0)
    use_detections: bool = setting(False, "Name, track and teach the boxes on `detections`.")
    fleet: bool = setting(False, "Share what is learned with other learners.")
    fleet_topic: str = setting("/cl_learner/fleet", "Learners on one topic form a fleet.")
    fleet_pictures: bool | None = setting(
        None,
        "True gives peers whole pictures, and false none. Unset, they get only the objects that "
        "were taught with `find`.",
    )
    fleet_period: float = setting(2.0, "Seconds between digests, and between pulls.", ge=0.1)

    region: tuple[int, ...] = setting(
        (), "x, y, width, height of the part to predict and teach. Empty is the whole frame."
    )
    max_rate: float = setting(
        0.0, "The most predictions a second. 0 is no limit, or 3 with find.", ge=0
    )
    smoothing_seconds: float = setting(0.0, "Time constant of score smoothing. 0 is off.", ge=0)
    session_idle_seconds: float = setting(
        5.0, "A session ends this long after its last label. 0 is never.", ge=0
    )
    teach_seconds: float = setting(3.0, "The length of a teach goal that sets no limit.", gt=0)
    current_label_seconds: float = setting(10.0, "When ~/current_label expires.", gt=0)
    duplicate_threshold: float = setting(
        8.0, "Grey levels by which a take's frames must differ somewhere. 0 keeps all.", ge=0
    )
    ask_period: float = setting(0.0, "Least seconds between label requests. 0 never asks.", ge=0)
    ask_below_score: float = setting(0.6, "Ask about known objects below this score.", ge=0, le=1)
    find_threshold: float = setting(
        0.5, "The least score of a found object. 0.5 is the calibrated threshold.", ge=0, le=1
    )
    search_rate: float = setting(
        15.0, "The most searches a second. A still scene gets 2. 0 is no limit, even then.", ge=0
    )
    rotation: int = setting(
        0, "Degrees clockwise that turn the camera's picture upright: 0, 90, 180 or 270."
    )
    depth_tolerance: float = setting(
        0.04, "Seconds by which the stamps of colour and depth may differ.", ge=0
    )
    depth_unit: float = setting(
        0.0, "Metres for a depth value of 1. 0 means 0.001 for 16UC1, and 1 for 32FC1.", ge=0
    )
    rectified: bool | None = setting(
        None, "Whether the colour image is free of lens distortion. Unset, its topic's name tells."
    )
    depth_rectified: bool | None = setting(
        None, "The same of the depth image. Unset, it is as colour, or rectified if named so."
    )
    optical_frame: str = setting(
        "", "The TF frame of positions, if the images' own frame does not have z forward."
    )
    gravity_frame: str = setting(
        "", "A TF frame with z up, for upright boxes. Empty tries odom, map, world and the base."
    )

    @pydantic.field_validator("rotation")
    @classmethod
    def _check_rotation(cls, degrees: int) -> int:
        if degrees % 90:
            raise ValueError("give 0, 90, 180 or 270")
        return degrees % 360

    @pydantic.field_validator("region")
    @classmethod
    def _check_region(cls, region: tuple[int, ...]) -> tuple[int, ...]:
        if region and (len(region) != 4 or min(region) < 0):
            raise ValueError("give x, y, width and height, none negative, or an empty list")
        return region

    @property
    def default_region(self) -> Region | None:
        return region_of(*self.region) if self.region else None
