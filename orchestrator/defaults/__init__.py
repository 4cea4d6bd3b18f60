"""What is chosen when the user does not say: spaces, metrics, models and preprocessing."""
