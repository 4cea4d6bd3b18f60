import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut

from orchestrator.config import SearchConfig
from orchestrator.inputs.data import dataset
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.storage import Store

ROWS = np.random.default_rng(0).permutation(500)[:400]


@pytest.fixture(params=["fresh", "stored"])
def left_out(request, tmp_path):
    """Leave-one-out within a subset of the rows."""
    setup = CVSetup(SearchConfig(Ridge()), dataset(np.zeros((500, 1)), np.zeros(500)), {})
    if request.param == "fresh":
        return setup.splits(LeaveOneOut(), ROWS)
    with Store(tmp_path, "nested") as store:
        return setup.splits(LeaveOneOut(), ROWS, store)


def test_leave_one_out_of_a_subset_takes_linear_memory(left_out):
    assert len(pickle.dumps(left_out)) < 200 * len(ROWS)  # Listing each fold's rows takes 3,200 bytes a row.


def test_leave_one_out_of_a_subset_has_scikit_learns_rows(left_out):
    found = [(s.train.tolist(), s.test.tolist(), s.n_train) for s in pickle.loads(pickle.dumps(left_out))]
    assert found == [
        (ROWS[train].tolist(), ROWS[test].tolist(), 399) for train, test in LeaveOneOut().split(ROWS)
    ]
