"""Candidates and a search's metadata as JSON. Data is kept exactly; an object is a label and a fingerprint.

Nothing here is pickled, so reading a folder runs no code from it.
"""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from orchestrator.protocols import Params
from orchestrator.results.files import StorageError
from orchestrator.results.fingerprint import USERS_MARK, fingerprint
from orchestrator.results.parameters import label
from orchestrator.results.records import SearchMetadata
from orchestrator.results.redaction import HIDDEN, hide, is_secret, redact

if TYPE_CHECKING:
    from searchers import Space

_CONTAINERS: dict[str, Any] = {"tuple": tuple, "list": list, "set": set, "frozenset": frozenset}
_LARGEST_ARRAY = 10_000
#: numpy's codes for booleans, integers, floats up to 64 bits, text and objects.
_PLAIN_DTYPES = "?bBhHiIlLqQefdUO"
#: The keys that may change while the objects stay the same.
_LABELS = ("object", "nth")


@dataclass(frozen=True, repr=False)
class Placeholder:
    """Stands for an object among stored parameter values."""

    label: str
    fingerprint: str

    def __repr__(self) -> str:
        return self.label


def encode(value: Any, name: Any = None) -> Any:
    """Keep what JSON holds exactly, and turn all else into a JSON object whose first key is a tag.

    `name` is the value's parameter or key. The value is hidden if that looks like a credential's name.
    """
    kind = type(value)
    if value is None or kind is bool or kind is int:
        return value
    if kind is float:
        return value if isfinite(value) else {"float": repr(value)}
    if is_secret(name):
        return {"object": HIDDEN, "fingerprint": fingerprint(value)}
    if kind is str and redact(value) == value:
        return value
    if kind in _CONTAINERS.values():
        items = [encode(item) for item in value]
        if kind in (set, frozenset):
            items.sort(key=json.dumps)
        return {kind.__name__: items}
    if kind is dict:
        return {"dict": [[encode(key), encode(item, key)] for key, item in value.items()]}
    if (kind is np.ndarray or isinstance(value, np.generic)) and _is_small_and_plain(value):
        items = [encode(item) for item in value.ravel().tolist()]
        shape = value.shape if kind is np.ndarray else None
        return {"numpy": items, "dtype": value.dtype.str, "shape": shape}
    return {"object": redact(label(value)), "fingerprint": fingerprint(value)}


def _is_small_and_plain(array: Any) -> bool:
    return array.size <= _LARGEST_ARRAY and array.dtype.char in _PLAIN_DTYPES


