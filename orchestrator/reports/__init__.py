"""The HTML reports of a search, a nested cross-validation and a sweep."""
