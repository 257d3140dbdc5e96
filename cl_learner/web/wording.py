"""The learner speaks to a programmer. This says the same to whoever holds the phone.

Each result has a `message` in plain words, and the learner's own as `details` if those say more.
"""

import re

_REFUSALS = {
    r"stopped before|gave up waiting for (an answer|the learner)": "The learner did not answer.",
    r"learning is off": "Learning is paused. Turn it on under Robot.",
    r"the learner is not (active|configured)": "The learner is not active.",
    r"another (teach goal|lesson) is running": "Another lesson is running.",
    r"^there is no take": "That take is no longer there.",
    r"^cannot undo|can undo only": "That take is gone, or can no longer be undone.",
    r"cannot move this take": "It can no longer move that take. Undo it, and teach it again.",
    r"^no object has had the id": "It no longer remembers that box. Tap it again.",
    r"^there is no class named": "That class is no longer there.",
    r"^a label must not be blank": "Type a name.",
    r"that mark was replaced": "The outline is too old. Tap the object again.",
    r"not safe from a crash": "It is done, but cannot be saved. The robot's disk may be full.",
    r"max_classes": "It knows as many classes as it may. Forget one first.",
    r"would pass max_snapshot_mb": "Its memory is full. Forget a class first.",
    r"max_snapshot_mb": "That file is larger than this robot accepts.",
    r"is damaged": "That file is not a snapshot, or it is damaged.",
    r"upgrade cl_learner": "That snapshot is from a newer release. Update this robot first.",
    r"was made with": "That snapshot is from a robot with other settings, and does not fit here.",
    r"strategy cannot merge": "This robot's way of learning cannot add a snapshot, only load one.",
    r"is not a file name": "That name is too long, or has a slash in it.",
    r"snapshots; delete some": "There is no room for another snapshot. Delete one first.",
    r"^cannot write": "The robot cannot write to its disk, which may be full.",
    r"remote_access": "This page may not read or change the robot's pictures and files.",
}
_PROBLEMS = {
    r"save_failures|cannot write": "What is taught cannot be saved. The robot's disk may be full.",
    r"cannot be found, as": "One class cannot be found. Teach it again, with a tap or a box.",
    r"frames_other_camera": "Two cameras are sending at once.",
    r"frames_(empty|truncated|corrupt|malformed|too_large|unsupported)": (
        "Some of the camera's pictures cannot be read."
    ),
    r"were lost on the way": "Many of the camera's pictures are lost on the way.",
    r"frames_without_depth|[dD]epth|CameraInfo": "It cannot always tell how far away things are.",
    r"samples_paused": "Someone is teaching it, but learning is paused.",
    r"samples_shed": "It is being taught faster than it can learn.",
    r"samples_|than are kept|max_class|max_snapshot": "Its memory has reached a limit.",
    r"labels_": "Some names that another program sends cannot be used.",
    r"detections_|boxes_": "Some of the detector's boxes cannot be used.",
    r"fleet_": "It cannot share with another robot.",
}
_TECHNICAL = re.compile(r"\w_\w|:=|~/|(^|\s)/\w|\bt[0-9a-f]{15}\b|Error\b")
_NOTES = {
    r"The take was cut short: learning was paused": "It ended early, as learning was paused.",
    r"The take was cut short: (?!learning)": "It ended early, as the pictures stopped coming.",
    r"It was out of sight in \d+ of \d+ frames\.": "",
    r"Another \d+ were thinned": "It was so long that only a part is kept.",
    r"Some were lost": "Some of its frames could not be used.",
}


def refusal(error: Exception) -> dict[str, str]:
    text = str(error)
    if plain := _first_fit(_REFUSALS, text):
        return {"message": plain, "details": text}
    if _TECHNICAL.search(text):
        return {"message": "That did not work.", "details": text}
    return {"message": f"{text[:1].upper()}{text[1:].removesuffix('.')}.", "details": ""}


def problem(text: str) -> dict[str, str] | None:
    """From the status's `error`."""
    plain = _first_fit(_PROBLEMS, text) or "The learner reports a problem."
    return {"message": plain, "details": text} if text else None


def lesson_notes(result: str) -> str:
    """What a teach goal's result says beside its size. Warnings follow on further lines."""
    found = ((re.search(key, result.partition("\n")[0]), note) for key, note in _NOTES.items())
    return " ".join(note or match[0] for match, note in found if match)


def _first_fit(rules: dict[str, str], text: str) -> str:
    return next((plain for pattern, plain in rules.items() if re.search(pattern, text)), "")
