"""Every error that the package raises on purpose. Each message names the cause."""

from collections.abc import Callable

Warn = Callable[[str], object]
"""Takes a message about something that went wrong, but stops nothing."""


class LearnerError(Exception):
    """Base class: catch this to catch them all."""


class SettingsError(LearnerError, ValueError):
    """A setting is unknown, malformed or out of range."""


class InputError(LearnerError, ValueError):
    """A label, class name or take id cannot be used."""


class ImageError(InputError):
    """An image cannot be used. `kind` is the name under which the node counts it."""

    def __init__(self, message: str, kind: str = "malformed") -> None:
        super().__init__(message)
        self.kind = kind


class NoObjectError(InputError):
    """A tap, or the middle of a picture, marks nothing that can be told from its surroundings."""


class PositionError(LearnerError):
    """Depth and calibration give no position that can be trusted."""


class NoDepthAtThatTime(PositionError):
    """The depth camera is in order, and another frame may have a depth image."""


class BackboneError(LearnerError):
    """A backbone, its weights or its device is not available."""


class TrainingError(LearnerError):
    """An update failed and was rolled back."""


class StorageError(LearnerError):
    """A file or folder cannot be read or written."""


class DamagedError(StorageError):
    """Stored or received data fails its checksum or makes no sense."""


class IncompatibleError(LearnerError):
    """Intact data from another backbone, strategy or format version."""


class StreamError(LearnerError):
    """A data set or bag cannot be read or written."""


class NoAnswerError(LearnerError):
    """The learner node cannot be reached, or stopped before it answered."""
