import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import StreamOptions, check_stream, open_stream
from cl_learner.streams.bags import write_bag
from cl_learner.streams.synthetic import synthetic_stream


def test_a_bag_opens_as_the_stream_that_was_written(tmp_path):
    stream = synthetic_stream(size=16, take_frames=2, test_frames=1)
    write_bag(stream, tmp_path / "bag")
    assert check_stream(open_stream(tmp_path / "bag")) == check_stream(stream)
    with pytest.raises(StreamError, match="/elsewhere"):
        open_stream(tmp_path / "bag", StreamOptions(image_topic="/elsewhere"))
