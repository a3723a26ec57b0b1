"""Finds a function by name. A module is imported when a script first uses one of its functions."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from engine.errors import suggest
from engine.script.signature import ScriptFunction

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "studiolo.functions"

MODULES = {
    "logic": "Case Equal If IfEmpty IfNull InList IsNull Null While",
    "errors": "DebugBreak Eval GetLastError IsValid RaiseError ResetLastError SetLastError WriteToOperationLog",
    "calls": "ArgumentList CancelOperation CancelOperationChain GetLastOperationRunStartTime ReRunOperation "
    "RunOperation RunScript",
    "general": "Get GetChunkDataElement GetInputString GetName GetServerName GUID InitCounter Length Random "
    "RandomString Set SetChunkDataElement Sleep",
    "strings": "CountSubString DQuote Index IsValidString Left LPad LPadChar LTrim LTrimChars Mid Quote Replace Right "
    "RPad RPadChar RTrim RTrimChars Split SQLEscape StringLength ToLower ToProper ToUpper Trim TrimChars Truncate",
    "formats": "Format ReadArrayString SplitCSV Validate",
    "patterns": "RegExMatch RegExReplace",
    "urls": "ParseURL URLDecode URLEncode",
    "arrays": "Array Attach Collection Count Exist FindByPos FindValue Max Min Pluck ReduceDimension ResolveOneOf "
    "SortArray Sum SumCSV SumString",
    "dictionaries": "AddToDict CollectValues Dict GetKeys HasKey Map MapCache RemoveKey",
    "json": "GetJSONString GetJSONStringEx JSONParser JSONStringify",
    "conversions": "BinaryToHex BinaryToUUID Bool Date Double Float HexToBinary HexToString Int IsInteger Long "
    "ParseNumber String StringToHex UUIDToBinary",
    "math": "Ceiling Exp Floor Log Log10 Mod Pow Round RoundToInt Sqrt",
    "dates": "ConvertTimeZone CVTDate DateAdd DayOfMonth DayOfWeek FormatDate GeneralDate GetUTCFormattedDate "
    "GetUTCFormattedDateTime LastDayOfMonth LongDate LongTime MediumDate MediumTime MonthOfYear Now Now_ ShortDate "
    "ShortTime",
    "crypto": "AESDecryption AESEncryption Base64Decode Base64Encode MD5 MD5AsTwoNumbers SHA256",
    "xml": "Attribute CreateNode ElementValue GetNodeName GetNodeValue RunXSLT SelectNodeFromXMLAny "
    "SelectNodes SelectNodesFromXMLAny SelectSingleNode",
}
_BUILT_IN = {name.lower(): module for module, names in MODULES.items() for name in names.split()}


@cache
def functions_in(module: str) -> dict[str, ScriptFunction]:
    members = vars(import_module(f"{__name__}.{module}")).values()
    functions = [member for member in members if isinstance(member, ScriptFunction)]
    return {name.lower(): function for function in functions for name in (function.name, *function.aliases)}


@cache
def installed() -> dict[str, EntryPoint]:
    """The functions that step kinds and other packages add. None of them can replace a built-in."""
    from importlib.metadata import entry_points

    entries = entry_points(group=ENTRY_POINT_GROUP)
    return {entry.name.lower(): entry for entry in entries if entry.name.lower() not in _BUILT_IN}


def find_function(name: str) -> ScriptFunction | None:
    key = name.lower()
    if key in _BUILT_IN:
        return functions_in(_BUILT_IN[key])[key]
    if key not in installed():
        return None
    function = installed()[key].load()
    if not isinstance(function, ScriptFunction):
        raise TypeError(f"the entry point {name} in {ENTRY_POINT_GROUP} is not decorated with script_function")
    return function


def all_functions() -> list[ScriptFunction]:
    found = (find_function(name) for name in (*_BUILT_IN, *installed()))
    return list(dict.fromkeys(filter(None, found)))


def explain_unknown(name: str) -> str:
    from engine.script.functions.not_offered import ALTERNATIVES

    for names, alternative in ALTERNATIVES.items():
        if name.lower() in names.lower().split():
            return f"{name} is a Jitterbit function that is not offered here; {alternative}"
    known = [*" ".join(MODULES.values()).split(), *(entry.name for entry in installed().values())]
    return f'unknown function "{name}"' + (suggest(name, known) or "; docs/functions.md lists them all")
