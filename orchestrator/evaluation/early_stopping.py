"""Early stopping for boosters, watched on rows cut from the training fold and never on the scored one."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit
from sklearn.utils.validation import has_fit_parameter

from orchestrator.results.records import Rows


@dataclass(frozen=True)
class EarlyStopping:
    """Stop boosting after `rounds` rounds without a gain on a `fraction` of each training fold."""

    rounds: int = 20
    fraction: float = 0.15

    def __post_init__(self) -> None:
        if self.rounds < 1 or not 0 < self.fraction < 1:
            raise ValueError(f"{self} needs rounds of at least 1, and a fraction between 0 and 1.")


@dataclass(frozen=True, eq=False)
class EarlyStoppingSplit:
    """How to cut the watched rows so that they differ from the fitted ones as test rows do."""

    settings: EarlyStopping
    seed: int
    groups: Any = None
    in_time_order: bool = False
    stratified: bool = False

    def cut(self, train: Rows, y: Any) -> tuple[Rows, Rows]:
        """The rows to fit and the rows to watch."""
        fraction = self.settings.fraction
        if self.in_time_order:
            count = ceil(fraction * len(train))
            return train[:-count], train[-count:]
        if self.groups is not None:
            splitter = GroupShuffleSplit(1, test_size=fraction, random_state=self.seed)
            fit, watched = next(splitter.split(train, groups=np.asarray(self.groups)[train]))
            return train[fit], train[watched]
        strata = np.asarray(y)[train].ravel() if self.stratified else np.zeros(len(train))
        generator, held = np.random.default_rng(self.seed), np.zeros(len(train), dtype=bool)
        for stratum in np.unique(strata):
            members = generator.permutation(np.flatnonzero(strata == stratum))
            held[members[: min(ceil(fraction * len(members)), len(members) - 1)]] = True
        return train[~held], train[held]

    def prepare(self, model: Any, X: Any, y: Any, params: Mapping[str, Any]) -> dict[str, Any]:
        """Switch early stopping on in an unfitted booster, and give the fit parameters that it needs."""
        rounds, weights = self.settings.rounds, params.get("sample_weight")
        listed = None if weights is None else [weights]
        match booster_family(model):
            case "sklearn":
                if not has_fit_parameter(model, "X_val"):
                    raise ValueError(
                        "early_stopping needs scikit-learn 1.7 or newer for histogram gradient boosting. "
                        "Upgrade it, or set early_stopping=True on the model instead of the search."
                    )
                model.set_params(early_stopping=True, n_iter_no_change=rounds)
                return {"X_val": X, "y_val": y, "sample_weight_val": weights}
            case "lightgbm":
                from lightgbm import early_stopping

                stop = early_stopping(rounds, verbose=False)
                callbacks = [*(params.get("callbacks") or ()), stop]
                # Its successor, `eval_y`, skips the encoding that the training labels get.
                warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
                return {"eval_set": [(X, y)], "eval_sample_weight": listed, "callbacks": callbacks}
            case "xgboost":
                model.set_params(early_stopping_rounds=rounds)
                return {"eval_set": [(X, y)], "sample_weight_eval_set": listed, "verbose": False}
        return {}


def booster_family(model: Any) -> str | None:
    """Which library's way of early stopping a model has, if any."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    if isinstance(model, (HistGradientBoostingClassifier, HistGradientBoostingRegressor)):
        return "sklearn"
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    return next((name for name in ("lightgbm", "xgboost") if name in packages), None)
