"""The command `serve`."""

import math
import secrets
import signal
from contextlib import suppress

import click

from engine import Project
from engine.api.command_input import read_viewer_token
from engine.api.serving.reloading import Loader
from engine.api.serving.sign_ins import SignIns
from engine.api.serving.triggers import enabled_apis, enabled_chats, model_name
from engine.api.store import DEFAULT_AGE_DAYS
from engine.cli.display.output import INTERRUPTED, harmless, notice, table
from engine.cli.display.service_log import ServiceLog
from engine.cli.options import (
    exit_on_problems,
    open_store,
    project_or_here,
    set_option,
    split_assignments,
    store_option,
)
from engine.errors import require_extra
from engine.server.listening import allow_open_files, listen
from engine.server.pool import DEFAULT_QUEUE, DEFAULT_WORKERS, RunPool

_TOKEN = "STUDIOLO_TOKEN"


def _days(context: click.Context, option: click.Parameter, text: str) -> float | None:
    if text == "off":
        return None
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise click.BadParameter('it should be a number of days above 0, or "off"')


@click.command(context_settings={"show_default": True})
@project_or_here
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=8000, help="0 takes a free port.")
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="0.0.0.0 lets other machines connect.")
@click.option("--workers", type=click.IntRange(1), metavar="N", default=DEFAULT_WORKERS, help="Runs at work at once.")
@click.option(
    "--queue", "queued", type=click.IntRange(0), metavar="N", default=DEFAULT_QUEUE, help="Runs that wait their turn."
)
@click.option(
    "--max-body",
    type=click.IntRange(1),
    metavar="BYTES",
    help="The largest request body. By default 1 MiB, and limits.stream_bytes more with files.",
)
@click.option(
    "--retention",
    metavar="DAYS",
    default=str(DEFAULT_AGE_DAYS),
    callback=_days,
    help='How long the project\'s finished runs are kept, or "off" to keep all.',
)
@set_option("A variable or declared global.")
@click.option("--reload", is_flag=True, help="Take changed files for new runs, if they are valid.")
@store_option
def serve(
    path: str,
    port: int,
    host: str,
    workers: int,
    queued: int,
    max_body: int | None,
    retention: float | None,
    assignments: list[str],
    reload: bool,
    store: str | None,
) -> int:
    """Offer a project's API triggers, chats, schedules and log viewer, and resume its interrupted runs."""
    require_extra("`serve`", "server", "starlette", "uvicorn")
    from engine.server.service import Service

    loader = Loader(path, open_store(store), split_assignments(assignments))
    with exit_on_problems(path):
        project, pool = loader.load(), RunPool(workers, queued)
    given = read_viewer_token(loader.files, _TOKEN)
    allow_open_files(workers + queued)
    with listen(host, port) as listener, ServiceLog("engine.server", "uvicorn"):
        # A token that is made up for a project with users would be an admin whom nobody added, in the server's log.
        token = given or ("" if SignIns(project, given).has_users() else secrets.token_urlsafe(24))
        service = Service(
            project,
            pool,
            token,
            max_body_bytes=max_body or 2**20,
            max_upload_bytes=max_body,
            retention_days=retention,
            loader=loader if reload else None,
        )
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        _announce(project, address, None if given else token)
        service.run([listener])
    return INTERRUPTED if service.stopped_by == signal.SIGINT else 0


def _announce(project: Project, address: str, new_token: str | None) -> None:
    rows, apis, chats = [], enabled_apis(project), enabled_chats(project)
    for name, operation in project.operations.items():
        if api := operation.api:
            note = "  (not enabled)" if name not in apis else "" if api.auth else "  (open to anyone)"
            rows.append([harmless(name), f"{api.method} /api{api.path.text}{note}"])
        if chat := operation.chat:
            note = "  (not enabled)" if name not in chats else "" if chat.auth else "  (open to anyone)"
            rows.append([harmless(name), f'the model "{harmless(model_name(name, chat))}" at /v1{note}'])
        if schedule := operation.schedule:
            rows.append([harmless(name), f"{schedule.cron}  ({schedule.timezone})"])
    environment = f' in the environment "{project.environment}"' if project.environment else ""
    notice(f'Serving "{harmless(project.name)}"{environment} at {address}')
    for line in table(rows):
        notice(f"  {line}")
    if new_token:
        notice(f"{_TOKEN} is not set, so until this server stops the log viewer's token is {new_token}")
    elif new_token is not None:
        notice(f"{_TOKEN} is not set, so only the tokens of `studiolo users` open the log viewer")
