"""Nearest neighbours."""

from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.model import Dimensions, Model, up_to


def k_neighbours(model: Model, data: Data) -> Dimensions:
    most = min(max(data.rows // 3, 5), 100 if data.rows <= 10_000 else 200, data.rows)
    space = {"n_neighbors": up_to(most, log=True)} | model.unless_set("weights", ["uniform", "distance"])
    # On sparse rows, the Manhattan distance mostly measures their length, and slowly.
    if model["metric"] == "minkowski" and not model["metric_params"] and not data.is_sparse:
        space |= model.unless_set("p", [1, 2])
    return space
