"""Tunes each method on held-out takes, and then scores it on the test list with three seeds.

python benchmarks/compare.py DATA_FOLDER TABLE... [--jobs N] [--results FILE]

Every run adds a line to the results, and a run that has a line is not repeated.
"""

import csv
import json
import multiprocessing
import threading
from concurrent import futures
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import typer
from comparisons import COMPARISONS, Changes, Method, Round
from feature_cache import cache_features
from results import RESULTS, Line, read_results

from cl_learner import Learner
from cl_learner.errors import TrainingError
from cl_learner.evaluation import RunResult, evaluate
from cl_learner.settings import read_config, resolve
from cl_learner.streams import Stream, hold_out, open_stream

SCORES = ("amca", "final_accuracy", "right_and_known", "known_rejected", "unknown_rejected")


class Run(NamedTuple):
    table: str
    method: str
    scored_on: str
    """`held out` or `test`."""
    seed: str
    changes: str
    """JSON: all that differs from the table's config."""


COLUMNS = (*Run._fields, *SCORES, "worst_class", "device")


@cache
def stream_in_memory(folder: Path, held_out: bool) -> Stream:
    stream = hold_out(open_stream(folder)) if held_out else open_stream(folder)
    test, unknown, *sessions = (
        [replace(sample, load=cache(sample.load)) for sample in samples]
        for samples in (stream.test, stream.unknown, *stream.sessions)
    )
    return replace(stream, sessions=sessions, test=test, unknown=unknown)


def play(stream: Stream, rival: str, values: Changes, strength: float | None) -> RunResult:
    settings = resolve(**values)
    if rival.startswith("avalanche."):
        import avalanche_rivals

        return avalanche_rivals.run(rival.partition(".")[2], settings, stream, strength)
    from paper_rivals import RIVALS

    learner = RIVALS[rival](settings, strength) if rival else Learner(**values)
    return evaluate(learner, stream, settings.experience_size)


def score(run: Run, rival: str, data: Path) -> Line:
    """A run that diverges has no scores."""
    import torch

    comparison, changes = COMPARISONS[run.table], json.loads(run.changes)
    strength = changes.pop("strength", None)
    # A paper's protocol has no use for kept pictures.
    values = {**read_config(comparison.config), "keep_pictures": False} if comparison.config else {}
    values |= {**changes, "seed": run.seed, "threads": 1}
    stream = stream_in_memory(data / comparison.stream, run.scored_on == "held out")
    line = {**run._asdict(), "device": "cuda" if torch.cuda.is_available() else "cpu"}
    try:
        result = play(stream, rival, values, strength)
    except TrainingError:
        return line
    scores = {name: getattr(result, name) for name in SCORES}
    scores["worst_class"] = min(result.sessions[-1].per_class.values())
    return line | {name: f"{x:.2f}" for name, x in scores.items() if x is not None and result.valid}


def merit(line: Line) -> float:
    """What tuning seeks: one paper judges by AMCA, and the other by the final accuracy."""
    return float(line.get("amca") or 0) + float(line.get("final_accuracy") or 0)


class Runner:
    def __init__(self, data: Path, results: Path, workers: futures.Executor) -> None:
        self._data, self._results, self._workers = data, results, workers
        self._lock = threading.Lock()
        if not results.exists():
            results.write_text(",".join(COLUMNS) + "\n")
        self._done = {Run(*map(line.get, Run._fields)): line for line in read_results(results)}

    def tune(self, table: str, method: Method, start: Changes) -> Changes:
        comparison = COMPARISONS[table]
        best, trials = {**comparison.changes, **start, **method.changes}, []
        for tuned in method.rounds:
            candidates = [(0, best | tried) for tried in _tried(tuned, best, comparison.config)]
            trials += self.run(table, method, "held out", candidates)
            best = json.loads(max(trials, key=merit)["changes"])
        return best

    def run(
        self, table: str, method: Method, scored_on: str, cases: list[tuple[int, Changes]]
    ) -> list[Line]:
        runs = [
            Run(table, method.name, scored_on, str(seed), json.dumps(changes, sort_keys=True))
            for seed, changes in cases
        ]
        pending = {
            self._workers.submit(score, run, method.rival, self._data): run
            for run in runs
            if run not in self._done
        }
        for future in futures.as_completed(pending):
            self._keep(pending[future], future.result())
        return [self._done[run] for run in runs]

    def _keep(self, run: Run, line: Line) -> None:
        with self._lock, self._results.open("a", newline="") as file:
            self._done[run] = line
            csv.DictWriter(file, COLUMNS, lineterminator="\n").writerow(line)
            print(*run[:4], line.get("amca"), line.get("final_accuracy"), sep=" | ", flush=True)


def _tried(tuned: Round, best: Changes, config: str) -> list[Changes]:
    now = {**read_config(config), **best} if tuned.relative else dict.fromkeys(tuned.names, 1)
    return [{name: float(f"{now[name] * x:.3g}") for name in tuned.names} for x in tuned.values]


def main(data: Path, tables: list[str], jobs: int = 1, results: Path = RESULTS) -> None:
    rows = [(table, method) for table in tables for method in COMPARISONS[table].methods]
    tuned: dict[tuple[str, str], futures.Future] = {}

    def tune(table: str, method: Method) -> Changes:
        start = tuned[table, method.variant_of].result() if method.variant_of else {}
        return runner.tune(table, method, start)

    def test(table: str, method: Method) -> None:
        best = tuned[table, method.name].result()
        runner.run(table, method, "test", [(seed, best) for seed in range(method.seeds)])

    workers = futures.ProcessPoolExecutor(
        jobs, multiprocessing.get_context("spawn"), cache_features
    )
    with workers, futures.ThreadPoolExecutor(2 * len(rows)) as waiters:
        runner = Runner(data, results, workers)
        for table, method in rows:
            tuned[table, method.name] = waiters.submit(tune, table, method)
        for future in [waiters.submit(test, *row) for row in rows]:
            future.result()


if __name__ == "__main__":
    typer.run(main)
