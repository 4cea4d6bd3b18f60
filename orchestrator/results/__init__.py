"""Fold records, the tables derived from them, and their storage."""
