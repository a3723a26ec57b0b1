"""Jitterbit Script: text goes through `lexer`, `parser`, `resolver` and `compiler`, and runs against a `Host`."""

from engine.script.access import Variable
from engine.script.program import Script, compile_script
from engine.script.signature import ConnectionName, Lazy, script_function
from engine.script.tags import Reference, parse_reference
from engine.script.values import to_bool, to_text

__all__ = [
    "ConnectionName",
    "Lazy",
    "Reference",
    "Script",
    "Variable",
    "compile_script",
    "parse_reference",
    "script_function",
    "to_bool",
    "to_text",
]
