"""Naive Bayes and discriminant analysis."""

from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.model import Dimensions, Model


def gaussian(model: Model, data: Data) -> Dimensions:
    return model.log("var_smoothing", 1e-11, 1.0)


def counts(model: Model, data: Data) -> Dimensions:
    """Dropping the prior is these models' way to weigh classes equally."""
    space = model.log("alpha", 1e-3, 30)
    if data.imbalanced and model["class_prior"] is None:
        space |= model.unless_set("fit_prior", [True, False])
    return space


def complement(model: Model, data: Data) -> Dimensions:
    return model.log("alpha", 1e-3, 30) | model.unless_set("norm", [False, True])


def linear_discriminant(model: Model, data: Data) -> Dimensions:
    """The default solver cannot shrink; lsqr gives the same classifier, and can."""
    if model["covariance_estimator"] is not None:
        return {}
    solver = {"solver": ["lsqr"]} if model["solver"] == "svd" else {}
    return solver | model.log("shrinkage", 1e-4, 1.0)
