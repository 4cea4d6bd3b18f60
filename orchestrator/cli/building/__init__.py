"""From a checked sweep file to data, folds, metrics and searches. Nothing is fitted here."""
