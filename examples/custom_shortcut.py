"""A shortcut of your own: one search tree serves every radius of `RadiusNeighborsRegressor`.

To make a shortcut part of the package, put its class in a new file under `orchestrator/evaluation/shortcuts/`
and list an instance in `SHORTCUTS` there. A search ignores a shortcut's errors and fits plainly, so only a
test shows that one works: `tests/evaluation/shortcuts/test_registry.py` has the test of this one.
"""

from sklearn.datasets import load_diabetes
from sklearn.neighbors import RadiusNeighborsRegressor

from orchestrator import SearchCV
from orchestrator.evaluation.shortcuts import SHORTCUTS
from orchestrator.evaluation.shortcuts.base import Shortcut, fit, has_methods, predict, valid_variants


class RadiusShortcut(Shortcut):
    """Fits once, since the radius is read only to predict."""

    classes = ("sklearn.RadiusNeighborsRegressor",)
    axes = ("radius",)  # The parameters in which the candidates of one call differ.

    def share(self, model, variants, inputs):
        # A variant that is not yielded gets a plain fit, and so an invalid one gets the estimator's error.
        valid = valid_variants(model, variants)
        if not valid or not has_methods(model, inputs):
            return
        fit(model.set_params(radius=1.0), inputs)
        for index, variant in valid.items():
            yield index, predict(model.set_params(**variant), inputs)


def run_search():
    # Inline, because other processes know only the shortcuts that the package lists.
    search = SearchCV(RadiusNeighborsRegressor(), {"radius": [0.2, 0.25, 0.3, 0.4]}, backend="inline")
    return search.fit(*load_diabetes(return_X_y=True)).result_


if __name__ == "__main__":
    plain = run_search()
    SHORTCUTS.append(RadiusShortcut())
    try:
        shared = run_search()
    finally:
        SHORTCUTS.pop()
    print(f"Without the shortcut: {plain.fits_saved} fits saved, scores {plain.scores}")
    print(f"With the shortcut: {shared.fits_saved} fits saved, scores {shared.scores}")
