"""What fitted models make of rows that they have not seen: predictions, metrics and pictures."""

from orchestrator.held_out.assessing import assess
from orchestrator.held_out.assessment import Assessment, AssessmentPlots

__all__ = ["Assessment", "AssessmentPlots", "assess"]
