"""Support vector machines and kernel ridge. The kernel stays as the user chose it."""

import numpy as np

from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.model import Dimensions, Model, round_down
from searchers import Float


def svc(model: Model, data: Data) -> Dimensions:
    return _penalty(model, data, 1.0) | _kernel(model, data) | model.class_weight(data)


def svr(model: Model, data: Data) -> Dimensions:
    """C and epsilon are both in the target's units."""
    epsilon = model.log("epsilon", 0.01 * data.y_scale, 0.5 * data.y_scale)
    return _penalty(model, data, data.y_scale / 5) | _kernel(model, data) | epsilon


def nu_svc(model: Model, data: Data) -> Dimensions:
    """nu is feasible only up to twice the smaller class's share of any two classes, which folds vary."""
    sizes = data.class_sizes or [1]
    high = round_down(0.75 * 2 * sizes[-1] / (sizes[0] + sizes[-1]))
    return {"nu": Float(round_down(high / 20), high, log=True)} | _kernel(model, data)


def nu_svr(model: Model, data: Data) -> Dimensions:
    return _penalty(model, data, data.y_scale / 5) | _kernel(model, data) | model.linear("nu", 0.1, 0.9)


def kernel_ridge(model: Model, data: Data) -> Dimensions:
    if model["kernel"] == "linear":
        return model.log("alpha", 1e-4 * float(np.median(data.variances)), data.rows * data.spread)
    return model.log("alpha", 1e-5, 10) | _kernel(model, data)


def _penalty(model: Model, data: Data, unit: float) -> Dimensions:
    """libsvm's time grows with C times the size of the kernel's values, so the top falls as those grow."""
    top = 1000 if data.rows <= 5000 else 100 if data.rows <= 50_000 else 10
    if model["kernel"] == "linear":
        return model.log("C", 0.01 * unit / data.spread, top * unit / data.spread)
    if model["kernel"] == "rbf":
        return model.log("C", 0.1 * unit, top * unit)
    return model.log("C", 0.01 * unit, min(top / 10, 20) * unit)


def _kernel(model: Model, data: Data) -> Dimensions:
    kernel = model["kernel"]
    if kernel == "rbf":
        # With few columns that matter, rows have close neighbours and a narrow kernel can pay.
        columns = data.spread**2 / float(np.square(data.variances).sum())
        return model.log("gamma", 0.003 / data.spread, max(8, 100 / columns) / data.spread)
    if kernel in ("laplacian", "chi2"):
        distance = float(np.sqrt(data.variances).sum())
        return model.log("gamma", 0.01 / distance, 10 / distance)
    if kernel not in ("poly", "polynomial", "sigmoid"):
        return {}
    # Larger products, or higher powers of them, can keep libsvm busy for hours on noisy data.
    gamma = model.log("gamma", 0.03 / data.squared_norm, 1 / data.squared_norm)
    if kernel == "sigmoid":
        return gamma | model.linear("coef0", -1.0, 1.0)
    return gamma | model.linear("coef0", 0.0, 1.0) | model.unless_set("degree", [2, 3])
