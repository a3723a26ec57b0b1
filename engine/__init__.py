"""Studiolo's public API, for programs that embed it and for packages that add step kinds.

Each name is imported on first use, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from engine.collector import collector_paused

if TYPE_CHECKING:
    from engine.api.project import Project as Project
    from engine.api.project import check as check
    from engine.api.project import load as load
    from engine.api.store import Store as Store
    from engine.data.absent import absent_name as absent_name
    from engine.data.absent import without_absent as without_absent
    from engine.data.charsets import charset_of as charset_of
    from engine.data.charsets import codec_of as codec_of
    from engine.data.charsets import decode_text as decode_text
    from engine.data.charsets import encode_text as encode_text
    from engine.data.elements import as_elements as as_elements
    from engine.data.elements import element_name as element_name
    from engine.data.elements import element_text as element_text
    from engine.data.elements import is_element as is_element
    from engine.data.encoded import is_encoded_query as is_encoded_query
    from engine.data.encoded import unencoded as unencoded
    from engine.data.long_numbers import quote_long_numbers as quote_long_numbers
    from engine.data.long_numbers import unquote_long_numbers as unquote_long_numbers
    from engine.data.rows import as_columns as as_columns
    from engine.data.rows import is_row as is_row
    from engine.data.values import Value as Value
    from engine.data.values import as_text as as_text
    from engine.data.values import describe as describe
    from engine.data.values import from_json as from_json
    from engine.data.values import to_json as to_json
    from engine.data.values import to_value as to_value
    from engine.errors import Position as Position
    from engine.errors import Problem as Problem
    from engine.errors import ProjectError as ProjectError
    from engine.errors import ScriptError as ScriptError
    from engine.errors import StepError as StepError
    from engine.errors import StoreError as StoreError
    from engine.errors import StudioloError as StudioloError
    from engine.errors import UsageError as UsageError
    from engine.errors import nearest as nearest
    from engine.errors import needs_extra as needs_extra
    from engine.errors import suggest as suggest
    from engine.project.checks.checks import StepCheck as StepCheck
    from engine.project.loading.context import Loading as Loading
    from engine.project.loading.kinds import ConnectionType as ConnectionType
    from engine.project.loading.kinds import StepKind as StepKind
    from engine.project.loading.settings import Duration as Duration
    from engine.project.loading.settings import FieldType as FieldType
    from engine.project.loading.settings import Settings as Settings
    from engine.project.model.code import Condition as Condition
    from engine.project.model.code import Expression as Expression
    from engine.project.model.code import JavaScript as JavaScript
    from engine.project.model.code import Script as Script
    from engine.project.model.inputs import Schema as Schema
    from engine.project.model.models import Approval as Approval
    from engine.project.model.models import Operation as Operation
    from engine.project.model.names import ConnectionReference as ConnectionReference
    from engine.project.model.names import GlobalName as GlobalName
    from engine.project.model.names import InputName as InputName
    from engine.project.model.names import OperationName as OperationName
    from engine.project.model.names import OperationReference as OperationReference
    from engine.project.model.names import tool_name as tool_name
    from engine.project.model.steps import Steps as Steps
    from engine.project.templates.template import Template as Template
    from engine.runtime.interpreter.context import StepContext as StepContext
    from engine.runtime.journal.world import EffectKind as EffectKind
    from engine.runtime.log import Observer as Observer
    from engine.runtime.responses import response_content as response_content
    from engine.runtime.runs.execution import Execution as Execution
    from engine.runtime.runs.execution import Run as Run
    from engine.script import ConnectionName as ConnectionName
    from engine.script import Variable as Variable
    from engine.script import script_function as script_function
    from engine.script import to_text as to_text
    from engine.script.strict import check_order as check_order
    from engine.script.strict import strict_numbers as strict_numbers
    from engine.testing import record_test as record_test
    from engine.testing import run_tests as run_tests

_NAMES = {
    "data.absent": "absent_name without_absent",
    "data.charsets": "charset_of codec_of decode_text encode_text",
    "data.values": "Value as_text describe from_json to_json to_value",
    "data.elements": "as_elements element_name element_text is_element",
    "data.encoded": "is_encoded_query unencoded",
    "errors": "Position Problem ProjectError ScriptError StepError StoreError StudioloError UsageError"
    " nearest needs_extra suggest",
    "data.long_numbers": "quote_long_numbers unquote_long_numbers",
    "project.checks.checks": "StepCheck",
    "project.model.code": "Condition Expression JavaScript Script",
    "project.model.inputs": "Schema",
    "project.loading.kinds": "ConnectionType StepKind",
    "project.loading.context": "Loading",
    "project.model.models": "Approval Operation",
    "project.model.names": "ConnectionReference GlobalName InputName OperationName OperationReference tool_name",
    "project.loading.settings": "Duration FieldType Settings",
    "project.model.steps": "Steps",
    "project.templates.template": "Template",
    "runtime.responses": "response_content",
    "data.rows": "as_columns is_row",
    "runtime.interpreter.context": "StepContext",
    "runtime.runs.execution": "Execution Run",
    "runtime.log": "Observer",
    "api.project": "Project check load",
    "api.store": "Store",
    "runtime.journal.world": "EffectKind",
    "script": "ConnectionName Variable script_function to_text",
    "script.strict": "check_order strict_numbers",
    "testing": "record_test run_tests",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}


def evaluate(script: str) -> Any:
    """The value of a Jitterbit Script, outside any project. Raises ScriptError."""
    from engine.script import evaluate

    return evaluate(script)[0]


if not TYPE_CHECKING:
    __all__ = sorted([*_MODULES, "evaluate"])

    def __dir__():
        return __all__

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'engine' has no attribute {name!r}")
        with collector_paused():
            value = globals()[name] = getattr(import_module(f"engine.{_MODULES[name]}"), name)
        return value
