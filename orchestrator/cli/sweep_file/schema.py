"""The keys of a sweep file. Checking them imports no estimator and reads no table."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Discriminator,
    Field,
    PrivateAttr,
    StrictBool,
    StrictInt,
    Tag,
    field_validator,
    model_validator,
)

import searchers
from orchestrator.cli.tables.options import ReadOptions, Word, Words, as_list, file_name, is_uri
from orchestrator.wording import quoted, suggestion

#: In a `pipeline`, this word stands for the automatic preprocessing.
AUTOMATIC_STEP = "auto"


def _import_path(text: str) -> str:
    if "." not in text or not all(part.isidentifier() for part in text.split(".")):
        raise ValueError(f"{quoted(text)} is not an import path. Write it in full, like sklearn.svm.SVC.")
    return text


def _folder_name(text: str) -> str:
    if not text.strip(". ") or len(text) > 100 or not text.isprintable() or set(text) & set("/\\"):
        raise ValueError(f"{quoted(text)} cannot be a name. Use up to 100 characters, and no slashes.")
    return text


def _searcher(name: str) -> str:
    if name != "auto":
        searchers.resolve(name)
    return name


def _seconds(value: Any) -> Any:
    """Convert a duration such as "10m". A number is left as it is."""
    units = {"s": 1, "m": 60, "min": 60, "h": 3600}
    if not isinstance(value, str):
        return value
    number = value.rstrip("sminh ")
    unit = value[len(number) :].strip() or "s"
    if unit not in units or not number.replace(".", "", 1).isdigit():
        raise ValueError(f"{quoted(value)} is not a duration. Write seconds, or 90s, 10m or 2h.")
    return float(number) * units[unit]


ImportPath = Annotated[str, AfterValidator(_import_path)]
Name = Annotated[Word, AfterValidator(_folder_name)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_seconds)]
Count = Annotated[StrictInt, Field(ge=1)]
Folds = Annotated[StrictInt, Field(ge=2)]


class BaseSpec(BaseModel):
    """A mapping in a sweep file. An unknown key is an error that suggests a known one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {quoted(key)}. {suggestion(key, cls.model_fields)}")
        return value


class SplitterSpec(BaseSpec):
    """Any scikit-learn-style splitter."""

    splitter: ImportPath
    params: dict[str, Any] = {}


#: A number of folds or a splitter. The value's type picks which, so that an error is about that one only.
CVSpec = Annotated[
    Annotated[Folds, Tag("<plain>")] | Annotated[SplitterSpec, Tag("<mapping>")],
    Discriminator(lambda value: "<mapping>" if isinstance(value, dict | SplitterSpec) else "<plain>"),
]


class DataSpec(BaseSpec, ReadOptions):
    """One table, and what to learn from it."""

    path: str
    target: Word
    name: Name | None = None
    drop: Words = []
    keep: Words = []
    groups: Word | None = None
    weights: Word | None = None
    time: Word | None = None
    positive: Word | None = None
    task: Literal["classification", "regression"] | None = None
    scoring: Words | None = Field(default=None, min_length=1)
    cv: CVSpec | None = None
    models: Words | None = Field(default=None, min_length=1)

    @property
    def label(self) -> str:
        """The data set's name in results: `name`, or else the file's."""
        return self.name or Path(file_name(self.path)).stem


class DimensionSpec(BaseSpec):
    """A range or a list of values, perhaps only `when` other parameters take certain values."""

    low: int | float | None = None
    high: int | float | None = None
    log: StrictBool = False
    step: int | float | None = None
    type: Literal["int", "float"] | None = None
    values: list[Any] | None = Field(default=None, min_length=1)
    when: dict[str, Any] | None = None

    @field_validator("low", "high", "step", mode="plain")
    @classmethod
    def _number(cls, value: Any) -> Any:
        if value is not None and type(value) not in (int, float):
            raise ValueError(f"{quoted(value)} is not a number. Write it like 10, 0.5 or 1e-3.")
        return value

    @model_validator(mode="after")
    def _range_or_values(self) -> Self:
        if self.values is not None:
            if self.log or any(part is not None for part in (self.low, self.high, self.step, self.type)):
                raise ValueError("give either `values`, or a range with `low` and `high`.")
        elif self.low is None or self.high is None:
            raise ValueError("a range needs both `low` and `high`.")
        return self


