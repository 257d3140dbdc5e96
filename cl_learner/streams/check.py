"""Finds a missing or broken picture before any training starts."""

import hashlib
from collections.abc import Callable

from cl_learner.errors import StreamError
from cl_learner.streams.stream import Stream

_FAULTS_LISTED = 10


def check_stream(stream: Stream, on_progress: Callable[[int, int], None] | None = None) -> str:
    """Read every picture once, and raise one StreamError that lists the first faults.

    Return a digest of the labels, pixels and their order, which identifies the stream.
    `on_progress` takes the number of pictures read and their total.
    """
    if not any(stream.sessions):
        raise StreamError(f"{stream.name} has no labelled pictures to learn")
    parts = [*stream.sessions, stream.test, stream.unknown]
    digest = hashlib.sha256(repr([len(part) for part in parts]).encode())
    samples = [sample for part in parts for sample in part]
    faults: list[str] = []
    for done, sample in enumerate(samples, start=1):
        try:
            image = sample.load()
            digest.update(repr((sample.label, image.shape)).encode() + image.tobytes())
        except StreamError as error:
            faults.append(str(error))
        if len(faults) == _FAULTS_LISTED:
            faults.append("The check stopped here; there may be more.")
            break
        if on_progress:
            on_progress(done, len(samples))
    if faults:
        raise StreamError("\n".join(faults))
    return digest.hexdigest()
