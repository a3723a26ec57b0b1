"""Errors and the log"""

from __future__ import annotations

from engine.errors import RaisedError, StepError
from engine.script.host import Host
from engine.script.signature import Lazy, script_function
from engine.script.values import to_text


@script_function("Eval")
def eval_(host: Host, attempt: Lazy, fallback: Lazy) -> str:
    """Runs the fallback only if the attempt fails. Either result comes back as text.

    What the attempt did before it failed stays done. A failed `RunOperation` is not caught, because it raises
    nothing. Neither is a time-out or a cancellation.

    Eval(RaiseError("sold out"), "failed: " + GetLastError())  // "failed: sold out"
    Eval(6 * 7, 0)  // "42"
    """
    try:
        value = attempt()
    except StepError as error:
        host.set_last_error(error)
    else:
        return to_text(value)
    return to_text(fallback())


@script_function("IsValid")
def is_valid(host: Host, attempt: Lazy) -> bool:
    """Whether the attempt runs without an error. If not, `GetLastError` says why.

    {IsValid(JSONParser("{")), IsValid(Null())}  // [false, true]
    """
    try:
        attempt()
    except StepError as error:
        host.set_last_error(error)
        return False
    return True


@script_function("RaiseError")
def raise_error(message: str) -> None:
    """Fails the script with exactly this message.

    RaiseError("no such customer")  // error: no such customer
    """
    raise RaisedError(message)


@script_function("GetLastError")
def get_last_error(host: Host) -> str:
    """The latest error in this operation, or `""`: one that `Eval` caught, or that of a failed `RunOperation`.

    GetLastError()  // ""
    """
    return host.last_error


@script_function("SetLastError")
def set_last_error(host: Host, message: str) -> None:
    """Sets the last error and logs it as a warning. The script goes on.

    SetLastError("row 3 skipped"); GetLastError()  // "row 3 skipped"
    """
    host.set_last_error(message)
    host.log(message, "warning")


@script_function("ResetLastError")
def reset_last_error(host: Host) -> None:
    """Empties the last error.

    IsValid(1 / 0); ResetLastError(); GetLastError()  // ""
    """
    host.set_last_error("")


@script_function("WriteToOperationLog")
def write_to_operation_log(host: Host, message: str) -> str:
    """Adds the message to the operation log, and gives it back as text.

    WriteToOperationLog({1, 2})  // "{1,2}"
    """
    host.log(message)
    return message


@script_function("DebugBreak")
def debug_break(condition: bool = True) -> bool:
    """Gives false, as it does in Jitterbit outside the debugger.

    DebugBreak()  // false
    """
    return False
