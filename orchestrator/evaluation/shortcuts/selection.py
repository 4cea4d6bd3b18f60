"""Univariate feature selection: the features' scores do not depend on how many are kept."""

from typing import Any

import numpy as np

from orchestrator.evaluation.shortcuts.base import Inputs, Shortcut, Transformed
from orchestrator.evaluation.shortcuts.common import Transforms, Variants, accepted, fit, is_count


class _Selection(Shortcut):
    """Scores the features once. The fitted selector reads its one axis only when it transforms."""

    transforms = True

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Transforms:
        from sklearn.feature_selection import chi2, f_classif, f_regression, r_regression

        if inputs.sklearn_compatible and model.score_func not in (
            chi2,
            f_classif,
            f_regression,
            r_regression,
        ):
            return
        columns = np.shape(inputs.X)[1]
        valid = {
            i: each for i, each in accepted(model, variants).items() if not _too_many(each.get("k"), columns)
        }
        if not valid:
            return
        fit(model.set_params(**valid[min(valid)]), inputs)
        for i, variant in valid.items():
            model.set_params(**variant)
            yield i, Transformed(model.transform(inputs.X), [model.transform(X) for X in inputs.queries])


def _too_many(k: Any, columns: int) -> bool:
    """Whether the plain fit has a warning to give about this `k`."""
    return is_count(k) and k > columns


class KBest(_Selection):
    """`SelectKBest` over `k`."""

    classes = ("sklearn.SelectKBest",)
    axes = ("k",)


class Percentile(_Selection):
    """`SelectPercentile` over `percentile`."""

    classes = ("sklearn.SelectPercentile",)
    axes = ("percentile",)
