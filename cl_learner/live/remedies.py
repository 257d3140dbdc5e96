"""What a user can do about each kind of dropped input, by the name of its counter."""

_OTHER_TOPIC = "Check the camera's driver, or choose another topic with image:=TOPIC."
_COPY_HEADER = "Copy the image's header into each message, unchanged."

REMEDIES = {
    "frames_empty": _OTHER_TOPIC,
    "frames_truncated": _OTHER_TOPIC,
    "frames_corrupt": _OTHER_TOPIC,
    "frames_malformed": _OTHER_TOPIC,
    "frames_too_large": "Lower the camera's resolution.",
    "frames_unsupported_encoding": "Give it a colour or grey topic: raw, JPEG or PNG.",
    "frames_bad_region": "Regions and boxes are in the pixels of the image on `image`.",
    "frames_other_camera": "Give each camera its own topic, and its own learner.",
    "labels_unmatched": f"{_COPY_HEADER} For late labels, raise frame_buffer.",
    "labels_duplicate": "Send one label for each frame and region.",
    "labels_ambiguous": "Teach through the action or ~/current_label instead.",
    "samples_paused": "Call ~/set_learning with true.",
    "samples_shed": "Label fewer frames, or raise backlog_limit.",
    "detections_unmatched": f"{_COPY_HEADER} For a slow detector, raise frame_buffer.",
    "boxes_refused": "Raise the detector's threshold.",
    "boxes_not_in_pixels": "Boxes must be in the pixels of the image on `image`.",
}
