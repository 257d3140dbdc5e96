"""Writes scores as JSON, CSV and one HTML page that needs no other file, script or network."""

import base64
import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import PIL.Image

from cl_learner.disk import write_atomically
from cl_learner.errors import StorageError
from cl_learner.evaluation.finding import FindingResult, finding_table
from cl_learner.evaluation.results import (
    HEADLINES,
    SAID,
    Row,
    RunResult,
    problems_of,
    summary_table,
)
from cl_learner.evaluation.run import CLASS_COLUMNS, Scored, class_rows
from cl_learner.inputs import Image, shrunk
from cl_learner.streams.detection import DetectionSet

_Lines = Iterator[Sequence[object]]
_ALWAYS_GIVEN = ("amca", "final_accuracy", "top1", "learn_seconds")
_CLASS_CSV_COLUMNS = ("class", "pictures", "right", "wrong", "unknown", "taken_for")
_PICTURE_HEIGHT, _WIDEST_PICTURE = 160, 320
_OUR_STARTS = {
    "results.json": rb'\{\s*"stream": .*\n\s*"valid": ',
    "results.csv": rb"\xef\xbb\xbfstream,row,",
    "per_class.csv": rb"\xef\xbb\xbfstream,row,",
    "report.html": rb"(?s)<!doctype html>.*<title>.*cl_learner.*</title>",
}


def check_report_folder(folder: Path) -> None:
    """Raise unless a report there would replace nothing but an earlier report."""
    if folder.exists() and not folder.is_dir():
        raise StorageError(f"cannot write the report into {folder}, which is not a folder")
    for name, start in _OUR_STARTS.items():
        if (path := folder / name).is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if not re.match(start, file.read(4096)):
                    raise StorageError(
                        f"{path} is not from an earlier report, and would be overwritten; "
                        "choose another folder"
                    )


def write_report(rows: Sequence[Row], folder: str | Path) -> Path:
    """Write results.json, results.csv, per_class.csv and report.html; return the page's path."""
    run = rows[0].runs[0]
    summary = {
        "stream": run.stream,
        "valid": all(row.valid for row in rows),
        "problems": problems_of(rows),
        "notes": run.notes,
        **_means(rows[0]),
        "rows": [_row_summary(row) for row in rows],
    }
    taught = {name: [each.taught.get(name, 0) for each in run.sessions] for name in run.classes}
    return _write(
        folder,
        summary,
        {"results.csv": _run_lines(rows), "per_class.csv": _class_lines(rows)},
        "bench.html",
        heading=run.stream,
        notes=run.notes,
        problems=summary["problems"],
        rows=rows,
        scores=summary_table(rows, [name for name in HEADLINES if name not in SAID]),
        said=summary_table(rows, SAID),
        tested=any(row.mean("amca") is not None for row in rows),
        taught=taught,
        most_taught=max((count for counts in taught.values() for count in counts), default=1),
    )


def write_score_report(scored: Scored, name: str, folder: Path) -> Path:
    """`name` is the learner's."""
    run, headlines, classes = scored.run, scored.headlines(), class_rows(scored.run)
    summary = {
        "stream": run.stream,
        "valid": run.valid,
        "learner": name,
        **headlines,
        "per_class": run.sessions[0].per_class,
        **run.model_dump(exclude={"stream", "sessions", *headlines}),
    }
    tables: dict[str, list[Sequence[object]]] = {
        "results.csv": [("row", *headlines), (name, *headlines.values())],
        "per_class.csv": [("row", *_CLASS_CSV_COLUMNS), *((name, *line) for line in classes)],
    }
    return _write(
        folder,
        summary,
        tables,
        "score.html",
        heading=f"{name} on {run.stream}",
        notes=[*run.problems, *run.notes],
        row=Row(name, [run]),
        scores=scored.summary(),
        class_columns=CLASS_COLUMNS,
        classes=classes,
        mistakes=[(each, answer, _thumbnail(each.load())) for each, answer in scored.mistakes],
    )


def write_finding_report(
    scenes: DetectionSet, rows: Mapping[str, FindingResult], folder: Path
) -> Path:
    first = next(iter(rows.values()))
    summary = {
        "stream": scenes.name,
        "valid": True,
        "notes": list(scenes.notes),
        **first.headlines(),
        "rows": [
            {
                "name": name,
                **result.headlines(),
                "ap50_per_class": result.scores.ap50_per_class,
                "settings": result.settings.model_dump(mode="json"),
            }
            for name, result in rows.items()
        ],
    }
    lines = [(name, *result.headlines().values()) for name, result in rows.items()]
    return _write(
        folder,
        summary,
        {"results.csv": [("row", *first.headlines()), *lines]},
        "finding.html",
        heading=scenes.name,
        notes=scenes.notes,
        rows=rows,
        scores=finding_table(rows),
        classes=[
            [label, *(f"{each.scores.ap50_per_class[label]:.1f}" for each in rows.values())]
            for label in first.scores.ap50_per_class
        ],
    )


def _write(
    folder: str | Path,
    summary: dict[str, Any],
    tables: Mapping[str, Iterable[Sequence[object]]],
    template: str,
    **context: object,
) -> Path:
    """Each table has its header first, and gains a first column that names the stream."""
    check_report_folder(out := Path(folder).expanduser())

    def write(name: str, text: str, encoding: str = "utf-8") -> None:
        # A folder's name, and so a stream's, need not be valid Unicode.
        write_atomically(out / name, text.encode(encoding, errors="replace"))

    write("results.json", json.dumps(summary, indent=1, ensure_ascii=False))
    for name, (header, *lines) in tables.items():
        cells = [("stream", *header), *((summary["stream"], *line) for line in lines)]
        csv.writer(text := io.StringIO()).writerows(map(_inert, line) for line in cells)
        # Excel takes a CSV file for UTF-8 only if it has the byte order mark.
        write(name, text.getvalue(), "utf-8-sig")
    write("report.html", _render(template, context))
    return out / "report.html"


def _inert(cell: object) -> object:
    """A leading quote stops a spreadsheet from running a label such as `=1+1` as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell


def _render(template: str, context: Mapping[str, object]) -> str:
    from cl_learner.evaluation import charts  # Only a page pays for importing matplotlib.

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("cl_learner.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters.update(jpeg=_base64_jpeg, basename=os.path.basename)
    return pages.get_template(template).render(context, charts=charts)


def _base64_jpeg(image: Image) -> str:
    PIL.Image.fromarray(image).save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(jpeg.getvalue()).decode()


def _thumbnail(image: Image) -> Image:
    width = min(max(1, _PICTURE_HEIGHT * image.shape[1] // image.shape[0]), _WIDEST_PICTURE)
    return shrunk(image, (width, _PICTURE_HEIGHT))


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
    yield ("row", "seed", "valid", *HEADLINES)
    for row in rows:
        for run in row.runs:
            scores = (getattr(run, name) for name in HEADLINES)
            yield (row.name, run.seed, run.valid, *scores)


def _class_lines(rows: Sequence[Row]) -> _Lines:
    yield ("row", "seed", "valid", "session", "class", "taught", "accuracy")
    for row in rows:
        for run in row.runs:
            classes = run.classes
            for number, session in enumerate(run.sessions, start=1):
                for name in classes:
                    counts = (session.taught.get(name, 0), session.per_class.get(name))
                    yield (row.name, run.seed, run.valid, number, name, *counts)
