"""Scores against the amount of data, and against each parameter."""
