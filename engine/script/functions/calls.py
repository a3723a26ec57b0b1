"""Operations and scripts"""

from __future__ import annotations

from datetime import datetime

from engine.data.values import Value
from engine.script.access import Variable
from engine.script.frame import Frame
from engine.script.host import Host
from engine.script.signature import OperationName, ScriptName, script_function


@script_function("RunOperation")
def run_operation(host: Host, operation: OperationName, wait: bool = True) -> bool:
    """Runs an operation and its chain on the same globals. A failure gives false and sets the last error.

    With `wait` false, the operation gets a copy of the globals and the script goes on.

    If(!RunOperation("<TAG>operation:Send Invoice</TAG>"), RaiseError(GetLastError()))
    """
    return host.run_operation(operation, wait)


@script_function("ReRunOperation")
def rerun_operation(host: Host, wait: bool = True) -> bool:
    """Runs the current operation again, by the rules of `RunOperation`.

    If($more_pages && !ReRunOperation(), RaiseError(GetLastError()))
    """
    return host.run_operation(None, wait)


@script_function("RunScript")
def run_script(host: Host, script: ScriptName, *arguments: Value) -> Value:
    """Runs a named script and gives its value. It shares the globals, and reads its arguments as `_1`, `_2` and so on.

    gross = RunScript("<TAG>script:Add Tax</TAG>", 100, "DE")
    """
    return host.run_script(script, list(arguments))


@script_function("ArgumentList")
def argument_list(frame: Frame, variable: Variable, *more: Variable) -> None:
    """Copies the script's arguments into variables, in order. A missing argument is null.

    ArgumentList(net, country); IfNull(country, "US")  // "US"
    """
    for index, target in enumerate((variable, *more)):
        target.set(frame.arguments[index] if index < len(frame.arguments) else None)


@script_function("CancelOperationChain")
def cancel_operation_chain(host: Host, message: str) -> None:
    """Lets the current operation finish, but runs none of those linked after it. The chain does not fail.

    If(Length($orders) == 0, CancelOperationChain("nothing to send"))
    """
    host.cancel_chain(message)


@script_function("CancelOperation")
def cancel_operation(host: Host, instance: str) -> None:
    """Cancels the running operation that has this instance id.

    CancelOperation($instance)
    """
    host.cancel_operation(instance)


@script_function("GetLastOperationRunStartTime")
def get_last_operation_run_start_time(host: Host, operation: OperationName) -> datetime | None:
    """When the operation last started before this run, in UTC, or null if it never did.

    since = GetLastOperationRunStartTime("<TAG>operation:Sync Orders</TAG>")
    """
    return host.last_start(operation)
