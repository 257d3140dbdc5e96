"""Scores finding on a detection set."""

from cl_learner.evaluation.finding.report import TITLES, headline_texts, write_report
from cl_learner.evaluation.finding.run import FindingResult, evaluate

__all__ = ["TITLES", "FindingResult", "evaluate", "headline_texts", "write_report"]
