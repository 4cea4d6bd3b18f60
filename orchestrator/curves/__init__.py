"""Scores against the amount of data, and against each parameter."""

from orchestrator.curves.learning import LearningCurve, learning_curve
from orchestrator.curves.ranges import find_ranges
from orchestrator.curves.validation import ValidationCurves, validation_curves

__all__ = ["LearningCurve", "ValidationCurves", "find_ranges", "learning_curve", "validation_curves"]
