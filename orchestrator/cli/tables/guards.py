"""Give a table the groups and the time that its values call for, so that rows called unseen are unseen."""

from typing import Any

import numpy as np
import pandas as pd

from orchestrator.cli.tables.columns import Column, is_whole
from orchestrator.cli.tables.ids import MANY_ROWS, group_codes
from orchestrator.inputs.dependence import copied_rows, identifier, merged_groups, time_column
from orchestrator.wording import counted, quoted

#: Joining groups must not make one that is larger than a fold usually is.
_LARGEST_GROUP = 0.2


class Guards:
    """Looks for copies, people and a series, in that order. It changes `roles`, `names` and `notes` in place.

    Each look skips the rows that an earlier finding explains: to the next one, any column of a copied row
    would pass for an id, and one person's rows of one day for a series.
    """

    def __init__(
        self,
        features: list[Column],
        kept: set[str],
        roles: pd.DataFrame,
        names: dict[str, str],
        notes: list[str],
    ) -> None:
        self.features = features
        self._kept, self._roles, self._names, self._notes = kept, roles, names, notes
        self._table = pd.DataFrame({column.name: _values(column) for column in features}, roles.index)
        self._target = roles["target"]
        self._is_copy = np.zeros(len(roles), bool)

    def keep_copies_together(self) -> None:
        if (copies := copied_rows(self._table, self._target)) is None:
            return
        self._is_copy = pd.Series(copies).duplicated().to_numpy()
        found = (
            f"The table has {counted(int(self._is_copy.sum()), 'row')} with the features of an earlier row"
        )
        if self._join(copies):
            self._notes.append(
                f"{found}, and such copies are never on both sides of a fold. "
                "If new rows will repeat old ones too, name a splitter in `cv`."
            )
        else:
            self._notes.append(f"{found}. They link too many groups to be kept together, so they are not.")

    def keep_people_together(self) -> None:
        """Group by a column that identifies a person or thing. Text that is no category is left out."""
        rows = ~self._roles["groups"].duplicated() if "groups" in self._roles else ~self._is_copy
        found = identifier(self._table.drop(columns=self._kept, errors="ignore")[rows], self._target[rows])
        if found is None:
            return
        column = next(column for column in self.features if column.name == found.name)
        codes = group_codes(column)
        # A finer form of the classes is no identifier: no fold could do without any of its values.
        names_classes = self._target.dtype != float and codes.max() < 2 * self._target.nunique()
        if names_classes or not self._join(codes):
            return
        self._names["groups"] = column.name
        role = "stays a feature"
        few_rows_each = len(codes) < MANY_ROWS * (codes.max() + 1)
        if column.kind == "category" and few_rows_each and len(self.features) > 1:
            self.features.remove(column)
            role = "is no feature"
        self._notes.append(
            f"Rows with the same {quoted(column.name)} have much the same target, as one person's do, so "
            f"it groups the folds and {role}. If new rows will have the same values, name it in `keep`."
        )

    def keep_time_order(self) -> None:
        """Order the folds by a date along which neighbours have related targets. It stays a feature."""
        dates = {column.name for column in self.features if column.kind in ("date", "month")}
        if not dates - self._kept:
            return
        table = self._table.drop(columns=dates & self._kept)[~self._is_copy]
        people = self._roles["groups"] if "groups" in self._names else None
        if people is not None:
            table = table.set_index(people[table.index].rename(None), append=True)
        target = self._target[~self._is_copy].to_numpy()
        while found := time_column(table, target):
            if found.name in dates and (people is None or _holds_between_days(table, found.name, target)):
                self._order_by(found.name)
                return
            if found.name not in table:
                return
            table = table.drop(columns=found.name)

    def _order_by(self, name: str) -> None:
        self._roles["time"], self._names["time"] = self._table[name], name
        if "groups" in self._roles and "groups" not in self._names:
            del self._roles["groups"]  # Copies have the same time, and equal times stay together.
        undated = " Rows without it count as the earliest." if self._table[name].hasnans else ""
        self._notes.append(
            f"Rows that are close in {quoted(name)} have related targets, so it orders the folds, and stays "
            f"a feature.{undated} To shuffle the rows all the same, name it in `keep`."
        )

    def _join(self, codes: np.ndarray) -> bool:
        """Make rows with equal codes share a group too, unless that leaves too few groups to fold."""
        if "groups" not in self._roles:
            self._roles["groups"] = codes
            return True
        groups = self._roles["groups"].factorize()[0]
        joined = merged_groups([groups, codes])
        if np.bincount(joined).max() > max(np.bincount(groups).max(), _LARGEST_GROUP * len(codes)):
            return False
        if joined.max() < groups.max():  # Otherwise the groups keep their labels, and so their seeded folds.
            self._roles["groups"] = joined
        return True


def _holds_between_days(table: pd.DataFrame, name: str, target: np.ndarray) -> bool:
    """Whether the column still orders a series with one row for each person and time."""
    rows = ~table[[name]].droplevel(0).reset_index().duplicated().to_numpy()
    others = table.select_dtypes("datetimetz").columns.drop(name)
    return time_column(table.drop(columns=others)[rows], target[rows]) is not None


def _values(column: Column) -> Any:
    """Whole numbers become integers, since those may name a series, such as one for each shop."""
    if column.kind == "number":
        numbers = column.numbers
        return numbers.astype(np.int64) if is_whole(numbers) and (abs(numbers) < 2**53).all() else numbers
    if column.kind == "clock":
        return column.hours
    return column.categories if column.kind == "category" else column.dates
