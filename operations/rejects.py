"""`rejects`: bad records are set aside, and the step goes on without them."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, model_validator

from engine import GlobalName, Settings, StepContext, StepError, Template, Value

_SHOWN_CHARS = 300


class Rejecting(Settings):
    """The base of the settings of a step that can reject records."""

    rejects: GlobalName | None = Field(
        None, description="A global that gets the bad records, as `[{number, record, error}]`. The step goes on."
    )
    max_rejects: Template[Annotated[int, Field(ge=0)]] = Field(Template(1000), description="More fail the step.")

    @model_validator(mode="after")
    def _has_a_place_for_them(self) -> Self:
        if "max_rejects" in self.model_fields_set and not self.rejects:
            raise ValueError('has "max_rejects", but no "rejects"; name a global for the bad records')
        return self


class Rejects:
    """Those of one run of a step."""

    def __init__(self, name: str, most: int, step: StepContext) -> None:
        self.most = most
        self.entries: list[dict[str, Value]] = []
        self._name, self._step = name, step

    @classmethod
    def of(cls, settings: Rejecting, step: StepContext) -> Rejects | None:
        return cls(str(settings.rejects), step.render(settings.max_rejects), step) if settings.rejects else None

    def add(self, number: int, record: Value, error: str, cause: StepError | None = None) -> None:
        """Raises StepError for one too many. A resume then goes back to its `cause`."""
        self.entries.append({"number": number, "record": record, "error": error})
        if len(self.entries) > self.most:
            fault = f'more than {self.most:,} {"record is" if self.most == 1 else "records are"} bad ("max_rejects")'
            # Not of the kind "data", or an outer loop would reject its item for what may well be a wrong mapping.
            failure = StepError(f"{fault}. {self._first()}", retryable=False, kind="limit")
            failure.causes = cause.causes if cause else []
            raise failure

    def close(self, entries: list[dict[str, Value]] | None = None) -> None:
        """Sets the global. `entries` are those that an effect's outcome holds."""
        self.entries = self.entries if entries is None else entries
        self._step.assign(self._name, self.entries)
        if count := len(self.entries):
            what = "1 record was" if count == 1 else f"{count:,} records were"
            self._step.log(f"{what} rejected, into ${self._name}. {self._first()}", "warning")

    def _first(self) -> str:
        first = self.entries[0]
        return f"The first is number {first['number']:,}: {self._step.cut(first['error'], _SHOWN_CHARS)}"
