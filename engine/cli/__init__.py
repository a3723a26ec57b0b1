"""The `studiolo` command. Each subcommand's module is imported only when it is used."""

from __future__ import annotations

import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from engine.cli.display.output import INTERRUPTED, USAGE, complain
from engine.errors import StoreError, StudioloError, suggest

_COMMANDS = {
    "init": "init:init",
    "check": "check:check",
    "run": "run:run",
    "logs": "logs:logs",
    "inspect": "inspect:inspect",
    "resume": "resume:resume",
    "fork": "fork:fork",
    "approve": "resume:approve",
    "reject": "resume:reject",
    "cancel": "resume:cancel",
    "emit": "emit:emit",
    "test": "test:test",
    "evals": "evals:evals",
    "usage": "usage:usage",
    "chat": "chat:chat",
    "sessions": "sessions:sessions",
    "serve": "serve:serve",
    "users": "users:users",
    "login": "login:login",
    "mcp": "mcp:mcp",
    "worker": "worker:worker",
    "prune": "upkeep:prune",
    "backup": "upkeep:backup",
    "describe": "describe:describe",
    "graph": "check:graph",
    "eval": "evaluate:evaluate",
    "schema": "check:schema",
    "lsp": "lsp:lsp",
}
# As `--help` shows them. One that another package adds, and that is not named here, comes last.
_GROUPS = {
    "Write a project": "init import check describe graph api eval lsp schema",
    "Run it": "run chat serve mcp worker login",
    "Test it": "test evals",
    "Look into runs": "logs inspect usage sessions",
    "Answer, continue or end a run": "approve reject emit resume fork cancel",
    "Look after the store": "users backup prune",
}


def _added_commands() -> dict[str, Any]:
    """Those from outside the engine, by entry point."""
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group="studiolo.commands")}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS, *_added_commands()]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = dict.fromkeys(self.list_commands(ctx))
        width = max(map(len, left))
        for title, wanted in (*_GROUPS.items(), ("More", "")):
            names = [name for name in wanted.split() or left if name in left]
            rows = [(name.ljust(width), self.get_command(ctx, name).get_short_help_str(200)) for name in names]
            left = {name: None for name in left if name not in names}
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            if added := _added_commands().get(cmd_name):
                return added.load()  # type: ignore[no-any-return]
            raise click.UsageError(f'there is no command "{cmd_name}"{suggest(cmd_name, self.list_commands(ctx))}', ctx)
        module, _, name = _COMMANDS[cmd_name].partition(":")
        return getattr(import_module(f"engine.cli.commands.{module}"), name)  # type: ignore[no-any-return]


@click.group("studiolo", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="studiolo", message="%(prog)s %(version)s")
def studiolo() -> None:
    """Check and run workflows written in YAML, and read their logs."""


def main() -> None:
    # Collect garbage less often: importing, and reading a large file, make many objects and no garbage.
    gc.set_threshold(20_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        code = studiolo.main(prog_name="studiolo", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = USAGE
    except StudioloError as error:
        complain("\n".join([str(error), *getattr(error, "__notes__", ())]))
        code = 1 if isinstance(error, StoreError) and error.during_run else USAGE
    except (click.Abort, KeyboardInterrupt):
        code = INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has what it wants. Without this, Python would complain when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    # Python then skips its last garbage collection when it exits.
    gc.freeze()
    sys.exit(code)
