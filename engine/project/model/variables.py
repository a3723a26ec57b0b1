"""Project variables: their declarations, and their values from the environment, `.env` and files."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from engine.data.values import Value, as_text, describe
from engine.errors import Position
from engine.project.loading.settings import Settings
from engine.project.model.inputs import text_as_data
from engine.project.source.files import ProjectFiles, file_error, read_text
from engine.project.source.yaml_nodes import Fraction, plain


class Variable(Settings):
    shorthand = "default"
    hints = {"value": 'the value goes under "default"'}  # noqa: RUF012

    default: Any = Field(None, description="The value, unless `env` or `--set` gives another.")
    env: str | None = Field(None, description="The environment variable to read. `.env` counts too.")
    file: str | None = Field(None, description="A file whose text is the value.")
    secret: bool = Field(
        False,
        description="Keep the value out of the store, logs, errors and output. Use as a credential does that too.",
    )
    description: str | None = Field(None, description="What it is for.")

    @field_validator("default")
    @classmethod
    def _without_positions(cls, raw: Any) -> Value:
        return raw if isinstance(raw, Fraction) else plain(raw)

    @field_validator("env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        if name and name.startswith("$"):
            raise ValueError(f'takes the name alone; write "{name.strip("${}")}"')
        return name

    @model_validator(mode="after")
    def _has_one_fallback(self) -> Self:
        if self.file and self.has_default:
            raise ValueError('takes "file" or "default", not both')
        return self

    def replaced_by(self, other: Variable) -> Variable:
        """As an environment has it. Its `default` or `file` is never the project's, which may be one for tests."""
        if other is self:
            return self
        kept = {"env": other.env or self.env, "description": other.description or self.description}
        return other.model_copy(update=kept | {"secret": self.secret or other.secret})

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    @property
    def default_value(self) -> Value:
        return getattr(self.default, "written", as_text(self.default)) if self.secret else plain(self.default)


class Environment(Settings):
    variables: dict[str, Variable] = Field({}, description="The project's variables that are different here.")


class Unset(NamedTuple):
    """A variable without a value. Reading it fails with its `message`."""

    problem: str
    advice: str

    @property
    def message(self) -> str:
        return f"{self.problem}; {self.advice}"


def like(example: Value, text: str) -> Value:
    """The text as a value of the type of `example`. Raises ValueError with a message that follows the name."""
    if example is None or isinstance(example, str):
        return text
    value = text_as_data(text.strip())
    if describe(value) != describe(example):
        form = {bool: "true or false", list: "a list in JSON", dict: "an object in JSON"}.get(type(example), "a number")
        raise ValueError(f"should be {form}, like the value in the project")
    return value


def read_environ(files: ProjectFiles) -> Mapping[str, str]:
    """The process's environment variables on top of the project's `.env`, or its environment's. Raises ProjectError."""
    if not os.path.isfile(files.folder / files.dotenv):  # noqa: PTH113
        return os.environ
    from dotenv.parser import parse_stream

    try:
        text = read_text(files.folder / files.dotenv)
    except ValueError as error:
        raise file_error(Position(files.dotenv), f"the file {error}") from None
    values: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(text)):
        # The line itself is never shown, because it may hold a secret.
        if binding.error or (binding.key and (binding.value is None or not binding.key.isprintable())):
            written = binding.original.string
            line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise file_error(
                Position(files.dotenv, line), "this line should be NAME=value, in UTF-8, with any quote closed"
            )
        if binding.key and binding.value is not None:
            is_literal = binding.original.string.partition("=")[2].lstrip().startswith("'")
            values[binding.key] = binding.value if is_literal else _expanded(binding.value, values)
    return values | dict(os.environ)


def _expanded(text: str, earlier: Mapping[str, str]) -> str:
    """Fill in each `${NAME}`. An unset one stays as it is, because a password may look like that."""
    return re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], earlier.get(name[1], name[0])), text)


def value_of(name: str, variable: Variable, environ: Mapping[str, str], file_text: str | None, dotenv: str) -> Value:
    """The variable's value, or Unset. Raises ValueError if the environment's text has the wrong type."""
    text = environ.get(variable.env) if variable.env else None
    # `NAME=` is how a copied .env.example leaves a variable alone.
    if text or (text is not None and not variable.has_default and file_text is None):
        return text.strip("\r\n") if variable.secret else like(variable.default_value, text)
    if file_text is not None:
        return file_text.strip("\n") if variable.secret else file_text
    if variable.has_default:
        return variable.default_value
    if variable.env:
        advice = f"set the environment variable {variable.env}, or add it to the project's {dotenv}"
    else:
        advice = f"write it to the file {variable.file}" if variable.file else f"give it with --set {name}=..."
    return Unset(f'the variable "{name}" has no value', advice)
