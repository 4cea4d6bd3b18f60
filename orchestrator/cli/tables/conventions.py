"""Carry how the training table was written over to a table to predict from.

A few new rows seldom show their decimal mark, or their order of day and month. Training's then hold. An
option, or cells that can be read in only one way, overrule them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from orchestrator.cli.tables.cells import Cells
from orchestrator.cli.tables.columns import Column
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.cli.tables.text import name_key

#: The decimal mark that usually goes with a separator.
_USUAL_MARK = {",": ".", ";": ","}


def conventions_of(cells: Cells, features: Sequence[Column]) -> dict[str, Any]:
    """What training was told or worked out, as keys of its schema."""
    marks = {column.name: column.decimal_mark for column in features if column.kind == "number"}
    shown = cells.shown_marks
    if cells.separator is None and not cells.options.decimal:
        # In a workbook or a Parquet file, a decimal point is only how numbers were turned into text.
        marks = {name: mark if mark == "," else None for name, mark in marks.items()}
        shown = {name: mark for name, mark in shown.items() if mark == ","}
    found = set(filter(None, marks.values())) or set(shown.values())
    decimal = cells.options.decimal or (found.pop() if len(found) == 1 else None)
    orders = {column.name: column.day_first for column in features if column.kind == "date"}
    return cells.options.model_dump(include={"na_values", "date_format", "encoding"}) | {
        "separator": cells.separator,
        "decimal": decimal,
        "decimal_marks": shown | {name: mark or decimal for name, mark in marks.items() if mark or decimal},
        "day_first": {name: order for name, order in orders.items() if order is not None},
    }


def trained_options(schema: Mapping[str, Any]) -> ReadOptions:
    """What opening a new file falls back on. A schema of the first release lacks these keys."""
    return ReadOptions.model_validate({key: schema.get(key) for key in ("encoding", "separator", "decimal")})


def apply_conventions(cells: Cells, schema: Mapping[str, Any]) -> None:
    """Let training settle whatever the options and the new table's cells leave open."""
    names = {name_key(name): name for name in cells.columns}

    def by_column(key: str) -> dict[str, Any]:
        stored = schema.get(key, {}).items()
        spelled = ((name if name in cells.columns else names.get(name_key(name)), v) for name, v in stored)
        return {name: value for name, value in spelled if name is not None}

    if not cells.options.decimal:
        cells.trained_marks = _marks_that_hold(cells, by_column("decimal_marks"), schema.get("separator"))
    orders = by_column("day_first")
    reversed_order = any(Column(cells, name).shown_orders == {not first} for name, first in orders.items())
    if not cells.options.date_format and not reversed_order:
        cells.trained_day_first = orders
        cells.options = cells.options.model_copy(update={"date_format": schema["date_format"]})


def _marks_that_hold(cells: Cells, trained: dict[str, str], separator: str | None) -> dict[str, str | None]:
    """Training's mark for each column, or None where the file hints at the other one but does not show it."""
    shown = cells.shown_marks
    if any(shown.get(name, mark) != mark for name, mark in trained.items()):
        return {}
    confirmed = {mark for name, mark in shown.items() if name in trained}
    hints: set[str | None] = {mark for name, mark in shown.items() if name not in trained}
    if cells.separator is None:
        hints.add(cells.implied_mark)
    elif cells.separator != separator and len(cells.columns) > 1:
        hints.add(_USUAL_MARK.get(cells.separator))
    return {
        name: mark if mark in confirmed or hints <= {mark, None} else None for name, mark in trained.items()
    }
