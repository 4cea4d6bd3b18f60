"""Every private name of scikit-learn that a shortcut relies on.

Each is imported where it is used, so that none is touched on a release outside `shortcuts.PROVEN`.
"""

from typing import Any

from orchestrator.protocols import Params
from orchestrator.results.versions import minor_release


def accepts(model: Any, params: Params) -> bool:
    """Whether `fit` would pass these parameter values."""
    from sklearn.utils._param_validation import InvalidParameterError, validate_parameter_constraints

    try:
        validate_parameter_constraints(model._parameter_constraints, params, type(model).__name__)
    except InvalidParameterError:
        return False
    return True


def forest_input(forest: Any, X: Any) -> Any:
    """`X`, checked and converted as a fitted forest does before it asks its trees."""
    return forest._validate_X_predict(X)


def pls_scales(pls: Any) -> tuple[Any, Any, Any]:
    """A fitted PLS model's column means of `X`, and its scales of `X` and of `y`."""
    return pls._x_mean, pls._x_std, pls._y_std


def smooth_counts(bayes: Any) -> None:
    """Work out a fitted naive Bayes model's probabilities from its counts, for its present `alpha`."""
    bayes._update_feature_log_prob(bayes._check_alpha())


def center_and_weight(X: Any, y: Any, weights: Any, intercept: bool) -> tuple[Any, Any, Any, Any]:
    """Copies of `X` and of `y` (as columns) as Ridge hands them to its solver, and the means taken off."""
    from sklearn.linear_model._base import _preprocess_data, _rescale_data
    from sklearn.utils.validation import _check_sample_weight

    if weights is not None:
        weights = _check_sample_weight(weights, X, dtype=X.dtype)
    # From scikit-learn 1.8 it also weights the rows, unless told not to.
    only_center = {"rescale_with_sw": False} if minor_release("sklearn") >= (1, 8) else {}
    X, y, x_mean, y_mean, *_ = _preprocess_data(
        X, y, fit_intercept=intercept, sample_weight=weights, **only_center
    )
    y = y.reshape(len(y), -1)
    if weights is not None:
        X, y, _ = _rescale_data(X, y, weights)
    return X, y, x_mean, y_mean


def ridge_classifier_data(model: Any, X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Checked `X`, the labels as columns of -1 and 1, and the rows' weights. Sets `classes_`."""
    X, _, weights, signs = model._prepare_data(X, y, weights, model.solver)
    return X, signs, weights


def openmp_threads() -> int:
    """The number of threads that scikit-learn's compiled loops would use now."""
    from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

    return int(_openmp_effective_n_threads())


def libsvm() -> Any:
    """The compiled solver behind SVC and SVR, with its `fit`, `predict` and `decision_function`."""
    from sklearn.svm import _libsvm

    return _libsvm


def svm_targets(model: Any, y: Any) -> Any:
    """`y` as libsvm takes it. Sets a classifier's `classes_` and `class_weight_`."""
    return model._validate_targets(y)


def one_versus_rest(pairwise: Any, n_classes: int) -> Any:
    """SVC's decision values per class, from libsvm's per pair of classes."""
    from sklearn.utils.multiclass import _ovr_decision_function

    return _ovr_decision_function(pairwise < 0, -pairwise, n_classes)
