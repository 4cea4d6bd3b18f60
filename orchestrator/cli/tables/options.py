"""What a user can say about a table when the file alone is ambiguous."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_word(value: Any) -> Any:
    """A column called 2024 is a number to YAML."""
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
