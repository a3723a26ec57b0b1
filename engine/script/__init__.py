"""Jitterbit Script: text goes through `lexer`, `parser`, `resolver` and `compiler`, and runs against a `Host`."""

from engine.script.access import Variable
from engine.script.program import compile_script
from engine.script.signature import ConnectionName, Lazy, script_function
from engine.script.values import to_bool, to_text

__all__ = ["ConnectionName", "Lazy", "Variable", "compile_script", "script_function", "to_bool", "to_text"]
