"""What the results say about a model: held-out scores, importances, findings and failures."""
