"""Recognise ids by their names and forms.

Ids are left out: a model that learns an id scores well on the rows that it knows, and on no others.
"""

import re

import numpy as np
import pandas as pd

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.cells import Cells
from orchestrator.cli.tables.columns import Column, is_whole
from orchestrator.cli.tables.text import count_true, matches
from orchestrator.wording import listed, quoted

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idno|uuid)$|^id[\W_]|[\W_](no|nr|key)\.?$)|[a-z]I[Dd]$")
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(index|idx|no|nr|rownames|row|key)\.?$|^#$")
_PERSON_NAME = re.compile(
    r"(?i)(?P<before>id[\W_]*)?"
    r"(customer|cust|client|user|patient|subject|participant|person|student|employee|member|"
    r"respondent|account|household|player|speaker|donor)[\W_]*(?P<after>id|uuid|no\.?|nr|key|number)?"
)
#: One word with a digit in it, or an email address.
_CODE = r"[\w#/.-]*\d[\w#/.-]*|\S+@\S+"
#: An id with no more values than this, or with this many rows for each, may be a category.
_FEW_VALUES = MANY_ROWS = 10
#: Fewer rows than this may all differ by chance.
_MIN_ROWS = 20


def find_group_id(columns: list[Column], target: pd.Series, notes: list[str]) -> Column | None:
    """The column that must group the folds, although the user named none."""
    found = [column for column in columns if _is_group_id(column, target)]
    if not found:
        return None
    if len(found) > 1:
        raise InputError(
            f"{listed(column.name for column in found)} look like ids that repeat, and one id's rows in "
            "several folds would inflate the scores. Name the one that new rows will not share in `groups`, "
            "or name real categories in `keep`."
        )
    notes.append(
        f"{quoted(found[0].name)} looks like an id that repeats, so it groups the folds and is no feature. "
        "If new rows will have the same ids, name it in `keep`."
    )
    return found[0]


def group_codes(column: Column) -> np.ndarray:
    """Number the ids. A row without one is a group of its own."""
    codes = column.categories.factorize(sort=True)[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def is_feature(column: Column, kept: set[str], cells: Cells) -> bool:
    """Leave out row ids and empty columns. Note that, and any doubt about a column that stays."""
    name, unnamed = quoted(column.name), column.name in cells.unnamed
    if column.name not in kept:
        # A saved index is known by its place or name, because it repeats where tables were concatenated.
        index = unnamed and (column.name == next(iter(cells.columns)) or column.name.startswith("__index"))
        if index or _is_row_id(column, unnamed):
            cells.notes.append(f"{name} looks like a row id, and was left out; `keep` makes it a feature.")
            return False
        if _is_unique_text(column):
            cells.notes.append(
                f"{name} is text that differs in nearly every row, and was left out, since its words are "
                "not analysed; `keep` makes each different text a category."
            )
            return False
        if _has_id_name(column):
            cells.notes.append(f"{name} is a feature. If it says whose row it is, name it in `groups`.")
        elif _rises_with_every_row(column):
            cells.notes.append(f"{name} rises with every row. If it is an id, name it in `drop`.")
    if empty := column.missing().all():
        cells.notes.append(f"{name} is empty, and was left out.")
    return not empty


def _has_id_name(column: Column) -> bool:
    person = _PERSON_NAME.fullmatch(column.name)
    return bool(_ID_NAME.search(column.name) or (person and (person["before"] or person["after"])))


def _has_fractions(column: Column) -> bool:
    """Whether the column holds numbers with fractions, which no id has."""
    if column.plain_numbers is not None:
        return not is_whole(column.plain_numbers)
    return 2 * count_true(matches(column.levels, r"-?\d*[.,]\d*[1-9]\d*([eE]-?\d+)?")) > len(column.levels)


def _id_values(column: Column) -> pd.Series:
    """The column as floats, which are quicker to count than text, unless floats would lose digits."""
    numbers = column.plain_numbers
    exact = numbers is not None and not (abs(numbers) >= 2**53).any()
    return pd.Series(column.numbers) if exact else column.categories


def _is_row_id(column: Column, unnamed: bool) -> bool:
    """Whether the column differs in nearly every row, and is named like an id, holds codes, or counts up."""
    if unnamed or _has_id_name(column) or _COUNTER_NAME.search(column.name):
        return not _has_fractions(column) and _nearly_unique(_id_values(column))
    if column.kind != "number":
        return _is_unique_text(column) and count_true(matches(column.levels, _CODE)) > 0.9 * len(
            column.levels
        )
    values = column.numbers
    if len(values) < _MIN_ROWS or not is_whole(values):
        return False
    nearly_consecutive = len(values) - 1 <= np.ptp(values) < 1.1 * len(values)
    return bool(nearly_consecutive and pd.Series(values).is_unique)


def _is_unique_text(column: Column) -> bool:
    if column.kind != "category":
        return False
    return len(column.categories) >= _MIN_ROWS and _nearly_unique(column.categories)


def _nearly_unique(values: pd.Series) -> bool:
    return bool(values.nunique() >= 0.9 * len(values))


def _rises_with_every_row(column: Column) -> bool:
    """Whether the column holds whole numbers that keep rising, as both an id and a real feature may."""
    if column.kind != "number":
        return False
    values = column.numbers
    return len(values) >= _MIN_ROWS and bool((values[1:] > values[:-1]).all()) and is_whole(values)


def _is_group_id(column: Column, target: pd.Series) -> bool:
    """Whether the column says whose row it is, like a customer's id, and is no category, like a shop's id."""
    named_id = _has_id_name(column)
    named_person = _PERSON_NAME.fullmatch(column.name) is not None
    if not (named_id or named_person) or _has_fractions(column):
        return False
    ids = _id_values(column)
    n_rows, n_ids = ids.count(), ids.nunique()
    too_few = 1 if named_id and named_person else _FEW_VALUES
    if n_ids >= 0.99 * n_rows or n_ids <= too_few:
        return False
    if named_person or n_rows < MANY_ROWS * n_ids:
        return True
    return bool(target.groupby(ids).nunique().max() == 1)  # The id alone gives away the target.
