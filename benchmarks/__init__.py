"""Measurements against other tuners. Run them on a quiet machine; `docs/performance.md` has the figures."""
