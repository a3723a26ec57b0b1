"""The command `lsp`."""

import sys

import click

from engine.cli.display.output import notice
from engine.cli.options import env_option
from engine.errors import require_extra


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)
@env_option
def lsp() -> None:
    """Give an editor what `check` knows, as a language server over stdin and stdout."""
    require_extra("`lsp`", "lsp", "pygls")
    from engine.server.lsp import Server

    if sys.stdin.isatty():
        notice("This command is for an editor to start. Ctrl-D ends it.")
    Server().serve()
