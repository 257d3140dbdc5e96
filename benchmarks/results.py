"""results.csv has a line for each run of compare.py. This prints the manual's tables from it.

python benchmarks/results.py
"""

import csv
import statistics
from pathlib import Path
from typing import NamedTuple

from comparisons import COMPARISONS

RESULTS = Path(__file__).with_name("results.csv")
Line = dict[str, str]


class Column(NamedTuple):
    heading: str
    table: str
    score: str


TABLES = (
    (
        Column("`grocery`: final accuracy", "grocery", "final_accuracy"),
        Column("Its worst class", "grocery", "worst_class"),
        Column("Right and known", "grocery", "right_and_known"),
        Column("Strangers called unknown", "grocery", "unknown_rejected"),
        Column("`signs`: AMCA", "signs", "amca"),
        Column("Final accuracy", "signs", "final_accuracy"),
    ),
    *(
        (
            Column("Frozen: AMCA", f"{method}_rivals", "amca"),
            Column("Final accuracy", f"{method}_rivals", "final_accuracy"),
            Column("Fine-tuned: AMCA", f"{method}_fine_tuning", "amca"),
            Column("Final accuracy", f"{method}_fine_tuning", "final_accuracy"),
        )
        for method in ("cwr", "bocl")
    ),
)


def read_results(path: Path = RESULTS) -> list[Line]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def scores_by_seed(lines: list[Line], column: Column, method: str) -> list[float]:
    wanted = {"table": column.table, "method": method, "scored_on": "test"}
    return [float(line[column.score]) for line in lines if wanted.items() <= line.items()]


def methods_of(columns: tuple[Column, ...]) -> list[str]:
    methods = (method for column in columns for method in COMPARISONS[column.table].methods)
    return list(dict.fromkeys(method.name for method in methods))


def markdown(lines: list[Line], columns: tuple[Column, ...]) -> str:
    def cell(scores: list[float]) -> str:
        spread = f" ± {statistics.stdev(scores):.1f}" if len(scores) > 1 else ""
        return f"{statistics.mean(scores):.1f}{spread}" if scores else ""

    def row(*cells: str) -> str:
        return f"| {' | '.join(cells)} |"

    rows = [
        row(method, *(cell(scores_by_seed(lines, column, method)) for column in columns))
        for method in methods_of(columns)
    ]
    headings = row("Method", *(column.heading for column in columns))
    return "\n".join([headings, "|---" * (len(columns) + 1) + "|", *rows])


if __name__ == "__main__":
    print(*(markdown(read_results(), columns) for columns in TABLES), sep="\n\n")
