"""The shape of a contract file."""

from datetime import date, timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from dtanalysis.core.durations import parse_duration
from dtanalysis.core.errors import InputError, suggestion
from dtanalysis.core.features import FeatureType
from dtanalysis.files.validation import Format, Schema, Text, Texts
from dtanalysis.files.yaml import is_null


def _as_duration(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) else value


def _as_day(value: Any) -> Any:
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise InputError(f'"{value}" is not a date', remedy="Write it like 2027-12-31.") from None


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        remedy = suggestion(name, sorted(available_timezones()))
        raise InputError(f'unknown time zone "{name}"', remedy=remedy) from None
    return name


def _as_declaration(value: Any) -> Any:
    return {"known_at": value} if value is None or isinstance(value, str) else value


_Blank = BeforeValidator(lambda value: None if is_null(value) else value)
_Name = Annotated[Text | None, _Blank]
_Duration = Annotated[
    timedelta, BeforeValidator(_as_duration), WithJsonSchema({"type": ["string", "integer"]})
]
_Zone = Annotated[str, AfterValidator(_known_zone)]


class DeclarationEntry(Schema):
    """When one column is known."""

    known_at: _Name = Field(None, description="The stage at which it has its final value.")
    derived_from: Texts = Field([], description="The columns that it is computed from.")
    timestamp: _Name = Field(None, description="The column that says when each value was recorded.")
    delay: _Duration | None = Field(
        None, description="How long after its timestamp a value can be used, such as 1d."
    )
    max_age: _Duration | None = Field(
        None, description="How long after its timestamp a value is too old, such as 90d."
    )
    time_zone: _Zone | None = Field(
        None, description="The zone of its timestamps, where it is not the contract's."
    )
    type: FeatureType | None = Field(None, description="How to read the column's cells.")
    values: Texts | None = Field(None, description="The labels of a category, such as NA.")
    description: Text = Field("", description="A remark for the contract's readers.")


class WaiverEntry(Schema):
    """A finding that has been reviewed and accepted."""

    code: Text = Field(description="The code of the finding.")
    feature: _Name = Field(None, description="The column that it is about. Without it, any.")
    reason: Text = Field(description="Why it is acceptable.")
    until: Annotated[date, BeforeValidator(_as_day)] | None = Field(
        None, description="The last day on which the waiver holds."
    )


_Declared = Annotated[
    DeclarationEntry,
    BeforeValidator(_as_declaration, json_schema_input_type=DeclarationEntry | Text | None),
]


class ContractFile(Schema):
    """What is known when, and what a mistake costs."""

    format: Format = 1
    title: Text = Field("", description="The name of the decision.")
    purpose: Text = Field("", description="The intended use, for the report.")
    target: _Name = Field(None, description="The column that holds the outcome.")
    stages: Texts = Field(description="The stages of a case, earliest first.")
    decided_at: Text = Field(description="The stage at which the decision is made.")
    decision_time: _Name = Field(None, description="The column with the time of each decision.")
    outcome_time: _Name = Field(None, description="The column with the time of each outcome.")
    entity: _Name = Field(None, description="The column that says whose row it is.")
    time_zone: _Zone | None = Field(
        None, description="The zone of times that state none, such as Europe/Budapest."
    )
    features: dict[str, _Declared] = Field({}, description="Each column, by its heading.")
    payoffs: dict[str, dict[str, Text]] = Field(
        {}, description="For each action and outcome, an expression over the row's columns."
    )
    waivers: list[WaiverEntry] = Field([], description="Findings that have been accepted.")
