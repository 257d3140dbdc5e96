import csv
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest

from cl_learner.evaluation import Row, evaluate, metrics
from cl_learner.evaluation.report import write_report
from cl_learner.streams import Sample, Stream


class Goldfish:
    """Always answers with the last label it was taught. A picture's value is its novelty."""

    def __init__(self, score=0.75):
        self.calls, self.label, self.score = [], None, score

    def learn(self, images, labels):
        self.calls.append("".join(labels))
        self.label = labels[-1]

    def end_session(self):
        self.calls.append("end")

    def predict(self, images):
        self.calls.append(len(images))
        return [
            SimpleNamespace(label=self.label, score=self.score, novelty=value, known=value < 0.5)
            for value in (image[0, 0, 0] / 255 for image in images)
        ]


def samples(labels, value=0):
    return [Sample(label, lambda: np.full((1, 1, 3), value, np.uint8), label) for label in labels]


STREAM = Stream(
    "letters",
    [samples("aaa"), samples("ab")],
    samples("aa") + samples("a", 255) + samples("b"),
    samples([""], 200),
    ["A note."],
)


def test_the_order_of_teaching_and_testing():
    learner, progress = Goldfish(), []
    evaluate(learner, STREAM, 2, progress.append, test_batch=3)
    assert learner.calls == ["aa", "a", "end", 3, 1, "ab", "end", 3, 1, 1]
    assert progress[-1].done == progress[-1].total == 14


def test_scores_of_a_worked_example():
    result = evaluate(Goldfish(), STREAM, 2)
    assert [session.per_class for session in result.sessions] == [
        {"a": 100, "b": 0},
        {"a": 0, "b": 100},
    ]
    assert (result.amca, result.final_accuracy, result.top1) == (50, 50, 25)
    assert (result.class_forgetting, result.forgetting) == ({"a": 100, "b": 0}, 50)
    assert result.confusion == {"a": {"b": 3}, "b": {"b": 1}}
    assert (result.known_rejected, result.unknown_rejected) == (25, 100)
    assert (result.right_and_known, result.wrong_and_known) == (25, 50)
    said = {"a": {"b": 4, "": 2}, "b": {"b": 2}, "": {"": 2}}
    assert Row("two seeds", [result, result]).said == said
    assert (result.unknown_auroc, result.calibration_error) == (0.75, 50)
    assert result.valid and result.notes == ["A note."]


def test_amca_is_the_mean_over_sessions():
    result = evaluate(Goldfish(), replace(STREAM, sessions=[[], samples("a")]), 2)
    assert (result.amca, result.final_accuracy) == (25, 50)


def test_auroc_counts_a_tie_as_half():
    assert metrics.auroc([0.1, 0.5], [0.5, 0.9]) == 0.875


def test_calibration_errors_do_not_cancel_between_bins():
    assert metrics.calibration_error([1.0, 0.2], [False, True]) == pytest.approx(90)


def test_scores_that_are_not_numbers_make_the_result_invalid():
    assert not evaluate(Goldfish(score=float("nan")), STREAM, 2).valid


def test_without_a_test_set_it_only_teaches(tmp_path):
    learner = Goldfish()
    result = evaluate(learner, Stream("letters", STREAM.sessions), 5)
    assert learner.calls == ["aaa", "end", "ab", "end"]
    assert "Nothing was tested" in write_report([Row("fish", [result])], tmp_path).read_text(
        "utf-8"
    )
    summary = json.loads((tmp_path / "results.json").read_text())
    assert summary["amca"] is None and "unknown_auroc" not in summary


def test_the_top_level_is_the_first_rows_mean_and_shows_any_problem(tmp_path):
    good = evaluate(Goldfish(), STREAM, 2)
    other = evaluate(Goldfish(), replace(STREAM, sessions=[samples("a")] * 2), 2)
    bad = good.model_copy(update={"problems": ["3 frames were lost"]})
    page = write_report([Row("first", [good, other]), Row("second", [bad])], tmp_path)
    summary = json.loads((tmp_path / "results.json").read_text())
    assert (summary["top1"], summary["unknown_auroc"]) == (50, 0.75)
    assert summary["rows"][0]["spread"]["top1"] == pytest.approx(35.355, abs=0.001)
    assert (summary["valid"], summary["problems"]) == (False, ["second: 3 frames were lost"])
    for expected in ("second (INVALID)", "3 frames were lost", "A note.", "50.0 ± 35.4"):
        assert expected in page.read_text("utf-8")


@pytest.mark.filterwarnings("error::UserWarning")
def test_labels_stay_text(tmp_path):
    labels = ["<script>", "$x_$", "_x", "=1+1", "杯子", 'a,"b" &amp;']
    result = evaluate(Goldfish(), Stream("<script>", [samples(labels)], samples(labels)), 2)
    page = write_report([Row("<script>", [result])], tmp_path).read_text("utf-8")
    assert "<script" not in page and not re.search(r'(src|href)="(?!#|data:)', page)
    texts = []
    parser = HTMLParser()
    parser.handle_data = texts.append
    parser.feed(page[page.rindex("<svg") : page.rindex("</svg>")])
    assert set(labels) <= set(texts)
    with (tmp_path / "per_class.csv").open(encoding="utf-8-sig", newline="") as file:
        written = [line["class"] for line in csv.DictReader(file)]
    assert written == [label.replace("=", "'=") for label in labels]
