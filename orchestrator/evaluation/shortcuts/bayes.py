"""Naive Bayes on counts: smoothing comes after counting."""

from typing import Any

from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import Inputs, Shortcut
from orchestrator.evaluation.shortcuts.common import Predictions, Variants, accepted, answers, ask, fit


class NaiveBayes(Shortcut):
    """Counts once, and smooths the counts for each `alpha`."""

    classes = ("sklearn.MultinomialNB", "sklearn.ComplementNB", "sklearn.BernoulliNB")
    axes = ("alpha",)

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Predictions:
        valid = accepted(model, variants)
        if not valid or not answers(model, inputs):
            return
        fit(model.set_params(alpha=1.0), inputs)
        for i, variant in valid.items():
            model.alpha = variant["alpha"]
            private.resmooth(model)
            yield i, ask(model, inputs)
