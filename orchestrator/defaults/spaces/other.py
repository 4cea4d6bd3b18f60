"""Spaces for kernel models, nearest neighbours, naive Bayes, discriminant analysis and perceptrons."""

import numpy as np

from orchestrator.defaults.spaces.data import DataProfile
from orchestrator.defaults.spaces.estimators import ModelSettings, SpaceDict, round_down, up_to
from searchers import Float


def svc(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return _svm_penalty(model, data, 1.0) | _kernel(model, data) | model.class_weight(data)


def svr(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """C and epsilon are both in the target's units."""
    epsilon = model.log_range("epsilon", 0.01 * data.y_std, 0.5 * data.y_std)
    return _svm_penalty(model, data, data.y_std / 5) | _kernel(model, data) | epsilon


def nu_svc(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """nu cannot exceed twice the smaller class's share of any pair. Folds vary, so leave a margin."""
    sizes = data.class_sizes or [1]
    high = round_down(0.75 * 2 * sizes[-1] / (sizes[0] + sizes[-1]))
    return {"nu": Float(round_down(high / 20), high, log=True)} | _kernel(model, data)


def nu_svr(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return (
        _svm_penalty(model, data, data.y_std / 5) | _kernel(model, data) | model.linear_range("nu", 0.1, 0.9)
    )


def kernel_ridge(model: ModelSettings, data: DataProfile) -> SpaceDict:
    if model["kernel"] == "linear":
        return model.log_range(
            "alpha", 1e-4 * float(np.median(data.variances)), data.n_rows * data.total_variance
        )
    return model.log_range("alpha", 1e-5, 10) | _kernel(model, data)


def _svm_penalty(model: ModelSettings, data: DataProfile, unit: float) -> SpaceDict:
    """libsvm's time grows with C times the size of the kernel's values, so the top falls as those grow."""
    top = 1000 if data.n_rows <= 5000 else 100 if data.n_rows <= 50_000 else 10
    if model["kernel"] == "linear":
        return model.log_range("C", 0.01 * unit / data.total_variance, top * unit / data.total_variance)
    if model["kernel"] == "rbf":
        return model.log_range("C", 0.1 * unit, top * unit)
    return model.log_range("C", 0.01 * unit, min(top / 10, 20) * unit)


def _kernel(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """The parameters of the kernel that the user chose. The kind of kernel is never tuned."""
    kernel = model["kernel"]
    if kernel == "rbf":
        # With few columns that matter, rows have close neighbours and a narrow kernel can pay.
        columns = data.total_variance**2 / float(np.square(data.variances).sum())
        return model.log_range(
            "gamma", 0.003 / data.total_variance, max(8, 100 / columns) / data.total_variance
        )
    if kernel in ("laplacian", "chi2"):
        distance = float(np.sqrt(data.variances).sum())
        return model.log_range("gamma", 0.01 / distance, 10 / distance)
    if kernel not in ("poly", "polynomial", "sigmoid"):
        return {}
    # Larger products, or higher powers of them, can keep libsvm busy for hours on noisy data.
    gamma = model.log_range("gamma", 0.03 / data.squared_norm, 1 / data.squared_norm)
    if kernel == "sigmoid":
        return gamma | model.linear_range("coef0", -1.0, 1.0)
    return gamma | model.linear_range("coef0", 0.0, 1.0) | model.unless_set("degree", [2, 3])


def k_neighbours(model: ModelSettings, data: DataProfile) -> SpaceDict:
    most = min(max(data.n_rows // 3, 5), 100 if data.n_rows <= 10_000 else 200, data.n_rows)
    space = {"n_neighbors": up_to(most, log=True)} | model.unless_set("weights", ["uniform", "distance"])
    # On sparse rows, the Manhattan distance mostly measures their length, and slowly.
    if model["metric"] == "minkowski" and not model["metric_params"] and not data.is_sparse:
        space |= model.unless_set("p", [1, 2])
    return space


def gaussian_nb(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return model.log_range("var_smoothing", 1e-11, 1.0)


def discrete_nb(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """These models have no `class_weight`, but `fit_prior=False` weighs the classes equally."""
    space = model.log_range("alpha", 1e-3, 30)
    if data.imbalanced and model["class_prior"] is None:
        space |= model.unless_set("fit_prior", [True, False])
    return space


def complement_nb(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return model.log_range("alpha", 1e-3, 30) | model.unless_set("norm", [False, True])


def linear_discriminant(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """The default solver cannot shrink; lsqr gives the same classifier, and can."""
    if model["covariance_estimator"] is not None:
        return {}
    solver = {"solver": ["lsqr"]} if model["solver"] == "svd" else {}
    return solver | model.log_range("shrinkage", 1e-4, 1.0)


def mlp(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """SGD diverges at learning rates that suit Adam, and L-BFGS has no learning rate."""
    layers = [(32,), (100,), (64, 64)]
    if data.n_columns <= 5000:
        layers += [(256,), (128, 128)]
    space = model.unless_set("hidden_layer_sizes", layers) | model.log_range("alpha", 1e-5, 10)
    if model["solver"] == "adam":
        space |= model.log_range("learning_rate_init", 3e-4, 3e-2)
    elif model["solver"] == "sgd":
        space |= model.log_range("learning_rate_init", 1e-4, 0.1 if model.is_classifier else 1e-3)
    return space | model.unless_set("activation", ["relu", "tanh"])
