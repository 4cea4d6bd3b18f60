"""No target and no cross-validation: the scorer reads a loss off the fitted model."""

from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture

from orchestrator import SearchCV


def information_criterion(model, X):
    return model.bic(X)


search = SearchCV(
    GaussianMixture(),
    {"n_components": range(1, 7), "covariance_type": ["full", "diag"]},
    scoring=information_criterion,
    direction="minimize",
    cv=[(slice(None), slice(None))],
    random_state=0,
)
print(search.fit(load_iris().data).result_)
