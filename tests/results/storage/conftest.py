from dataclasses import replace

import cloudpickle
import numpy as np
import pytest
from sklearn.svm import SVC

from orchestrator.results.records import Split
from orchestrator.results.storage import Store
from tests.results.storage.runs import FINISHED, add_trial, open_journal


@pytest.fixture
def run(tmp_path):
    """The folder of a finished search of three trials, with its splits and its model."""
    with Store(tmp_path / "run", "search") as store:
        store.splits(
            "", "recipe", lambda: [Split(4, np.array([0, 1])), Split(np.array([1, 0]), np.array([3]))]
        )
        journal = open_journal(store)
        for trial in range(3):
            add_trial(journal, trial)
        journal.set_metadata(replace(FINISHED, chosen=2, elapsed=12.5, warnings={"slow": 3}))
        journal.save_model(2, cloudpickle.dumps(SVC(C=2)), 0.25)
    return tmp_path / "run"


@pytest.fixture
def log_sizes(tmp_path):
    """Stores a search in `tmp_path`, in three writes of one trial each. Gives the log's size after each."""
    sizes = []
    for trial in range(3):
        with Store(tmp_path, "search") as store:
            add_trial(open_journal(store), trial)
        sizes.append((tmp_path / "journal.arrows").stat().st_size)
    return sizes