def decode(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    tag, content = next(iter(stored.items()))
    if tag == "float":
        return float(content)
    if tag == "dict":
        return {decode(key): decode(item) for key, item in content}
    if tag == "numpy":
        dtype = np.dtype(stored["dtype"])
        array = np.fromiter(map(decode, content), object, len(content))
        if not any(isinstance(item, Placeholder) for item in array):
            array = array.astype(dtype)
        return array[0] if stored["shape"] is None else array.reshape(stored["shape"])
    if tag == "object":
        return Placeholder(content, stored["fingerprint"])
    return _CONTAINERS[tag](map(decode, content))


def _without(tags: Collection[str], stored: Any) -> Any:
    """An encoded value without some of its keys, at any depth."""
    if isinstance(stored, dict):
        return {tag: _without(tags, content) for tag, content in stored.items() if tag not in tags}
    return [_without(tags, item) for item in stored] if isinstance(stored, list) else stored


class CandidateCodec:
    """Turns the candidates of one space into JSON text, and such text into candidates of that space."""

    def __init__(self, space: "Space") -> None:
        self._space = space
        self._keys = {name: json.dumps(name) for name in space.names}
        #: Each choice's text, by name and id, since candidates repeat them. The value keeps its id taken.
        self._known: dict[tuple[str, int], tuple[str, Any]] = {}
        #: How many of the user's objects have each name and text.
        self._n_alike = Counter[tuple[str, str]]()
        #: For each branch and parameter, the choices by their text.
        self._choices: list[dict[str, dict[str, Any]]] = [
            {name: self._index(name, dimension.values) for name, dimension in branch.items()}
            for branch in space.branches
        ]

    def _index(self, name: str, choices: Sequence[Any] | None) -> dict[str, Any]:
        """The choices that are stored with a tag, by their text in each form that `_resolve` tries."""
        if choices is None or isinstance(choices, range):
            return {}
        exact: dict[str, Any] = {}
        loose: dict[str, Any] = {}
        by_label: dict[str, list[Any]] = {}
        for value in choices:
            if (name, id(value)) not in self._known:
                self._known[name, id(value)] = self._text(name, value), value
            text = self._known[name, id(value)][0]
            if text.startswith("{"):
                exact[text], stored = value, json.loads(text)
                loose.setdefault(json.dumps(_without(_LABELS, stored)), value)
                if USERS_MARK in text:
                    by_label.setdefault(json.dumps(_without(("fingerprint", "nth"), stored)), []).append(
                        value
                    )
        return {text: alike[0] for text, alike in by_label.items() if len(alike) == 1} | loose | exact

    def _text(self, name: str, value: Any) -> str:
        """Objects of the user's that look alike are numbered, since their code may read different things."""
        stored = encode(value, name)
        text = json.dumps(stored)
        if not isinstance(stored, dict) or USERS_MARK not in text:
            return text
        nth = self._n_alike[name, text]
        self._n_alike[name, text] += 1
        return json.dumps(stored | {"nth": nth}) if nth else text

    def dumps(self, params: Params) -> str:
        return "{" + ", ".join([self._member(name, value) for name, value in params.items()]) + "}"

    def _member(self, name: str, value: Any) -> str:
        """One `"name": value` pair. It is written by hand, for speed."""
        key = self._keys.get(name) or json.dumps(name)
        if type(value) is int or (type(value) is float and isfinite(value)):
            return f"{key}: {value!r}"
        known = self._known.get((name, id(value)))
        return f"{key}: {known[0] if known else json.dumps(encode(value, name))}"

    def loads(self, text: str) -> dict[str, Any]:
        """The candidate, with the space's own objects. Refuses one that the space no longer holds."""
        stored = json.loads(text)
        if not stored and self._space.size is None:
            return {}  # Beside a built-in space of ranges, the estimator as given is a candidate.
        for branch, choices in zip(self._space.branches, self._choices, strict=True):
            if choices.keys() == stored.keys():
                params = {name: _resolve(value, choices[name]) for name, value in stored.items()}
                if all(branch[name].contains(value) for name, value in params.items()):
                    return params
        raise StorageError(self._explain_mismatch(stored))

    def _explain_mismatch(self, stored: dict[str, Any]) -> str:
        """Name the parameters that keep a candidate out of the branch that is nearest to it."""
        by_branch = []
        for branch, choices in zip(self._space.branches, self._choices, strict=True):
            problems = [f"{name} is new" for name in branch if name not in stored]
            for name, value in stored.items():
                if name not in branch:
                    problems.append(f"{name} is gone")
                elif not branch[name].contains(_resolve(value, choices[name])):
                    edited = " as it was then" if isinstance(decode(value), Placeholder) else ""
                    problems.append(f"{name} no longer takes {decode(value)!r}{edited}")
            by_branch.append(problems)
        nearest = min(by_branch, key=len)
        return "; ".join(f"parameter {problem}" for problem in nearest)


def _resolve(stored: Any, choices: Mapping[str, Any]) -> Any:
    """The space's own object for a stored value, or else the decoded value."""
    if isinstance(stored, dict):
        forms = [stored, _without(_LABELS, stored)]
        if USERS_MARK not in json.dumps(
            stored
        ):  # Release 0.1.0's fingerprint of the user's code is of no use.
            forms.append(_without(("fingerprint",), stored))
        for form in forms:
            if (text := json.dumps(form)) in choices:
                return choices[text]
    return decode(stored)


def read_params(text: str) -> dict[str, Any]:
    """A stored candidate, with placeholders for its objects."""
    return {name: decode(value) for name, value in json.loads(text).items()}


def is_plain(text: str) -> bool:
    """Whether a stored candidate has no tagged value, and so reads back just as it was."""
    return text.count("{") == 1


def encode_about(about: SearchMetadata) -> dict[str, Any]:
    stored = {field.name: getattr(about, field.name) for field in fields(about)}
    for name in ("estimator", "searcher", "cv", "metric_label", "backend"):
        stored[name] = redact(stored[name])
    stored["failures_count"] = stored.pop("sklearn_compatible")  # Its name in format 1.
    stored["axes"] = {name: _encode_axis(name, axis) for name, axis in about.axes.items()}
    stored["error_score"] = encode(float(about.error_score))
    warnings: dict[str, int] = {}
    for text, count in about.warnings.items():
        warnings[redact(text)] = warnings.get(redact(text), 0) + count
    return stored | {"warnings": warnings}


def _encode_axis(name: str, axis: Mapping[str, Any]) -> dict[str, Any]:
    if axis.get("values") is None:
        return dict(axis)
    return {**axis, "values": [hide(name, text) for text in axis["values"]]}


def decode_about(stored: Mapping[str, Any]) -> SearchMetadata:
    known = {field.name: stored[field.name] for field in fields(SearchMetadata) if field.name in stored}
    known |= {name: tuple(known[name]) for name in ("metrics", "race_order")}
    known["sklearn_compatible"] = stored["failures_count"]
    known["error_score"] = decode(stored["error_score"])
    return SearchMetadata(**known)
