"""How good a model each tuner finds, and how soon."""
