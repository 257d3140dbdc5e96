"""How often a lesson's warnings flag good takes, and how often mislabelled ones.

python benchmarks/take_warnings.py STREAM [--config PRESET] [--classes N ...]
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Annotated

import numpy as np
import typer
from accuracy import by_class
from feature_cache import cache_features

from cl_learner import Learner
from cl_learner.streams import Sample, Stream, open_stream

TAKE = 5
KINDS = (
    "a good first take",
    "a good later take",
    "a taught object under another taught name",
    "a taught object under a new name",
    "an untaught object under a taught name",
)


def trials(stream: Stream, count: int, seed: int, **settings: object) -> Iterator[tuple[str, bool]]:
    """Each lesson's kind, and whether it was flagged.

    A class is taught three times, from its test and its training pictures in turn, so that the
    takes do not come from one sitting. After each round it gets the wrong lessons, each undone.
    """
    train, test = by_class(stream), by_class(Stream("", [stream.test]))
    usable = [name for name in train if len(train[name]) >= TAKE and len(test[name]) >= 3 * TAKE]
    names = list(map(str, np.random.default_rng(seed).permutation(usable)))
    taught, strangers, learner = names[:count], names[count:], Learner(**settings)

    def flagged(samples: Sequence[Sample], label: str, keep: bool = False) -> bool:
        take = learner.learn([sample.load() for sample in samples], [label] * len(samples))
        warnings = learner.warnings(take)
        if not keep:
            learner.undo(take)
        return bool(warnings)

    for turn, (source, start) in enumerate(((test, 0), (train, 0), (test, TAKE))):
        for name in taught:
            yield KINDS[min(turn, 1)], flagged(source[name][start : start + TAKE], name, keep=True)
        for index, name in enumerate(taught):
            stranger = strangers[(index + turn) % len(strangers)]
            yield KINDS[2], flagged(test[name][-TAKE:], taught[index - 1])
            yield KINDS[3], flagged(test[name][-TAKE:], "a new name")
            yield KINDS[4], flagged(test[stranger][-TAKE:], name)


def main(
    source: str,
    config: str = "analytic",
    classes: Annotated[list[int] | None, typer.Option()] = None,
    lessons: Annotated[int, typer.Option(help="First takes, for each number of classes.")] = 100,
) -> None:
    cache_features()
    stream = open_stream(source)
    for count in classes or [2, 5, 20]:
        outcomes = defaultdict(list)
        for seed in range(max(1, lessons // count)):
            for kind, is_flagged in trials(stream, count, seed, config=config):
                outcomes[kind].append(is_flagged)
        for kind in KINDS:
            share, total = fmean(outcomes[kind]), len(outcomes[kind])
            print(f"{count} classes | {kind} | {share:.0%} of {total} flagged", flush=True)


if __name__ == "__main__":
    typer.run(main)
