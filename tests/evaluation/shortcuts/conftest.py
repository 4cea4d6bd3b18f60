import os

import numpy as np
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(params=range(int(os.environ.get("SHORTCUT_SEEDS", 8))))
def rng(request):
    """A test that takes this runs once per seed."""
    return np.random.default_rng([request.param, *request.node.name.encode()])


@pytest.fixture
def one_rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield
