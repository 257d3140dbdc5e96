"""The table that sums up a comparison, as text for the terminal and the page."""

from collections.abc import Sequence

from cl_learner.evaluation.results import HEADLINES, Row

TITLES = {
    "amca": "AMCA",
    "final_accuracy": "Final",
    "top1": "Top-1",
    "forgetting": "Forgetting",
    "learn_seconds": "Seconds learning",
    "unknown_auroc": "Unknown AUROC",
    "known_rejected": "Called unknown",
    "unknown_rejected": "Never taught, called unknown",
    "calibration_error": "Calibration error",
    "right_and_known": "Right and known",
    "wrong_and_known": "Wrong and known",
}
SAID = ("right_and_known", "wrong_and_known", "known_rejected", "unknown_rejected")
"""What a robot would say after the last session. The first three add up to 100."""


def summary_table(rows: Sequence[Row], headlines: Sequence[str] = HEADLINES) -> list[list[str]]:
    """Return the header and a line for each row, without the columns that nothing measured."""
    measured = [name for name in headlines if any(row.mean(name) is not None for row in rows)]
    header = ["Method", "Seeds", *(TITLES[name] for name in measured)]
    return [header, *(_line(row, measured) for row in rows)]


def _line(row: Row, headlines: Sequence[str]) -> list[str]:
    title = row.name if row.valid else f"{row.name} (INVALID)"
    return [title, str(len(row.runs)), *(_mean_and_spread(row, name) for name in headlines)]


def _mean_and_spread(row: Row, headline: str) -> str:
    digits = 3 if headline == "unknown_auroc" else 1
    values = (row.mean(headline), row.spread(headline))
    return " ± ".join(f"{value:.{digits}f}" for value in values if value is not None)
