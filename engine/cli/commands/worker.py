"""The command `worker`."""

import asyncio
import dataclasses
import os
import signal

import click

from engine import Store
from engine.api.backend import ADDRESS, require_shared
from engine.api.store import backend_of
from engine.cli.display.output import INTERRUPTED, harmless, notice
from engine.cli.display.service_log import ServiceLog
from engine.cli.options import env_option, load_project, store_option
from engine.errors import UsageError


@click.command(context_settings={"show_default": True})
@click.argument("paths", metavar="[PROJECT]...", nargs=-1)
@click.option("--temporal", "address", metavar="HOST:PORT", help=f"Temporal's address. By default {ADDRESS}.")
@click.option("--slots", type=click.IntRange(1, 1000), metavar="N", default=32, help="Runs at work at once.")
@env_option
@store_option
def worker(paths: list[str], address: str | None, slots: int, store: str | None) -> int:
    """Work on the runs of a cluster in one environment, whatever their project.

    Each run brings its project's files along. Name a PROJECT only to set its schedules, as `serve` does.
    """
    from engine.api.cluster.handover import queue_for
    from engine.api.serving.schedules import hand_over_schedules
    from engine.cluster.plugin import require_temporal

    require_temporal()
    if address:
        os.environ[ADDRESS] = address
    opened = Store(store)
    if not opened.has_workers:
        raise UsageError(f"a worker needs a Temporal server; give its HOST:PORT in {ADDRESS}, or with --temporal")
    require_shared(store)
    from engine.cluster.temporal import Settings
    from engine.cluster.worker import RunWorker

    settings, projects = Settings.read(), [load_project(path, store) for path in paths]
    settings = dataclasses.replace(settings, queue=queue_for(settings.queue, backend_of(opened).environment))
    with opened, ServiceLog("engine.cluster"):
        run_worker = RunWorker(opened, settings, slots)
        for project in projects:
            with project.store:
                hand_over_schedules(project)
            scheduled = [name for name, operation in project.operations.items() if operation.schedule]
            notice(harmless(f'Scheduled in "{project.name}": {", ".join(scheduled) or "nothing"}'))
        ready = (
            f'Working on the queue "{settings.queue}" at {settings.address} with {slots} slots.'
            f" The store is {run_worker.store_location}"
        )
        stopped_by = asyncio.run(run_worker.work(lambda: notice(harmless(ready))))
    return INTERRUPTED if stopped_by == signal.SIGINT else 0
