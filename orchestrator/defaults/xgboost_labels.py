"""XGBoost's classifiers, taking any labels. Imported only by sweeps that name XGBoost.

As subclasses, they keep the parameter names, the built-in spaces and early stopping.
"""

from typing import Any, Self

import numpy as np
import xgboost

from orchestrator.protocols import Estimator


class XGBClassifier(xgboost.XGBClassifier):
    """Numbers the classes from 0 for fitting, and predicts the original labels."""

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, eval_set: Any = None, **params: Any) -> Self:
        """Fit on the classes' positions in sorted order."""
        labels, numbers = np.unique(np.asarray(y), return_inverse=True)
        if eval_set:
            eval_set = [(rows, np.searchsorted(labels, np.asarray(truth))) for rows, truth in eval_set]
        self.__dict__.pop("labels_", None)  # While fitting, XGBoost expects `classes_` to count from 0.
        super().fit(X, numbers, sample_weight=sample_weight, eval_set=eval_set, **params)
        self.labels_ = labels
        return self

    @property
    def classes_(self) -> Any:
        """The original labels, in the order of `predict_proba`'s columns."""
        return self.labels_ if "labels_" in vars(self) else super().classes_

    def predict(self, X: Any, *, output_margin: bool = False, **params: Any) -> Any:
        """The original label of each row's class."""
        predicted = super().predict(X, output_margin=output_margin, **params)
        return predicted if output_margin else self.labels_[predicted]


class XGBRFClassifier(XGBClassifier, xgboost.XGBRFClassifier):
    """The same for XGBoost's random forest."""


def taking_any_labels(estimator: Estimator) -> Estimator:
    """Replace one of XGBoost's own classifiers with its subclass here. Any other estimator stays."""
    subclasses: dict[type, type[XGBClassifier]] = {
        xgboost.XGBClassifier: XGBClassifier,
        xgboost.XGBRFClassifier: XGBRFClassifier,
    }
    subclass = subclasses.get(type(estimator))
    return subclass(**estimator.get_params(deep=False)) if subclass else estimator
