"""Metrics, the benchmark run and its report."""

from cl_learner.evaluation.results import Row, RunResult, SessionResult
from cl_learner.evaluation.run import Evaluated, Progress, evaluate

__all__ = ["Evaluated", "Progress", "Row", "RunResult", "SessionResult", "evaluate"]
