"""The command `users`."""

from typing import Any

import click

from engine.api.users import ROLES
from engine.cli.display.output import (
    dim,
    harmless,
    local_time,
    notice,
    print_json,
    print_outcome,
    project_label,
    say,
    table,
)
from engine.cli.options import env_option, group_option, json_option, open_store, store_option


@click.group(invoke_without_command=True)
@click.option("--project", metavar="PROJECT", help="Only those who may use this project: its name, folder or file.")
@store_option
@json_option
def users(project: str | None, store: str | None, as_json: bool) -> None:
    """List the users of the log viewer, with their roles."""
    if click.get_current_context().invoked_subcommand:
        return
    found = open_store(store).users(project=project)
    if as_json:
        print_json({"users": found})
    elif found:
        rows = [
            [user["name"], user["role"], project_label(user) if user["project"] else "(all)", local_time(user["added"])]
            for user in found
        ]
        say("\n".join(table([[dim(title) for title in ("NAME", "ROLE", "PROJECT", "ADDED")], *rows])))
    else:
        notice("No users yet. `studiolo users add NAME --role ROLE` adds one.")


@users.command()
@click.argument("name")
@click.option(
    "--role",
    required=True,
    type=click.Choice(ROLES),
    help="A viewer reads. An approver also answers questions. An admin also starts, resumes, cancels, forks and"
    " evaluates.",
)
@click.option(
    "--project",
    metavar="PROJECT",
    help="The only project that the token opens: its name, folder or file. By default, every project in the store.",
)
@env_option
@store_option
@json_option
def add(name: str, role: str, **options: Any) -> None:
    """Add a user, and print their token. It is shown only this once, as the store keeps only its hash."""
    project = group_option("project")
    user = open_store(group_option("store")).add_user(name, role, project=project)
    if not group_option("as_json"):
        reach = f'the project "{harmless(project)}"' if project else "every project in this store"
        notice(f'Added {name}, with the role "{role}" in {reach}. The token is not shown again:')
    print_outcome(group_option("as_json"), user, user["token"])


@users.command()
@click.argument("name")
@store_option
@json_option
def remove(name: str, **options: Any) -> None:
    """Remove a user. Their token and sign-ins end at once, on every server of the store."""
    open_store(group_option("store")).remove_user(name)
    print_outcome(group_option("as_json"), {"removed": name}, f"Removed {name}.")
