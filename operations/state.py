"""The step `state`."""

from typing import Any, Self

from pydantic import Field, ValidationInfo, model_validator

from engine import Settings, StepContext, StepError, StepKind, Template, Value, did_you_mean


class StateSettings(Settings):
    get: Template[str] | None = Field(None, description="The key to read.")
    set: Template[str] | None = Field(None, description="The key to write.")
    delete: Template[str] | None = Field(None, description="The key to forget.")
    add: Template[str] | None = Field(None, description="The key of a number to add to. It begins at 0.")
    value: Template[Any] | None = Field(None, description="What `set` keeps, or the number to add, by default 1.")
    default: Template[Any] | None = Field(None, description="What `get` gives if the key is not set. Otherwise null.")

    @model_validator(mode="after")
    def _is_one_action(self, info: ValidationInfo) -> Self:
        if sum(key is not None for key in (self.get, self.set, self.add, self.delete)) != 1:
            raise ValueError('takes exactly one of "get", "set", "add" and "delete", with the key as its value')
        if self.set and "value" not in self.model_fields_set:
            raise ValueError('needs a "value" to set')
        if not (self.set or self.add) and "value" in self.model_fields_set:
            raise ValueError(
                'takes "value" only with "set" or "add"' + (did_you_mean("value", "default") if self.get else "")
            )
        if self.default and not self.get:
            raise ValueError('takes "default" only with "get"')
        key = self.get or self.set or self.delete
        # Branches may add side by side, so `add` is not noted.
        if key and key.is_constant and info.context:
            info.context.note_shared(f"state {key.constant}", is_changed=not self.get)
        return self


def use_state(settings: StateSettings, step: StepContext) -> Value:
    """Keeps a value between runs, under a key that belongs to the project's name. `prune` leaves it alone.

    `get` and `set` give the value, `add` the new number, and `delete` null. After a `get`, a `set` or `delete` of that
    key fails if another run has changed it in between. `add` never does: it is one change, whatever other runs do.
    """
    memory, written = step.memory("state"), settings.get or settings.set or settings.add or settings.delete
    assert written is not None
    key = step.render(written)
    if not key:
        raise StepError("the key is empty", position=written.position, retryable=False)
    if settings.get:
        kept = memory.read_to_change(key)
        return kept[-1] if kept else settings.default and step.render(settings.default)
    if settings.delete:
        memory.delete(key)
        return None
    value = settings.value and step.render(settings.value)
    if settings.add:
        return memory.add(key, value if "value" in settings.model_fields_set else 1)
    memory.set(key, value)
    return value


STATE = StepKind(StateSettings, use_state, keeps=lambda settings, operation: "state")
