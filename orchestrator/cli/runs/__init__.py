"""What `run`, `report` and `predict` do with a folder of results."""
