"""LightGBM and XGBoost: both can predict from their first rounds alone."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from orchestrator.evaluation.shortcuts.base import Inputs, Shortcut
from orchestrator.evaluation.shortcuts.common import Predictions, Variants, answers, ask, fit, rungs


class _Booster(Shortcut):
    """Fits the most rounds. Without a `random_state` both libraries use a fixed seed, so draws are shared."""

    axes = ("n_estimators",)
    sub_model_parameter = "n_estimators"
    #: The parameter that picks the kind of booster, and the kinds that never revise a round.
    kind: ClassVar[str]
    additive: ClassVar[tuple[str | None, ...]]
    #: Parameters, with their aliases, that set the number of rounds, stop early or revise rounds.
    unsafe: ClassVar[tuple[str, ...]]

    @abstractmethod
    def boost(self, model: Any, inputs: Inputs) -> list[Mapping[str, Any]]:
        """Fit. For each round, give the arguments that limit a prediction to what was known after it."""

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Predictions:
        sizes = rungs(variants, "n_estimators")
        if not sizes or not self._only_adds_rounds(model.get_params()) or not answers(model, inputs):
            return
        if not inputs.fit_params.keys() <= {"sample_weight", "categorical_feature", "verbose"}:
            return
        limits = self.boost(model.set_params(n_estimators=max(sizes)), inputs)
        for size, members in sizes.items():
            output = ask(model, inputs, **limits[size - 1])
            for i in members:
                yield i, output

    def _only_adds_rounds(self, params: Mapping[str, Any]) -> bool:
        return (
            params[self.kind] in self.additive
            and not callable(params["objective"])
            and all(params.get(name) is None for name in self.unsafe)
        )


class LightGBM(_Booster):
    """LightGBM's classifier and regressor."""

    classes = ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor")
    kind = "boosting_type"
    additive = ("gbdt", "goss")
    unsafe = (
        *("boosting", "boost", "num_iterations", "num_iteration", "n_iter", "max_iter", "nrounds"),
        *("num_tree", "num_trees", "num_round", "num_rounds", "num_boost_round"),
        *("early_stopping", "early_stopping_round", "early_stopping_rounds", "n_iter_no_change"),
    )

    def boost(self, model: Any, inputs: Inputs) -> list[Mapping[str, Any]]:
        """A round that finds no split leaves no tree, yet the next may find one on other rows or columns."""
        trees: list[int] = []
        fit(model, inputs, callbacks=[lambda state: trees.append(state.model.current_iteration())])
        return [{"num_iteration": count} for count in trees]


class XGBoost(_Booster):
    """XGBoost's classifier and regressor."""

    classes = ("xgboost.XGBClassifier", "xgboost.XGBRegressor")
    kind = "booster"
    additive = (None, "gbtree")
    unsafe = ("early_stopping_rounds", "callbacks", "process_type", "rate_drop", "one_drop", "skip_drop")

    def boost(self, model: Any, inputs: Inputs) -> list[Mapping[str, Any]]:
        fit(model, inputs)
        return [{"iteration_range": (0, done + 1)} for done in range(model.n_estimators)]
