import random
from collections import Counter

import pytest

from cl_learner.pairing import LABEL_COUNTS, MAX_WAITING_LABELS, Pairer

MS = 1_000_000


class Bench:
    """A pairer with a record of all that it paired and counted. Stamps are in milliseconds."""

    def __init__(self, max_frames=100, max_bytes=10_000):
        self.counts, self.pairs, self.now = Counter(), [], 0.0
        self.pairer = Pairer(lambda name: self.counts.update([name]), max_frames, max_bytes, 5.0)

    def frame(self, stamp, name, camera="cam", nbytes=1):
        self._note(self.pairer.add_frame((stamp * MS, camera), name, nbytes, self.now))

    def label(self, stamp, text, camera="cam", region=None):
        self._note(self.pairer.add_label((stamp * MS, camera), text, region, self.now))

    def both(self, stamp, name, label_first=False):
        for send in (self.label, self.frame) if label_first else (self.frame, self.label):
            send(stamp, name)

    def _note(self, pairs):
        self.pairs += [(pair.frame, pair.label) for pair in pairs]


@pytest.mark.parametrize("label_first", [False, True])
@pytest.mark.parametrize("stamps", [[1, 2, 3], [500, 470, 533], [10**10, 10**10 + 33], [0]])
def test_pairs_in_either_order_whatever_the_clock(stamps, label_first):
    bench = Bench()
    for stamp in stamps:
        bench.both(stamp, stamp, label_first)
    assert bench.pairs == [(stamp, stamp) for stamp in stamps]
    assert not bench.counts


def test_a_repeat_pairs_once_and_another_region_pairs_again():
    bench = Bench()
    bench.both(1, "a")
    bench.label(1, "a")
    bench.label(1, "part", region=(0, 0, 2, 2))
    bench.frame(2, "b")
    bench.label(1, "late repeat")
    bench.frame(3, "c")
    assert bench.pairs == [("a", "a"), ("a", "part")]
    assert bench.counts == {"labels_duplicate": 2}


def test_an_empty_frame_id_matches_on_the_stamp_unless_two_cameras_share_it():
    bench = Bench()
    bench.frame(1, "only")
    bench.label(1, "only", camera="")
    bench.label(1, "elsewhere", camera="other")
    bench.frame(2, "left", camera="left")
    bench.frame(2, "right", camera="right")
    bench.label(2, "left", camera="left")
    bench.label(2, "which", camera="")
    assert bench.pairs == [("only", "only"), ("left", "left")]
    assert bench.counts == {"labels_ambiguous": 1}


def test_waiting_labels_are_bounded_in_time_and_number():
    bench = Bench()
    for stamp in range(MAX_WAITING_LABELS + 3):
        bench.label(stamp, "x")
    assert bench.counts == {"labels_unmatched": 3}
    bench.now = 5.1
    bench.frame(10, "too late")
    assert bench.counts == {"labels_unmatched": MAX_WAITING_LABELS + 3}
    assert not bench.pairs


@pytest.mark.parametrize(("nbytes", "kept"), [(1, [2, 3, 4]), (50, [3, 4]), (500, [4])])
def test_frames_are_bounded_but_the_newest_stays(nbytes, kept):
    bench = Bench(max_frames=3, max_bytes=100)
    for stamp in range(5):
        bench.frame(stamp, stamp, nbytes=nbytes)
    assert [n for n in range(5) if bench.pairer.find((n * MS, "cam")) == n] == kept


@pytest.mark.parametrize("max_frames", [1, 100])
def test_constant_stamps_pair_while_one_frame_is_unlabelled(max_frames):
    bench = Bench(max_frames)
    for name in "abc":
        bench.both(0, name)
    bench.frame(0, "d")
    bench.frame(0, "e")
    bench.label(0, "d")
    assert bench.pairs == [(name, name) for name in "abc"]
    assert bench.counts == {"labels_ambiguous": 1}
    assert bench.pairer.find((0, "cam")) is None


@pytest.mark.parametrize("label_first", [False, True])
@pytest.mark.parametrize("max_frames", [2, 100])
@pytest.mark.parametrize("period", [10, 2000])
def test_every_pass_of_a_loop_pairs(period, max_frames, label_first):
    bench = Bench(max_frames)
    for lap in range(3):
        for index in range(4):
            bench.both(index * period, (lap, index), label_first)
    assert bench.pairs == [((lap, index),) * 2 for lap in range(3) for index in range(4)]
    assert not bench.counts


@pytest.mark.parametrize("period", [10, 2000])
def test_no_label_of_an_earlier_pass_attaches(period):
    bench = Bench()
    bench.frame(0, "old")
    bench.label(period, "its frame was lost")
    bench.frame(2 * period, "old")
    bench.frame(0, "new")
    bench.label(2 * period, "slower than the loop")
    bench.frame(period, "new")
    bench.both(2 * period, "new")
    assert bench.pairs == [("new", "new")]
    assert bench.counts == {"labels_unmatched": 2}


@pytest.mark.parametrize("seed", range(40))
def test_shuffled_unique_stamps_all_pair(seed):
    rng, bench = random.Random(seed), Bench()
    sends = [(send, stamp) for stamp in range(40) for send in (bench.frame, bench.label)]
    for send, stamp in rng.sample(sends, len(sends)):
        send(stamp, stamp)
    assert sorted(bench.pairs) == [(stamp, stamp) for stamp in range(40)]


@pytest.mark.parametrize("seed", range(40))
def test_constant_stamps_never_pair_with_another_frame(seed):
    rng = random.Random(seed)
    bench = Bench(max_frames=rng.choice([1, 3, 100]))
    frames, labels = list(range(20)), list(range(20))
    while frames or labels:
        send, queue = rng.choice([(bench.frame, frames), (bench.label, labels)])
        if queue:
            send(0, queue.pop(0))
    assert all(frame == label for frame, label in bench.pairs)


@pytest.mark.parametrize("seed", range(40))
def test_every_label_is_paired_or_counted_once(seed):
    rng, bench, sent = random.Random(seed), Bench(max_frames=6), 0
    for _ in range(300):
        stamp, camera = rng.choice([0, 1, 2, 3, 900, 5000]), rng.choice(["", "a", "b"])
        bench.now += rng.expovariate(1)
        if rng.random() < 0.5:
            bench.frame(stamp, stamp, camera)
        else:
            bench.label(stamp, (stamp, sent), camera, rng.choice([None, (0, 0, 1, 1)]))
            sent += 1
    bench.pairer.clear()
    assert len(set(bench.pairs)) + sum(bench.counts.values()) == sent
    assert all(frame == stamp for frame, (stamp, _) in bench.pairs)
    assert set(bench.counts) <= set(LABEL_COUNTS)
