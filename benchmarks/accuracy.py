"""How accuracy, calibration and rejection grow with the photos taught of each class.

python benchmarks/accuracy.py STREAM [--config PRESET] [--holdout] [--shots N ...]
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

import typer

from cl_learner import Learner
from cl_learner.evaluation import Row, evaluate
from cl_learner.evaluation.results import SAID, summary_table
from cl_learner.settings import parse_assignments
from cl_learner.streams import Sample, Stream, hold_out, open_stream

COLUMNS = ("final_accuracy", *SAID, "unknown_auroc", "calibration_error")


def by_class(stream: Stream) -> dict[str, list[Sample]]:
    lessons = defaultdict(list)
    for session in stream.sessions:
        for sample in session:
            lessons[sample.label].append(sample)
    return lessons


def teaching(stream: Stream, lessons: Sequence[Sample], strangers: Sequence[Sample]) -> Stream:
    """One session of these lessons, tested on their classes."""
    taught = {sample.label for sample in lessons}
    test = [sample for sample in stream.test if sample.label in taught]
    return Stream(stream.name, [lessons], test, strangers)


def held_out_folds(stream: Stream, shots: int) -> list[Stream]:
    """Held-out takes hold no unknown objects, so each quarter of the classes takes a turn."""
    classes, folds = by_class(stream), []
    for turn in range(4):
        left_out = list(classes)[turn::4]
        lessons = [s for name in classes if name not in left_out for s in classes[name][:shots]]
        strangers = [sample for sample in stream.test if sample.label in left_out]
        folds.append(teaching(stream, lessons, strangers))
    return folds


def scored(name: str, streams: Sequence[Stream], **settings: object) -> Row:
    return Row(name, [evaluate(Learner(**settings), stream, 32) for stream in streams])


def print_rows(rows: Sequence[Row], columns: Sequence[str] = COLUMNS) -> None:
    for name, _, *cells in summary_table(rows, columns):
        print(name, *(cell.partition(" ±")[0] for cell in cells), sep=" | ", flush=True)


def main(
    source: str,
    config: str = "analytic",
    holdout: bool = False,
    shots: Annotated[list[int] | None, typer.Option()] = None,
    assignments: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    stream = hold_out(open_stream(source)) if holdout else open_stream(source)
    settings, rows = parse_assignments(assignments or []), []
    for count in shots or [1, 5, 20]:
        lessons = [sample for samples in by_class(stream).values() for sample in samples[:count]]
        whole = [teaching(stream, lessons, stream.unknown)]
        streams = held_out_folds(stream, count) if holdout else whole
        rows.append(scored(f"{count} a class", streams, config=config, **settings))
    print_rows(rows)


if __name__ == "__main__":
    typer.run(main)
