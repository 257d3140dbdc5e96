"""The topics that we write, and which ones to read from any bag."""

from collections.abc import Collection

from cl_learner.errors import StreamError
from cl_learner.streams.bags.messages import IMAGE_TYPES, LABEL, STRING
from cl_learner.streams.bags.records import Topic
from cl_learner.streams.summary import listed

IMAGES = "/image"
LABELS = "/label"
EVENTS = "/cl_learner/events"
# No learner listens here, so playing the bag cannot teach the test set.
TEST_IMAGES = "/cl_learner/test/image"
TEST_LABELS = "/cl_learner/test/label"

_TOPICS_LISTED = 12


def choose_images(topics: Collection[Topic], wanted: str | None) -> str:
    usable = {topic.name for topic in topics if topic.type in IMAGE_TYPES}
    cameras = {name for name in usable - {TEST_IMAGES} if not name.endswith("/debug_image")}
    if not topics:
        raise StreamError("the bag has no messages")
    if chosen := _choose("image", wanted, usable, cameras):
        return chosen
    raise StreamError(
        f"the bag has no camera images; its topics are {_listed({topic.name for topic in topics})}"
    )


def choose_labels(topics: Collection[Topic], wanted: str | None) -> str | None:
    stamped = {topic.name for topic in topics if topic.type == LABEL}
    plain = {topic.name for topic in topics if topic.type == STRING}
    current = {name for name in plain if name.rpartition("/")[2] == "current_label"}
    return _choose("label", wanted, stamped | plain, (stamped - {TEST_LABELS}) | current)


def _choose(kind: str, wanted: str | None, usable: set[str], likely: set[str]) -> str | None:
    if wanted:
        for name in sorted(usable):
            if name.lstrip("/") == wanted.lstrip("/"):
                return name
        raise StreamError(f"no {kind}s on {wanted}; the {kind} topics are: {_listed(usable)}")
    if len(likely) > 1:
        raise StreamError(f"several {kind} topics; set {kind}_topic to one of {_listed(likely)}")
    return next(iter(likely), None)


def _listed(names: set[str]) -> str:
    return listed(sorted(names), _TOPICS_LISTED) or "none"
