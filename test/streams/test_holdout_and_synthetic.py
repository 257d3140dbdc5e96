import numpy as np
import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import Sample, Stream, check_stream, hold_out, open_stream
from cl_learner.streams.synthetic import LABELS, draw, synthetic_stream


def stream_of(*sessions):
    samples = [
        [Sample(label, None, f"{index}:{position}") for position, label in enumerate(session)]
        for index, session in enumerate(sessions)
    ]
    return Stream("letters", samples, [Sample("a", None, "test")], [Sample("", None, "unknown")])


def test_whole_takes_are_held_out_and_the_test_sets_dropped():
    stream = hold_out(stream_of("aaabbaaabb", "aaabbaaabbaaabb"))
    assert [sample.source for sample in stream.test] == ["1:0", "1:1", "1:2", "1:3", "1:4"]
    assert list(map(len, stream.sessions)) == [10, 10]
    assert not stream.unknown and "held out" in stream.name


def test_a_single_take_gives_its_last_quarter_and_no_class_is_emptied():
    stream = hold_out(stream_of("aaaaaaaabcc"))
    assert [sample.source for sample in stream.test] == ["0:6", "0:7", "0:10"]
    assert "".join(sample.label for sample in stream.sessions[0]) == "aaaaaabc"


def test_single_pictures_cannot_be_held_out():
    with pytest.raises(StreamError, match="no class has two pictures"):
        hold_out(stream_of("abc"))


def test_the_synthetic_stream_repeats_with_its_seed():
    first, again, other = (check_stream(synthetic_stream(seed, size=16)) for seed in (1, 1, 2))
    assert first == again != other


def test_synthetic_classes_arrive_by_session():
    stream = open_stream("synthetic")
    assert [len({sample.label for sample in part}) for part in stream.sessions] == [2, 4, 6]
    assert {sample.label for sample in stream.test} == set(LABELS[:6])
    assert {sample.label for sample in stream.unknown} == {""}
    assert len(set(LABELS)) == len(LABELS)


def test_draws_any_frame_size():
    frame = draw("red ring", np.random.default_rng(0), 48, 200)
    assert frame.shape == (48, 200, 3) and frame.dtype == np.uint8
    assert (frame == (220, 40, 40)).all(axis=2).any()
    with pytest.raises(StreamError, match="cannot draw 'mug'"):
        draw("mug", np.random.default_rng(0), 8, 8)
