"""The command `serve`."""

from __future__ import annotations

import os
import secrets

import click

from engine.cli.options import load_project, project_argument, store_option
from engine.cli.output import notice


@click.command()
@project_argument
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="The port.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@store_option
def serve(path: str, port: int, host: str, store: str | None) -> None:
    """Offer a project's API triggers, schedules and log viewer."""
    import uvicorn

    from engine.server.app import create_app
    from engine.server.pool import RunPool

    project, pool = load_project(path, store), RunPool()
    token = os.environ.get("STUDIOLO_TOKEN")
    if not token:
        token = secrets.token_urlsafe(24)
        notice(f"Token: {token}")
    try:
        uvicorn.run(create_app(project, pool, token), host=host, port=port, log_level="warning")
    finally:
        pool.close()
