"""Shortcuts: exact ways to evaluate several candidates for less than the cost of fitting each.

To add one, subclass `base.Shortcut` in a new file and list an instance in `SHORTCUTS`.
`examples/custom_shortcut.py` is a complete one.
"""

import re
import sys

from orchestrator.evaluation.shortcuts import ensembles, linear, neighbors, svm, transformers
from orchestrator.evaluation.shortcuts.base import Shortcut

SHORTCUTS: list[Shortcut] = [
    ensembles.ForestShortcut(),
    ensembles.BaggingShortcut(),
    ensembles.AdaBoostShortcut(),
    ensembles.GradientBoostingShortcut(),
    ensembles.HistogramBoostingShortcut(),
    ensembles.LightGBMShortcut(),
    ensembles.XGBoostShortcut(),
    linear.RidgeShortcut(),
    linear.PLSShortcut(),
    linear.NaiveBayesShortcut(),
    neighbors.NeighborsShortcut(),
    svm.SVCShortcut(),
    svm.SVRShortcut(),
    transformers.PCAShortcut(),
    transformers.KBestShortcut(),
    transformers.PercentileShortcut(),
    transformers.CountShortcut(),
    transformers.TfidfShortcut(),
]

#: By import name, the oldest and the newest minor release on which the shortcuts' tests have passed.
#: A shortcut repeats a part of a library's arithmetic, which any minor release may change without notice.
#: To admit a release, widen its range here and run `tests/evaluation/shortcuts` on it.
PROVEN = {
    "sklearn": ((1, 6), (1, 10)),
    "lightgbm": ((4, 0), (4, 7)),
    "xgboost": ((2, 1), (3, 4)),
}

_FINAL_RELEASE = re.compile(r"(\d+)\.(\d+)\.\d+(\.post\d+)?(\+.*)?")


def shortcut_for(estimator: object) -> Shortcut | None:
    """The shortcut for exactly this estimator's class, if it is proven on this version of the library.

    Classes are matched by name, so that no library is imported to find out.
    """
    cls = type(estimator)
    package = cls.__module__.partition(".")[0]
    name = f"{package}.{cls.__qualname__}"
    for shortcut in SHORTCUTS:
        if name in shortcut.classes:
            # A subclass can have the same name and module as the library's class.
            genuine = getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls
            library = shortcut.classes[0].partition(".")[0] if package == "orchestrator" else package
            return shortcut if genuine and is_proven(library) else None
    return None


def is_proven(package: str) -> bool:
    """Whether the imported version of this library is in its `PROVEN` range. No pre-release is."""
    release = _FINAL_RELEASE.fullmatch(getattr(sys.modules.get(package), "__version__", ""))
    if release is None or package not in PROVEN:
        return False
    oldest, newest = PROVEN[package]
    return oldest <= (int(release[1]), int(release[2])) <= newest
