"""Writes the score of a saved learner as JSON, CSV and one HTML page."""

import json
from html import escape
from pathlib import Path

from cl_learner.evaluation import charts
from cl_learner.evaluation.markup import (
    cell,
    figure,
    filled,
    heading,
    notes,
    picture,
    side_by_side,
    table,
)
from cl_learner.evaluation.output import write_csv, write_file
from cl_learner.evaluation.results import Row
from cl_learner.evaluation.scoring import CLASS_COLUMNS, Scored, class_rows
from cl_learner.inputs import shrunk
from cl_learner.prediction import Prediction
from cl_learner.streams.stream import Sample

_PICTURE_HEIGHT, _WIDEST_PICTURE = 160, 320
_CSV_COLUMNS = ("class", "pictures", "right", "wrong", "unknown", "taken_for")


def write_score_report(scored: Scored, name: str, out: Path) -> Path:
    """`name` is the learner's. Return the page's path."""
    run, headlines = scored.run, scored.headlines()
    summary = {
        "stream": run.stream,
        "valid": run.valid,
        "learner": name,
        **headlines,
        "per_class": run.sessions[0].per_class,
        **run.model_dump(exclude={"stream", "sessions", *headlines}),
    }
    write_file(out / "results.json", json.dumps(summary, indent=1, ensure_ascii=False))
    scores = (run.stream, name, *headlines.values())
    write_csv(out / "results.csv", [("stream", "row", *headlines), scores])
    classes = [(run.stream, name, *row) for row in class_rows(run)]
    write_csv(out / "per_class.csv", [("stream", "row", *_CSV_COLUMNS), *classes])
    write_file(out / "report.html", _page(scored, name))
    return out / "report.html"


def _page(scored: Scored, name: str) -> str:
    run = scored.run
    classes = (
        [heading(str(label)), *(cell(str(each)) for each in rest)]
        for label, *rest in class_rows(run)
    )
    mistakes = [_mistake(*each) for each in scored.mistakes]
    return filled(
        "score_page.html",
        title=escape(f"{name} on {run.stream}"),
        notes=notes([*run.problems, *run.notes]),
        summary=table(
            ["", "%"], ([heading(title), cell(text)] for title, text in scored.summary())
        ),
        classes=table(CLASS_COLUMNS, classes),
        matrix=charts.confusion_matrix(Row(name, [run])),
        mistakes=side_by_side(*mistakes) if mistakes else "<p>None.</p>",
    )


def _mistake(sample: Sample, answer: Prediction) -> str:
    image = sample.load()
    width = min(max(1, _PICTURE_HEIGHT * image.shape[1] // image.shape[0]), _WIDEST_PICTURE)
    caption = f"{escape(sample.label or 'Never taught')}<br>called {escape(answer.label or '')}"
    return figure(caption, picture(shrunk(image, (width, _PICTURE_HEIGHT)), sample.source))
