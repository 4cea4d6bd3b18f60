"""Where a table is and how to read it. Checking a sweep file needs this module, so it imports no reader."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_word(value: Any) -> Any:
    """Accept a number as text, since YAML reads a column called 2024 as a number."""
    return str(value) if isinstance(value, int | float) else value


Word = Annotated[str, BeforeValidator(_as_word)]
Words = Annotated[list[Word], BeforeValidator(as_list)]


class ReadOptions(BaseModel):
    """How to read one table. Anything left unset is taken from the file, or is an error if ambiguous."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header: int | None = Field(default=None, ge=1)
    sheet: Word | None = None
    date_format: str | None = None
    na_values: Words = []
    categorical: Words = []


def is_uri(path: str | Path) -> bool:
    """Tell `s3://bucket/key` and its like from a local path."""
    return re.match(r"[A-Za-z][\w+.-]+://", str(path)) is not None


def file_name(path: str | Path) -> str:
    """The last part of a path or URI: safe to print, since it has none of a URI's credentials."""
    return Path(str(path).partition("?")[0].rpartition("@")[2] if is_uri(path) else path).name
