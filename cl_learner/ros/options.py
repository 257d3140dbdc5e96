"""The parameters of the nodes around the learner."""

import re

import pydantic

from cl_learner.settings import Options, setting


class PlayerOptions(Options):
    bag: str = setting("", "A bag, or any other stream that `cl-learner bench` takes.")
    out: str = setting("results", "The folder for the report.")
    rate: float = setting(0.0, "Training frames a second. 0 is lock step.", ge=0)
    learner: str = setting("learner", "The learner node's name.")
    patience: float = setting(300.0, "Seconds of silence after which it counts as gone.", gt=0)
    image_topic: str = setting("", "The bag's image topic, if it has several.")
    label_topic: str = setting("", "The bag's label topic, if it has several.")


class CameraOptions(Options):
    source: str = setting(
        "0",
        "A webcam's number or device, a video, a folder, a bag, an address such as rtsp://..., "
        "a GStreamer pipeline, synthetic:LABEL or synthetic:room.",
    )
    rate: float = setting(0.0, "Frames a second. 0 is the source's own, or 15.", ge=0)
    loop: bool = setting(True, "Start again at the end.")
    compressed: bool = setting(False, "Publish JPEG on image/compressed, not raw on image.")
    reliable: bool = setting(True, "False publishes best effort.")
    frame_id: str = setting("camera", "The frame_id of each header.")
    image_topic: str = setting("", "The bag's image topic, if it has several.")


class MapOptions(Options):
    learner: str = setting("learner", "The learner node's name.")
    map_frame: str = setting("map", "The TF frame that positions are kept in.", min_length=1)
    base_frame: str = setting("base_link", "The robot's frame, for the poses to drive to.")
    pose_timeout: float = setting(3.0, "Seconds that a frame waits for its pose.", gt=0, le=10)
    snapshot_dir: str = setting("", "The learner's folder. The map lies in object_map there.")
    autosave: bool = setting(True, "Store every change, and resume at start.")
    remote_access: bool = setting(False, "Let any node read the map's pictures.")
    params_file: str = setting(
        "", "The learner's file. It gives the three above, and may have a section for this node."
    )
    config: str = setting("", "The learner's `config`, which may give those three too.")

    @pydantic.field_validator("map_frame")
    @classmethod
    def _without_slash(cls, frame: str) -> str:
        return frame.lstrip("/")


class ConsoleOptions(Options):
    learner: str = setting("learner", "The learner node's name.")
    seconds: float = setting(0.0, "The length of a lesson. 0 leaves it to the learner.", ge=0)


class WebOptions(Options):
    learner: str = setting("learner", "The learner node's name.")
    host: str = setting(
        "127.0.0.1", "The address to listen on. 0.0.0.0 lets a phone in.", min_length=1
    )
    port: int = setting(8080, "The port to listen on. 0 takes a free one.", ge=0, le=65535)
    token: str = setting("", "The secret in the page's link. Empty draws a new one at each start.")

    @pydantic.field_validator("token")
    @classmethod
    def _check_token(cls, token: str) -> str:
        if token and not re.fullmatch(r"[A-Za-z0-9_-]{16,128}", token):
            raise ValueError("give 16 to 128 letters, digits, - or _")
        return token
