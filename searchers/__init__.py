"""Spaces and ask/tell searchers."""
