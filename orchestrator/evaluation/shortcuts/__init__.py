"""Shortcuts: exact ways to serve several candidates for less than the price of fitting each."""

import sys
from typing import Any

from orchestrator.evaluation.shortcuts import (
    bayes,
    boosters,
    ensembles,
    forest,
    neighbors,
    pca,
    pls,
    ridge,
    selection,
    svm,
    text,
)
from orchestrator.evaluation.shortcuts.base import Inputs, Predicted, Shortcut, Transformed
from orchestrator.evaluation.shortcuts.proven import is_proven

__all__ = ["SHORTCUTS", "Inputs", "Predicted", "Shortcut", "Transformed", "shortcut_for"]

SHORTCUTS: tuple[Shortcut, ...] = (
    forest.Forest(),
    ensembles.Bagging(),
    ensembles.AdaBoost(),
    ensembles.GradientBoosting(),
    ensembles.HistogramBoosting(),
    boosters.LightGBM(),
    boosters.XGBoost(),
    pls.PLS(),
    neighbors.Neighbors(),
    ridge.Ridge(),
    bayes.NaiveBayes(),
    svm.SVC(),
    svm.SVR(),
    pca.PCA(),
    selection.KBest(),
    selection.Percentile(),
    text.Counts(),
    text.Tfidf(),
)

_BY_NAME = {name: shortcut for shortcut in SHORTCUTS for name in shortcut.classes}


def shortcut_for(estimator: Any) -> Shortcut | None:
    """The shortcut for exactly this estimator's class, if one is proven on this version of its library.

    Nothing is imported to find out.
    """
    kind = type(estimator)
    package = kind.__module__.partition(".")[0]
    shortcut = _BY_NAME.get(f"{package}.{kind.__qualname__}")
    if shortcut is None or getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is not kind:
        return None
    return shortcut if is_proven(package) else None
