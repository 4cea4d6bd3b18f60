"""The library releases on which the shortcuts are known to be exact.

A shortcut repeats a part of a library's arithmetic, which any minor release may change without notice.
To admit a release, widen its range here and run `tests/evaluation/shortcuts` on it.
"""

import re
import sys

#: By import name, the oldest and the newest minor release. The tests have passed on each one between them.
PROVEN = {
    "sklearn": ((1, 6), (1, 10)),
    "lightgbm": ((4, 0), (4, 7)),
    "xgboost": ((2, 1), (3, 4)),
}

_FINAL_RELEASE = re.compile(r"(\d+)\.(\d+)\.\d+(\.post\d+)?(\+.*)?")


def is_proven(package: str) -> bool:
    """Whether the imported version of this library is in its range. No pre-release is."""
    release = _FINAL_RELEASE.fullmatch(getattr(sys.modules.get(package), "__version__", ""))
    if release is None or package not in PROVEN:
        return False
    oldest, newest = PROVEN[package]
    return oldest <= (int(release[1]), int(release[2])) <= newest
