"""What moving to another preset from the kept pictures costs, against teaching it afresh.

python benchmarks/upgrade.py STREAM FROM_PRESET TO_PRESET...
"""

import sys

import numpy as np

from cl_learner import Learner
from cl_learner.settings import read_config, resolve
from cl_learner.streams import Stream, open_stream
from cl_learner.upgrade import upgrade


def taught(preset: str, stream: Stream) -> Learner:
    """One take for each class of a session, as a person would teach them."""
    learner = Learner(config=preset)
    for session in stream.sessions:
        for label in dict.fromkeys(sample.label for sample in session):
            images = [sample.load() for sample in session if sample.label == label]
            learner.learn(images, [label] * len(images))
            learner.end_session()
    return learner


def accuracy(learner: Learner, stream: Stream) -> str:
    hits = [learner.predict([sample.load()])[0].label == sample.label for sample in stream.test]
    return f"{np.mean(hits):.1%}"


def main(source: str, first: str, *targets: str) -> None:
    stream = open_stream(source)
    original = taught(first, stream)
    snapshot = original.snapshot()
    kept, frames = len(snapshot.state.ids("pictures")), sum(original.classes.values())
    kilobytes = snapshot.state.snapshot_bytes("pictures") / kept / 1000
    print(
        f"{first}: {accuracy(original, stream)}; {kept} of {frames} kept, {kilobytes:.0f} kB each"
    )
    for preset in targets:
        core = upgrade(snapshot, resolve(**read_config(preset)), print).core
        moved, afresh = Learner.restore(core.snapshot(), core.settings), taught(preset, stream)
        print(f"{preset}: {accuracy(moved, stream)} upgraded, {accuracy(afresh, stream)} afresh")


if __name__ == "__main__":
    main(*sys.argv[1:])
