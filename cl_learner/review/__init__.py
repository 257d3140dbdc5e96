"""Checks what was taught: each take against all the others."""

from cl_learner.review.class_health import ClassHealth
from cl_learner.review.reviewer import Reviewer
from cl_learner.review.take_warnings import TakeWarning

__all__ = ["ClassHealth", "Reviewer", "TakeWarning"]
