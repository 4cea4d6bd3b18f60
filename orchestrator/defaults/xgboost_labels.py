"""XGBoost's classifiers, taking any labels. Imported only by sweeps that name XGBoost.

As subclasses, they keep the parameter names, the built-in spaces and early stopping.
"""

from typing import Any, Self

import numpy as np
import xgboost


class XGBClassifier(xgboost.XGBClassifier):
    """Numbers the classes from 0 for fitting, and predicts the original labels."""

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, eval_set: Any = None, **params: Any) -> Self:
        """Fit on the classes' positions in sorted order."""
        labels, numbers = np.unique(np.asarray(y), return_inverse=True)
        watched = eval_set and [
            (rows, np.searchsorted(labels, np.asarray(truth))) for rows, truth in eval_set
        ]
        self.__dict__.pop("labels_", None)  # while fitting, XGBoost expects `classes_` to count from 0
        super().fit(X, numbers, sample_weight=sample_weight, eval_set=watched, **params)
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


def taking_any_labels(estimator: Any) -> Any:
    """The counterpart of one of XGBoost's own classifiers; any other estimator as it is."""
    counterparts = {xgboost.XGBClassifier: XGBClassifier, xgboost.XGBRFClassifier: XGBRFClassifier}
    counterpart = counterparts.get(type(estimator))
    return counterpart(**estimator.get_params(deep=False)) if counterpart else estimator
