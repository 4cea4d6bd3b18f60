"""Judgements about data and estimators: spaces, metrics and findings."""
