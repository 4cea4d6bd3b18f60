"""Deciding what to fit next, and what the results so far mean."""
