import pytest


def pytest_collection_modifyitems(items):
    """A test that is given the backend "ray" starts Ray, and so gets that marker."""
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("backend") == "ray":
            item.add_marker(pytest.mark.ray)
