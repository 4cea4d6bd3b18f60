"""A search's plan on a table of zeros."""

import numpy as np

from orchestrator.inputs.data import dataset
from orchestrator.inputs.setup import CVSetup


def plan_of(search):
    setup = CVSetup(search, dataset(np.zeros((20, 1)), np.arange(20.0)), {})
    setup.seed = 0
    return setup.searched("", setup.splits(setup.cv))
