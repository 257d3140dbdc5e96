"""Scores finding on a detection set."""

from cl_learner.evaluation.finding.report import headline_texts, write_report
from cl_learner.evaluation.finding.run import FindingResult, evaluate, evaluate_taught

__all__ = ["FindingResult", "evaluate", "evaluate_taught", "headline_texts", "write_report"]
