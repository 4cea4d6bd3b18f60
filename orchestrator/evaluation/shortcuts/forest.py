"""Random forests and extra trees: a smaller forest is the first trees of a larger one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import Inputs, Predicted, Shortcut
from orchestrator.evaluation.shortcuts.common import Predictions, Variants, answers, draws_afresh, fit, rungs


class Forest(Shortcut):
    """Grows the largest forest, and asks each of its trees once."""

    classes = (
        "sklearn.RandomForestClassifier",
        "sklearn.RandomForestRegressor",
        "sklearn.ExtraTreesClassifier",
        "sklearn.ExtraTreesRegressor",
    )
    axes = ("n_estimators",)
    sub_model_parameter = "n_estimators"

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Predictions:
        sizes = rungs(variants, "n_estimators")
        if not sizes or model.warm_start or model.oob_score or draws_afresh(model, inputs):
            return
        several_labels = hasattr(model, "predict_proba") and np.asarray(inputs.y).ndim != 1
        if several_labels or not answers(model, inputs, ("predict", "predict_proba")):
            return
        fit(model.set_params(n_estimators=max(sizes)), inputs)
        running = [_running_sums(model, query) for query in inputs.queries]
        for size, sums in enumerate(zip(*running, strict=True), start=1):
            for i in sizes.get(size, ()):
                yield i, _output(model, [total / size for total in sums], inputs)


def _running_sums(forest: Any, query: Any) -> Iterator[Any]:
    """The sum of the first trees' answers, added in the forest's own order."""
    X = private.forest_input(forest, query)
    total = 0.0
    for tree in forest.estimators_:
        total = total + getattr(tree, "predict_proba", tree.predict)(X, check_input=False)
        yield total


def _output(forest: Any, means: list[Any], inputs: Inputs) -> Predicted:
    classes = getattr(forest, "classes_", None)
    predictions = means if classes is None else [classes.take(mean.argmax(axis=1)) for mean in means]
    return Predicted({name: predictions if name == "predict" else means for name in inputs.methods}, classes)
