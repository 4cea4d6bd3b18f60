import pytest

from orchestrator.results import pickles
from orchestrator.results.moved import PRESENT_NAMES


@pytest.mark.parametrize(
    ("stored", "present"), PRESENT_NAMES.items(), ids=[name for _, name in PRESENT_NAMES]
)
def test_a_stored_name_unpickles_as_the_present_class(stored, present):
    module, name = stored
    found = pickles.loads(f"c{module}\n{name}\n.".encode())  # The pickle of a class, in protocol 0.
    assert (found.__module__, found.__qualname__) == present
