"""A model that measures distances is given columns of very different scales."""

import numpy as np
from sklearn.pipeline import Pipeline

from orchestrator.defaults.spaces.data import Data
from orchestrator.diagnostics.findings.evidence import Evidence, Finding
from orchestrator.evaluation.steps import is_passthrough

_DISTANCE_BASED = {
    *("SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM", "KernelRidge", "KMeans", "MiniBatchKMeans"),
    *("KNeighborsClassifier", "KNeighborsRegressor", "RadiusNeighborsClassifier", "RadiusNeighborsRegressor"),
    *("NearestCentroid", "LabelPropagation", "LabelSpreading"),
}
#: Between the widest column and a narrow one, at the lower quartile.
_RATIO = 20


def check(seen: Evidence) -> Finding | None:
    if seen.table is None:
        return None
    *before, model = (
        [step for _, step in seen.model.steps] if isinstance(seen.model, Pipeline) else [seen.model]
    )
    if type(model).__name__ == "CalibratedClassifierCV":
        model = model.estimator
    given = "precomputed" in (getattr(model, "kernel", None), getattr(model, "metric", None))
    if given or _DISTANCE_BASED.isdisjoint(base.__name__ for base in type(model).__mro__):
        return None
    steps = tuple(step for step in before if not is_passthrough(step))
    spreads = np.sqrt(Data(seen.X, seen.y, len(seen.table), steps).variances)
    # Components of scaled columns differ in spread by design.
    scaled = any(type(step).__name__.endswith("Scaler") for step in steps)
    if scaled or spreads.max() < _RATIO * np.quantile(spreads, 0.25, method="lower"):
        return None
    return Finding(
        "unscaled",
        "The features are unscaled",
        f"{type(model).__name__} compares rows by distance, and its columns' standard deviations run from "
        f"{spreads.min():.3g} to {spreads.max():.3g}, so the widest decide alone.",
        "Put a scaler first, as in make_pipeline(StandardScaler(), model), and search again.",
    )
