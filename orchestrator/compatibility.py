"""Whether two machines have matching library versions.

A cluster's head imports this to learn which libraries it lacks, so it uses only the standard library.
"""

import re
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import NamedTuple

#: By library: its version, "" if it states none, or None if it is missing.
Versions = Mapping[str, str | None]

#: A model pickled under one release of these libraries loads under any other with the same major version.
_STABLE_WITHIN_MAJOR = ("numpy", "pandas", "pyarrow", "scipy")


class VersionMismatch(NamedTuple):
    """A library that a machine lacks, or has in the wrong version."""

    library: str
    expected: str | None
    #: None if the library is missing.
    found: str | None


def version_mismatches(expected: Versions, found: Versions) -> list[VersionMismatch]:
    """The expected libraries that are missing or have another version. An unknown version matches any."""
    mismatches = []
    for library, wanted in expected.items():
        version = found.get(library)
        if version is None or (version and wanted and version != wanted):
            mismatches.append(VersionMismatch(library, wanted, version))
    return mismatches


def pickle_versions(modules: Iterable[str]) -> dict[str, str]:
    """The versions of Python and of the installed `modules`, as precisely as pickles depend on them.

    The modules are not imported.
    """
    versions = {"Python": "{}.{}".format(*sys.version_info)}
    distributions = metadata.packages_distributions()
    for module in distributions.keys() & set(modules):
        version = metadata.version(min(distributions[module]))
        if module in _STABLE_WITHIN_MAJOR:
            version = version.partition(".")[0] + ".*"
        versions[module] = version
    return versions


def unmet_minimums(minimums: Mapping[str, str]) -> list[VersionMismatch]:
    """The distributions that this machine lacks, or has in a version older than their minimum."""
    unmet = []
    for name, minimum in minimums.items():
        installed = next(iter(metadata.distributions(name=name)), None)
        if installed is None:
            unmet.append(VersionMismatch(name, minimum, None))
        elif _release_numbers(installed.version) < _release_numbers(minimum):
            unmet.append(VersionMismatch(name, minimum, installed.version))
    return unmet


def _release_numbers(version: str) -> list[int]:
    """The first three numbers of a version: 2.52 gives 2, 52 and 0."""
    numbers = [int(number) for number in re.findall(r"\d+", version)]
    return [*numbers, 0, 0, 0][:3]