def _as_dimension(value: Any) -> Any:
    """A bare list is short for `{values: [...]}`."""
    if not isinstance(value, dict | list):
        raise ValueError(
            f"expected a list or a range, not {quoted(value)}. A fixed value belongs under `params`."
        )
    return {"values": value} if isinstance(value, list) else value


#: One space. A model's `space` may list several, and the search covers them all.
Alternative = dict[str, Annotated[DimensionSpec, BeforeValidator(_as_dimension)]]


class StepSpec(BaseSpec):
    """One step of a pipeline. A bare import path is short for a step with no parameters."""

    estimator: str
    name: str | None = None
    params: dict[str, Any] = {}

    @field_validator("estimator")
    @classmethod
    def _importable(cls, text: str) -> str:
        return text if text in (AUTOMATIC_STEP, "passthrough") else _import_path(text)


def _as_estimator(value: Any) -> Any:
    return {"estimator": value} if isinstance(value, str) else value


class ModelSpec(BaseSpec):
    """One estimator or pipeline, and how to search its parameters."""

    estimator: ImportPath | None = None
    params: dict[str, Any] = {}
    pipeline: list[Annotated[StepSpec, BeforeValidator(_as_estimator)]] | None = Field(
        default=None, min_length=1
    )
    preprocess: StrictBool | None = None
    space: Annotated[list[Alternative], BeforeValidator(as_list), Field(min_length=1)] | None = None
    searcher: Annotated[str, AfterValidator(_searcher)] | None = None
    n_trials: Count | None = None
    race: StrictBool | None = None
    early_stopping: Any = None
    fit_timeout: Seconds | None = None

    @field_validator("early_stopping")
    @classmethod
    def _switch_or_rounds(cls, value: Any) -> Any:
        if value is not None and not (isinstance(value, int) and value >= 0):
            raise ValueError(f"expected true, false or a number of rounds, not {quoted(value)}.")
        return value

    @model_validator(mode="after")
    def _estimator_or_pipeline(self) -> Self:
        if (self.estimator is None) == (self.pipeline is None):
            raise ValueError("give either `estimator`, or a `pipeline` whose last step is the estimator.")
        return self


class ResourcesSpec(BaseSpec):
    """How many trials run at once, and what each one reserves."""

    n_jobs: Annotated[StrictInt, Field(ge=-1)] | None = None
    cpus_per_trial: float | None = Field(default=None, gt=0)
    gpus_per_trial: float | None = Field(default=None, ge=0)
    memory_per_trial: ByteSize | None = Field(default=None, ge=2**20)


class SweepSpec(BaseSpec):
    """A whole sweep. Without `models`, they are chosen for each table."""

    data: Annotated[list[DataSpec], BeforeValidator(as_list), Field(min_length=1)]
    models: dict[Name, Annotated[ModelSpec, BeforeValidator(_as_estimator)]] | None = Field(
        default=None, min_length=1
    )
    cv: CVSpec = 5
    scoring: Words | None = Field(default=None, min_length=1)
    seed: StrictInt = Field(default=0, ge=0, lt=2**32)
    holdout: float | None = Field(default=None, gt=0, lt=1)
    nested: Folds | None = None
    tune_threshold: StrictBool | None = None
    time_budget: Seconds | None = None
    fit_timeout: Seconds | None = None
    resources: ResourcesSpec = ResourcesSpec()

    _folder: Path = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        """Take the file's folder from the validation context."""
        self._folder = context

    @property
    def folder(self) -> Path:
        """Where relative paths start, and where the user's own modules are."""
        return self._folder

    def location(self, data: DataSpec) -> Path | str:
        """A table's absolute path, or its URI."""
        return data.path if is_uri(data.path) else self.folder / Path(data.path).expanduser()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        labels = [data.label.casefold() for data in self.data]
        for data in self.data:
            if labels.count(data.label.casefold()) > 1:
                raise ValueError(f"data: two data sets are called {quoted(data.label)}. Give each a `name`.")
            for name in data.models or ():
                if name not in (self.models or {}):
                    hint = suggestion(name, self.models) if self.models else "Define it under `models`."
                    raise ValueError(f"data.models: there is no model {quoted(name)}. {hint}")
        return self
