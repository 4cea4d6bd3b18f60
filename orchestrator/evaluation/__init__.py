"""Fitting and scoring on one worker, with shared work done once."""
