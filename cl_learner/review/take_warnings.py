"""The reasons to doubt a take, each with what would help."""

from dataclasses import dataclass
from typing import Literal

from cl_learner.review.left_out import LeftOutTake

Kind = Literal["looks_like", "disagrees", "one_view"]

# docs/checking.md says how these were chosen, and how often they flag a good take.
_MOST_FRAMES_SHARE = 0.6
_LEAST_SEPARATION = 0.3
"""A new object often passes as a known one, so its first take must lie among that one's too."""
_AGREEING_SHARE = 0.3


@dataclass(frozen=True)
class TakeWarning:
    """A reason to doubt a take. The take is learned all the same."""

    take: str
    label: str
    kind: Kind
    message: str
    """What is wrong and what would help, in plain words."""
    other: str = ""
    """With the kind `looks_like`, the class that it looks like."""


def warnings_about(trial: LeftOutTake) -> list[TakeWarning]:
    take, label, warnings = trial.take, trial.label, []
    if other := _lookalike(trial):
        message = (
            f"This take of {label} looks like {other}. If it is {other}, move it there. If not, "
            "teach both again, closer and from the sides where they differ."
        )
        warnings.append(TakeWarning(take, label, "looks_like", message, other))
    elif trial.class_remains and trial.shares.get(label, 0) < _AGREEING_SHARE:
        message = (
            f"This take does not look like the other takes of {label}. If it shows something "
            "else, undo it or move it. If it shows a new side or a new room, keep it."
        )
        warnings.append(TakeWarning(take, label, "disagrees", message))
    if trial.is_one_view:
        message = (
            f"This take shows {label} from only one view. Teach it again while you turn it, or "
            "move the camera."
        )
        warnings.append(TakeWarning(take, label, "one_view", message))
    return warnings


def _lookalike(trial: LeftOutTake) -> str:
    name, share = next(iter(trial.shares.items()), ("", 0.0))
    is_close = trial.class_remains or trial.separation < _LEAST_SEPARATION
    return name if name != trial.label and share >= _MOST_FRAMES_SHARE and is_close else ""
