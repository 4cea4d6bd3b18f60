"""Turning what a user passed into plans, with every mistake caught before any trial."""
