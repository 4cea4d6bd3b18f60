"""A search's plan on a table of zeros."""

import numpy as np

from orchestrator.inputs.data import dataset
from orchestrator.inputs.plans import search_plan
from orchestrator.inputs.setup import CVSetup


def plan_of(search):
    setup = CVSetup(search.to_config(), dataset(np.zeros((20, 1)), np.arange(20.0)), {}).with_seed(0)
    return search_plan(setup, setup.splits(setup.cv))
