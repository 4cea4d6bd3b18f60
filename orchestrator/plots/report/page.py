"""The blocks that a report is made of, and how they are written as one HTML page.

All text in a block is raw: the page escapes it.
"""

import hashlib
import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape, unescape
from importlib import resources
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import jinja2
import numpy as np
import plotly.graph_objects as go
import pyarrow as pa
from plotly.offline import get_plotlyjs
from plotly.utils import PlotlyJSONEncoder

from orchestrator.plots.text import column_format, shorten
from orchestrator.results import files
from orchestrator.results.parameters import label
from orchestrator.results.redaction import hide, redact

_MAX_TABLE_BYTES = 2_000_000
_MAX_CELL_WIDTH = 500


class Facts(NamedTuple):
    """Names with their values: as large tiles for a headline, otherwise as a list."""

    values: Mapping[str, Any]
    headline: bool = False


class Finding(NamedTuple):
    """Something that the reader should know, why we think so, and what to do about it."""

    title: str
    evidence: str
    next_step: str


class Table(NamedTuple):
    """A table that sorts by any column.

    Rows should come in order of interest: the first 20 show until the reader asks for more, and those past
    2 MB of text are left out, with a remark.
    """

    #: An Arrow table, or a dict of columns. None and NaN are blank.
    data: Any
    caption: str = ""


class Code(NamedTuple):
    """Code or a traceback. With a summary, it is folded under that line."""

    text: str
    summary: str = ""


#: A string is a paragraph.
Block: TypeAlias = str | Facts | Finding | Table | Code | go.Figure


class Section(NamedTuple):
    """Blocks under a heading. Figures without traces are left out, and so is a section with nothing left."""

    title: str
    blocks: Sequence[Block]


def write_report(
    path: str | PathLike[str], title: str, sections: Sequence[Section], *, subtitle: str = ""
) -> Path:
    """Write the page, replacing any file at `path` in one step, and return its absolute path.

    The page holds all that it needs, and its security policy forbids any request and any other script.
    Reports get passed around, so credentials are hidden as they are in storage.
    """
    target = files.local_path(path, "A report's path").resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder. Name a file, such as {target / 'report.html'}.")
    page = _render(title, redact(subtitle), sections)
    files.replace(target, page.encode(errors="replace"), sync=False)
    return target


def _render(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    views: list[dict[str, Any]] = []
    for section in sections:
        blocks = [_view(block) for block in section.blocks if not isinstance(block, go.Figure) or block.data]
        if blocks:
            views.append({"title": section.title, "blocks": blocks})
    scripts = [resources.files(__package__).joinpath("page.js").read_text("utf-8")]
    if any(block["kind"] == "figure" for view in views for block in view["blocks"]):
        scripts.insert(0, get_plotlyjs())
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    hashes = [b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    return environment.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=views, scripts=scripts, hashes=hashes
    )


def _view(block: Block) -> dict[str, Any]:
    """What the template needs to show a block."""
    match block:
        case str():
            return {"kind": "text", "text": redact(block)}
        case Facts(values, headline):
            pairs = [(name, _cell_text(hide(name, value))) for name, value in values.items()]
            return {"kind": "facts", "pairs": pairs, "headline": headline}
        case Finding() | Code():
            texts = {field: redact(text) for field, text in block._asdict().items()}
            return {"kind": type(block).__name__.lower(), **texts}
        case Table():
            return {"kind": "table", **_table_view(block)}
        case go.Figure():
            return {"kind": "figure", **_figure_view(block)}
    raise TypeError(
        f"A block is a str, Facts, Finding, Table, Code or Plotly figure, not {type(block).__name__}."
    )


def _cell_text(value: Any, form: str = ".6g") -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else format(value, form)
    if type(value) is int:
        return str(value)
    return "" if value is None else shorten(redact(label(value)), _MAX_CELL_WIDTH)


def _table_view(table: Table) -> dict[str, Any]:
    """Rows are joined here, already escaped, so that their size is known."""
    columns = table.data.to_pydict() if isinstance(table.data, pa.Table) else dict(table.data)
    numeric = [
        all(value is None or (isinstance(value, Real) and not isinstance(value, bool)) for value in column)
        for column in columns.values()
    ]
    forms = [
        column_format(column, 5) if is_numeric else ".6g"
        for column, is_numeric in zip(columns.values(), numeric, strict=True)
    ]
    rows, size = [], 0
    for values in zip(*columns.values(), strict=True):
        rows.append("<tr><td>" + "<td>".join(map(escape, map(_cell_text, values, forms))))
        size += len(rows[-1].encode(errors="replace"))
        if size > _MAX_TABLE_BYTES:
            break
    total = max(map(len, columns.values()), default=0)
    heads = list(zip(columns, numeric, strict=True))
    return {"caption": table.caption, "heads": heads, "rows": rows, "total": total}


def _figure_view(figure: go.Figure) -> dict[str, Any]:
    """The heading of one of our figures becomes the page's own text, which wraps on a small screen."""
    spec = figure.to_plotly_json()
    layout, title, note = spec["layout"], "", ""
    meta = layout["meta"] if isinstance(layout.get("meta"), dict) else {}
    if "heading" in meta:
        heading = figure.layout.title
        title, note = (
            unescape((part.text or "").replace("<br>", " ")) for part in (heading, heading.subtitle)
        )
        del layout["title"]
        layout["margin"]["t"] -= meta["heading"]
    height = layout.pop("height", 450) - meta.get("heading", 0)
    width = layout.pop("width", 0)
    text = json.dumps(spec, cls=PlotlyJSONEncoder, ensure_ascii=False, separators=(",", ":"))
    return {
        "title": title,
        "note": note,
        "height": int(height),
        "min_width": int(meta.get("min_width", 0)),
        "max_width": int(width),
        # Without a "<", no value can end the script element or open a comment in it.
        "json": text.replace("<", r"\u003c"),
    }
