"""Early stopping for boosters, on validation rows from the training fold and never from the test fold."""

import warnings
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit
from sklearn.utils.validation import has_fit_parameter

from orchestrator.protocols import ArrayLike, Estimator, Params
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
    """Holds validation rows out of a training fold, so that they differ from the rest as test rows do."""

    settings: EarlyStopping
    seed: int
    groups: ArrayLike | None = None
    in_time_order: bool = False
    stratified: bool = False

    def split(self, train: Rows, y: ArrayLike | None) -> tuple[Rows, Rows]:
        """The rows to fit, and the validation rows."""
        fraction = self.settings.fraction
        if self.in_time_order:
            count = ceil(fraction * len(train))
            return train[:-count], train[-count:]
        if self.groups is not None:
            splitter = GroupShuffleSplit(1, test_size=fraction, random_state=self.seed)
            fit, validation = next(splitter.split(train, groups=np.asarray(self.groups)[train]))
            return train[fit], train[validation]
        strata = np.asarray(y)[train].ravel() if self.stratified else np.zeros(len(train))
        generator = np.random.default_rng(self.seed)
        held = np.zeros(len(train), dtype=bool)
        for stratum in np.unique(strata):
            members = generator.permutation(np.flatnonzero(strata == stratum))
            count = min(ceil(fraction * len(members)), len(members) - 1)  # Each class keeps a row to fit.
            held[members[:count]] = True
        return train[~held], train[held]

    def enable(self, model: Estimator, X: ArrayLike, y: ArrayLike | None, params: Params) -> dict[str, Any]:
        """Set an unfitted booster to stop on these validation rows. Returns the fit parameters to add."""
        rounds, weights = self.settings.rounds, params.get("sample_weight")
        weight_list = None if weights is None else [weights]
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
                return {"eval_set": [(X, y)], "eval_sample_weight": weight_list, "callbacks": callbacks}
            case "xgboost":
                model.set_params(early_stopping_rounds=rounds)
                return {"eval_set": [(X, y)], "sample_weight_eval_set": weight_list, "verbose": False}
        return {}


def booster_family(model: object) -> str | None:
    """Which library's way of early stopping a model has, if any."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    if isinstance(model, (HistGradientBoostingClassifier, HistGradientBoostingRegressor)):
        return "sklearn"
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    return next((name for name in ("lightgbm", "xgboost") if name in packages), None)
