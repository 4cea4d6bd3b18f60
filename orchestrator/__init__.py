"""Hyperparameter tuning for scikit-learn-style models, on Ray Tune."""
