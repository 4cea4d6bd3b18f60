"""What a report is made of. All text is raw: the page escapes it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import plotly.graph_objects as go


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
