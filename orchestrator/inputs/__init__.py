"""From a call's data and settings to checked scorers, splits and plans."""
