"""Writes the scores of finding as JSON, CSV and one HTML page."""

import json
from collections.abc import Mapping
from html import escape
from pathlib import Path

from cl_learner.evaluation.finding.run import FindingResult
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
from cl_learner.inputs import Image
from cl_learner.streams.detection import DetectionSet

TITLES = {
    "ap50": "AP50",
    "ap": "AP",
    "recall": "Found",
    "false_boxes_per_frame": "False boxes a frame",
    "first_class_ap50_alone": "First class: AP50 alone",
    "first_class_ap50": "First class: AP50 at the end",
    "learn_seconds": "Teaching, s",
    "search_ms": "Search, ms",
}

Rows = Mapping[str, FindingResult]


def write_report(scenes: DetectionSet, rows: Rows, out: Path) -> Path:
    """Write results.json, results.csv and report.html; return the page's path."""
    summary = {
        "stream": scenes.name,
        "valid": True,
        "notes": list(scenes.notes),
        **_headlines(next(iter(rows.values()))),
        "rows": [
            {
                "name": name,
                **_headlines(result),
                "ap50_per_class": result.scores.ap50_per_class,
                "settings": result.settings.model_dump(mode="json"),
            }
            for name, result in rows.items()
        ],
    }
    write_file(out / "results.json", json.dumps(summary, indent=1, ensure_ascii=False))
    lines = [(scenes.name, name, *_headlines(result).values()) for name, result in rows.items()]
    write_csv(out / "results.csv", [("stream", "row", *TITLES), *lines])
    write_file(out / "report.html", _page(scenes, rows))
    return out / "report.html"


def headline_texts(rows: Rows) -> dict[str, list[str]]:
    """By title, a text for each row. What no row has measured is left out."""
    results = list(map(_headlines, rows.values()))
    return {
        title: [_text(name, result[name]) for result in results]
        for name, title in TITLES.items()
        if any(result[name] is not None for result in results)
    }


def _text(name: str, value: float | None) -> str:
    return "" if value is None else f"{value:.{2 if name == 'false_boxes_per_frame' else 1}f}"


def _headlines(result: FindingResult) -> dict[str, float | None]:
    first_at_end = result.scores.ap50_per_class.get(result.first_class)
    values = {**vars(result), **vars(result.scores), "first_class_ap50": first_at_end}
    return {name: values[name] for name in TITLES}


def _page(scenes: DetectionSet, rows: Rows) -> str:
    texts = headline_texts(rows)
    summary = (
        [heading(name), *map(cell, line)] for name, *line in zip(rows, *texts.values(), strict=True)
    )
    by_class = [result.scores.ap50_per_class for result in rows.values()]
    classes = (
        [heading(label), *(cell(f"{scores[label]:.1f}") for scores in by_class)]
        for label in by_class[0]
    )
    return filled(
        "finding/page.html",
        stream=escape(scenes.name),
        notes=notes(scenes.notes),
        summary=table(["", *texts], summary),
        classes=table(["Class", *rows], classes),
        samples="".join(
            f"<h3>{escape(name)}</h3>"
            + side_by_side(*(_sample(*each) for each in result.samples.items()))
            for name, result in rows.items()
        ),
    )


def _sample(source: str, image: Image) -> str:
    return figure(escape(Path(source).name), picture(image, "A test frame with its boxes"))
