"""The command `mcp`."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future

import click

from engine import tool_name
from engine.api.project import admit_project
from engine.cli.display.output import INTERRUPTED, harmless, notice
from engine.cli.options import load_project, project_or_here, store_option
from engine.errors import UsageError, require_extra
from engine.server.pool import RunPool

_QUEUE = 100


@click.command(context_settings={"show_default": True})
@project_or_here
@click.option("--workers", type=click.IntRange(1), metavar="N", default=16, help="Calls at work at once.")
@store_option
def mcp(path: str, workers: int, store: str | None) -> int:
    """Offer the operations that have `mcp: true` as the tools of an MCP server, over stdin and stdout."""
    require_extra("`mcp`", "mcp", "mcp")
    project = load_project(path, store)
    tools = {tool_name(name): name for name, operation in project.operations.items() if operation.mcp}
    if not tools:
        raise UsageError(f'"{project.name}" offers no tools; add `mcp: true` to each operation that clients may call')
    # A store that cannot be used should stop the server now, and not each call.
    admit_project(project)
    import asyncio

    from engine.server.mcp import ToolServer

    pool = RunPool(workers, _QUEUE)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        notice(f'Offering tools of "{harmless(project.name)}" over stdin and stdout: {", ".join(tools)}')
        if sys.stdin.isatty():
            notice("This command is for an MCP client to start. Ctrl-C ends it.")
        _in_background(lambda: asyncio.run(ToolServer(project, tools, pool).serve())).result()
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        try:
            pool.close()
        except KeyboardInterrupt:
            # A step is stuck in I/O. Ending the process is safe: the journal knows what had begun.
            os._exit(INTERRUPTED)
    return 0


def _in_background(work: Callable[[], None]) -> Future[None]:
    """A read of stdin cannot be interrupted, so the main thread stays free for signals."""
    ended: Future[None] = Future()

    def run() -> None:
        try:
            work()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return ended
