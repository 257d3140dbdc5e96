"""Writes a comparison as JSON, CSV and one HTML page."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cl_learner.evaluation.output import write_csv, write_file
from cl_learner.evaluation.ownership import check_report_folder
from cl_learner.evaluation.page import render_page
from cl_learner.evaluation.results import HEADLINES, Row, RunResult, problems_of

_Lines = Iterator[Sequence[object]]
_ALWAYS_GIVEN = ("amca", "final_accuracy", "top1", "learn_seconds")


def write_report(rows: Sequence[Row], folder: str | Path) -> Path:
    """Write results.json, results.csv, per_class.csv and report.html; return the page's path."""
    check_report_folder(out := Path(folder).expanduser())
    write_file(out / "results.json", json.dumps(_summary(rows), indent=1, ensure_ascii=False))
    write_csv(out / "results.csv", _run_lines(rows))
    write_csv(out / "per_class.csv", _class_lines(rows))
    write_file(out / "report.html", render_page(rows))
    return out / "report.html"


def _summary(rows: Sequence[Row]) -> dict[str, Any]:
    first = rows[0]
    return {
        "stream": first.runs[0].stream,
        "valid": all(row.valid for row in rows),
        "problems": problems_of(rows),
        "notes": first.runs[0].notes,
        **_means(first),
        "rows": [_row_summary(row) for row in rows],
    }


def _means(row: Row) -> dict[str, float | None]:
    means = {name: row.mean(name) for name in HEADLINES}
    return {name: mean for name, mean in means.items() if mean is not None or name in _ALWAYS_GIVEN}


def _row_summary(row: Row) -> dict[str, Any]:
    means = _means(row)
    return {
        "name": row.name,
        "valid": row.valid,
        **means,
        "spread": {name: row.spread(name) for name in means},
        "runs": [_run_summary(run) for run in row.runs],
    }


def _run_summary(run: RunResult) -> dict[str, Any]:
    return {
        "seed": run.seed,
        "valid": run.valid,
        **{name: getattr(run, name) for name in HEADLINES},
        **run.model_dump(exclude={"stream", "notes"}),
        "accuracy_per_session": [session.accuracy for session in run.sessions],
        "class_forgetting": run.class_forgetting,
    }


def _run_lines(rows: Sequence[Row]) -> _Lines:
    yield ("stream", "row", "seed", "valid", *HEADLINES)
    for row in rows:
        for run in row.runs:
            scores = (getattr(run, name) for name in HEADLINES)
            yield (run.stream, row.name, run.seed, run.valid, *scores)


def _class_lines(rows: Sequence[Row]) -> _Lines:
    yield ("stream", "row", "seed", "valid", "session", "class", "taught", "accuracy")
    for row in rows:
        for run in row.runs:
            classes = run.classes
            for number, session in enumerate(run.sessions, start=1):
                for name in classes:
                    counts = (session.taught.get(name, 0), session.per_class.get(name))
                    yield (run.stream, row.name, run.seed, run.valid, number, name, *counts)
