"""The report as one HTML page that needs no other file, no script and no network."""

from collections.abc import Iterable, Sequence
from html import escape
from statistics import fmean

from cl_learner.evaluation import charts
from cl_learner.evaluation.markup import (
    cell,
    figure,
    filled,
    heading,
    notes,
    shaded,
    side_by_side,
    table,
)
from cl_learner.evaluation.results import HEADLINES, Row, RunResult, problems_of
from cl_learner.evaluation.summary import SAID, summary_table

_BLUE, _RED, _GREEN = "31,119,180", "214,39,40", "44,160,44"
_MISTAKES_LISTED = 10


def render_page(rows: Sequence[Row]) -> str:
    first = rows[0].runs[0]
    return filled(
        "page.html",
        stream=escape(first.stream),
        problems=_problems(rows),
        notes=notes(first.notes),
        summary=_summary(rows, [name for name in HEADLINES if name not in SAID]),
        said=_summary(rows, SAID),
        curves=_curves(rows),
        methods="".join(_method(row, unfolded=row is rows[0]) for row in rows),
        distribution=_distribution(first),
    )


def _problems(rows: Sequence[Row]) -> str:
    items = "".join(f"<li>{escape(problem)}</li>" for problem in problems_of(rows))
    return f'<div class="invalid"><b>INVALID</b><ul>{items}</ul></div>' if items else ""


def _summary(rows: Sequence[Row], headlines: Sequence[str]) -> str:
    header, *lines = summary_table(rows, headlines)
    return table(
        header,
        (
            [f"<th>{_key(index)} {escape(name)}</th>", *map(cell, cells)]
            for index, (name, *cells) in enumerate(lines)
        ),
    )


def _key(index: int) -> str:
    colour, glyph = charts.legend_key(index)
    return f'<span style="color:{colour}">{glyph}</span>'


def _curves(rows: Sequence[Row]) -> str:
    if all(row.mean("amca") is None for row in rows):
        return "<p>Nothing was tested, so there are no scores.</p>"
    legend = "".join(f"<li>{_key(index)} {escape(row.name)}</li>" for index, row in enumerate(rows))
    return (
        side_by_side(
            figure("Accuracy per session", charts.accuracy_per_session(rows)),
            figure("Accuracy against training time", charts.accuracy_against_time(rows)),
        )
        + f'<ul class="legend">{legend}</ul>'
    )


def _method(row: Row, unfolded: bool) -> str:
    scores = ""
    if row.confusion:
        matrix = charts.confusion_matrix(row)
        scores = side_by_side(
            figure("Per-class accuracy after each session, and forgetting, %", _per_class(row)),
            figure("Confusion matrix after the last session, % of each true class", matrix),
            figure("Most frequent wrong guesses, known or not", _mistakes(row)),
        )
    title = f"<summary><b>{escape(row.name)}</b></summary>"
    return f"<details{' open' if unfolded else ''}>{title}{scores}{_settings(row)}</details>"


def _per_class(row: Row) -> str:
    sessions = list(zip(*(run.sessions for run in row.runs), strict=False))
    forgetting = [run.class_forgetting for run in row.runs]

    def mean_cell(name: str, seeds: Iterable[dict[str, float]], colour: str) -> str:
        return shaded(fmean(scores.get(name, 0) for scores in seeds), 100, colour)

    def line(name: str) -> list[str]:
        history = (mean_cell(name, (one.per_class for one in seeds), _BLUE) for seeds in sessions)
        return [heading(name), *history, mean_cell(name, forgetting, _RED)]

    tested = row.confusion
    header = ["Class", *_numbers(len(sessions)), "Forgot"]
    return table(header, (line(name) for name in row.runs[0].classes if name in tested))


def _mistakes(row: Row) -> str:
    mistakes = [
        (100 * count / sum(answers.values()), truth, answer)
        for truth, answers in row.confusion.items()
        for answer, count in answers.items()
        if answer != truth
    ]
    lines = [
        [heading(truth), heading(answer or "(no answer)"), shaded(share, 100, _RED)]
        for share, truth, answer in sorted(mistakes, reverse=True)[:_MISTAKES_LISTED]
    ]
    return table(["True", "Best guess", "%"], lines) if lines else "<p>None.</p>"


def _settings(row: Row) -> str:
    values = dict(row.runs[0].settings)
    if "seed" in values:
        values["seed"] = ", ".join(str(run.seed) for run in row.runs)
    text = escape("\n".join(f"{name}: {value}" for name, value in values.items()))
    return f"<details><summary>Settings</summary><pre>{text}</pre></details>" if text else ""


def _distribution(run: RunResult) -> str:
    most = max((count for session in run.sessions for count in session.taught.values()), default=1)

    def line(name: str) -> list[str]:
        counts = [session.taught.get(name, 0) for session in run.sessions]
        cells = (shaded(count, most, _GREEN) if count else cell("") for count in counts)
        tested = sum(run.confusion.get(name, {}).values())
        return [heading(name), *cells, cell(str(sum(counts))), cell(str(tested))]

    return table(["Class", *_numbers(len(run.sessions)), "All", "Test"], map(line, run.classes))


def _numbers(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]
