"""Tell ids from features. A model that learns an id scores well on the rows it knows, and on no others."""

import re
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.cli.tables.columns import Column, is_whole
from orchestrator.cli.tables.spelling import count, matches

_ID = re.compile(r"(?i:(^|[\W_])(id|idno|uuid)$|^id[\W_]|[\W_](no|nr|key)\.?$)|[a-z]I[Dd]$")
_COUNTER = re.compile(r"(?i)(^|[\W_])(index|idx|no|nr|rownames|row|key)\.?$|^#$")
_PERSON = re.compile(
    r"(?i)(id[\W_]*)?(customer|cust|client|user|patient|subject|participant|person|student|employee|member|"
    r"respondent|account|household|player|speaker|donor)[\W_]*(id|uuid|no\.?|nr|key|number)?"
)
#: An id with no more values than this, or with this many rows for each, may be a category.
_FEW_VALUES = _MANY_ROWS = 10
#: Fewer rows than this may all differ by chance.
_LEAST_ROWS = 20


def has_id_name(column: Column) -> bool:
    person = _PERSON.fullmatch(column.name)
    return bool(_ID.search(column.name) or (person and (person[1] or person[3])))


def _is_measured(column: Column) -> bool:
    """Whether it holds numbers with fractions, which no id has."""
    if column.plain is not None:
        return not is_whole(column.plain)
    return 2 * count(matches(column.levels, r"-?\d*[.,]\d*[1-9]\d*([eE]-?\d+)?")) > len(column.levels)


def _ids(column: Column) -> Any:
    """Floats are quicker to count than words, as far as they hold every digit."""
    exact = column.plain is not None and not (abs(column.plain) >= 2**53).any()
    return pd.Series(column.numbers) if exact else column.categories


def is_row_id(column: Column, unnamed: bool) -> bool:
    """Whether it differs in nearly every row, and is named like an id, or is words, or counts up."""
    if unnamed or has_id_name(column) or _COUNTER.search(column.name):
        return not _is_measured(column) and (ids := _ids(column)).nunique() >= 0.9 * len(ids)
    if column.kind == "category":
        return len(words := column.categories) >= _LEAST_ROWS and words.nunique() >= 0.9 * len(words)
    if column.kind == "date" or len(values := column.numbers) < _LEAST_ROWS or not is_whole(values):
        return False
    return bool(len(values) - 1 <= np.ptp(values) < 1.1 * len(values) and pd.Series(values).is_unique)


def is_group_id(column: Column, target: Any) -> bool:
    """Whether it says whose row it is, as a customer's id does, and is no category, as a shop's id may be."""
    named, person = has_id_name(column), _PERSON.fullmatch(column.name) is not None
    if not (named or person) or _is_measured(column):
        return False
    ids = _ids(column)
    rows, distinct = ids.count(), ids.nunique()
    if distinct >= 0.99 * rows or distinct <= (1 if named and person else _FEW_VALUES):
        return False
    return bool(person or rows < _MANY_ROWS * distinct or target.groupby(ids).nunique().max() == 1)
