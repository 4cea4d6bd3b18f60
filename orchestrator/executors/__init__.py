"""Running plans: in the caller, on local worker processes, or on Ray Tune."""
