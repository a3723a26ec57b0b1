"""Reads what a command gets from a file, stdin or the environment, by the rules for a project's own files."""

import json
from pathlib import Path

from engine.data.values import Value, from_json
from engine.errors import UsageError
from engine.limits import MIN_SECRET_LENGTH, Limits
from engine.project.source.files import ProjectFiles, read_text


def read_values(file: str) -> dict[str, Value]:
    """Names with their values, from JSON or YAML. "-" is stdin."""
    from engine.project.source.yaml_nodes import plain
    from engine.project.source.yaml_reader import read_yaml

    try:
        text = read_text(Path("/dev/stdin" if file == "-" else file), Limits().file_bytes)
        is_json = file.endswith(".json") or (text.lstrip().startswith("{") and not file.endswith((".yaml", ".yml")))
        values = from_json(text) if is_json else plain(read_yaml(file, text))
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}:{error.lineno}:{error.colno}: invalid JSON: {error.msg}") from None
    except ValueError as error:
        raise UsageError(f"the input file {file}: {error}") from None
    if not isinstance(values, dict):
        raise UsageError(f'the input file {file} should hold names with their values, such as {{"name": "Ada"}}')
    return values


def read_piped_script() -> str:
    try:
        return read_text(Path("/dev/stdin"))
    except ValueError as error:
        raise UsageError(f"the script {error}") from None


def read_viewer_token(files: ProjectFiles, name: str) -> str:
    """The variable `name` of the process or of the project's .env file. Empty if it is not set."""
    from engine.project.model.variables import read_environ

    token = read_environ(files).get(name, "").strip()
    if 0 < len(token) < MIN_SECRET_LENGTH:
        advice = f"use at least {MIN_SECRET_LENGTH} characters, or unset it to get a random one"
        raise UsageError(f"{name} is short enough to guess, and it opens every log; {advice}")
    return token
