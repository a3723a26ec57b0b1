"""The command `login`."""

import threading
import webbrowser

import click

from engine.cli.display.output import harmless, notice
from engine.cli.options import load_project, project_argument, store_option


@click.command()
@project_argument
@click.argument("connection")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@store_option
def login(path: str, connection: str, no_browser: bool, store: str | None) -> None:
    """Sign in to a connection through your browser, and keep its tokens encrypted in the store."""

    def show(address: str) -> None:
        notice("To sign in, open this address in a browser on this machine:")
        click.echo(address)
        if not no_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    load_project(path, store).login(connection, show)
    notice(f'Signed in to "{harmless(connection)}".')
