"""Continual learning from a robot's camera."""

from cl_learner.errors import LearnerError
from cl_learner.learner import Learner
from cl_learner.prediction import Prediction

__all__ = ["Learner", "LearnerError", "Prediction"]
