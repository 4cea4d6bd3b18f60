"""Fold results, the tables that are derived from them, and their storage."""
