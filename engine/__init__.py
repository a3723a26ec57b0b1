"""Studiolo."""

from engine.data import from_json, to_json
from engine.errors import StepError

__all__ = ["StepError", "from_json", "to_json"]
