"""The command `sessions`."""

from collections.abc import Callable, Iterator
from shlex import join
from typing import Any

import click

from engine import Store
from engine.api.last import project_here
from engine.api.store import backend_of
from engine.cli.display.output import (
    count,
    dim,
    harmless,
    local_time,
    notice,
    print_json,
    print_outcome,
    project_label,
    say,
    shortened,
    table,
)
from engine.cli.options import group_option, json_option, open_store, project_filter, store_option
from engine.data.values import Json
from engine.errors import UsageError, suggest

_RESULT_CHARS = 200


def _options(command: Callable[..., None]) -> Callable[..., None]:
    operation = click.option("--operation", metavar="NAME", help="Only sessions of this operation.")
    return project_filter(operation(store_option(json_option(command))))  # type: ignore[no-any-return]


def _select(options: Json) -> tuple[Store, list[Json], bool]:
    """Gives the store, the sessions and --json. In a project's folder, a subcommand touches only that project's."""
    options = {name: group_option(name) or None for name in options}
    store, project = open_store(options["store"]), options["project"]
    is_list = click.get_current_context().command is sessions
    found = store.sessions(project=project if project or is_list else project_here())
    if not is_list:
        # A list may span environments, but nothing reads or changes a session of one that is not named.
        found = [one for one in found if one["environment"] == (backend_of(store).environment or None)]
    found = [session for session in found if options["operation"] in (None, session["operation"])]
    return store, found, bool(options["as_json"])


@click.group(invoke_without_command=True)
@_options
def sessions(**options: Any) -> None:
    """List the conversations that agents remember, latest first."""
    if click.get_current_context().invoked_subcommand:
        return
    _, found, as_json = _select(options)
    if as_json:
        print_json({"sessions": found})
    elif found:
        titles = [dim(title) for title in ("KEY", "PROJECT", "OPERATION", "EXCHANGES", "UPDATED")]
        say("\n".join(table([titles, *map(_cells, found)])))
    elif options["project"] or options["operation"]:
        notice("No session matches.")
    else:
        notice('No sessions yet. An agent step keeps one if it has a "session".')


@sessions.command()
@click.argument("key")
@_options
def show(key: str, **options: Any) -> None:
    """Print a conversation."""
    store, found, as_json = _select(options)
    session = _one(key, found)
    exchanges = [
        # "raw" is the provider's own form of a model's reply, which only that provider needs.
        {"messages": [{name: part for name, part in one.items() if name != "raw"} for one in exchange["messages"]]}
        for exchange in store.session(session["project"], session["operation"], key)
    ]
    if as_json:
        print_json(session | {"exchanges": exchanges})
    else:
        say("\n\n".join("\n".join(_lines(exchange["messages"])) for exchange in exchanges))


@sessions.command()
@click.argument("old")
@click.argument("new")
@_options
def move(old: str, new: str, **options: Any) -> None:
    """Give the conversations of the operation OLD to NEW, which it was renamed to."""
    store, found, as_json = _select(options)
    project = _one_project(old, found)
    moved = store.move_sessions(project, old, new)
    text = f'Moved {count(moved, "session")} of the project "{project}" from "{old}" to "{new}".'
    print_outcome(as_json, {"project": project, "moved": moved}, harmless(text))


@sessions.command()
@click.argument("key", required=False)
@click.option("--all", "everything", is_flag=True, help="All sessions of the --operation, in place of one KEY.")
@_options
def delete(key: str | None, everything: bool, **options: Any) -> None:
    """Make an agent forget a conversation. The logs of its runs stay until they are pruned."""
    operation = group_option("operation")
    if everything == (key is not None) or (everything and not operation):
        raise click.UsageError("name either a KEY, or --all with --operation NAME")
    store, found, as_json = _select(options)
    if key is None:
        project = _one_project(operation, found)
        deleted = [one for one in found if store.delete_session(project, operation, one["key"])]
        text = f'Deleted {count(len(deleted), "session")} of the operation "{operation}".'
        print_outcome(as_json, {"deleted": deleted}, harmless(text))
        return
    session = _one(key, found)
    store.delete_session(session["project"], session["operation"], key)
    if as_json:
        print_json({"deleted": session})
    else:
        say(f'Deleted the session "{harmless(key)}", with {count(session["exchanges"], "exchange")}.')
        notice(dim("The logs of its runs still hold it, until `studiolo prune` removes them."))


def _one(key: str, found: list[Json]) -> Json:
    matches = [session for session in found if session["key"] == key]
    if not matches:
        hint = suggest(key, [session["key"] for session in found]) or "; `studiolo sessions` lists them"
        raise UsageError(f'there is no session "{key}"{hint}')
    if len(matches) > 1:
        choices = (join(["--project", one["project"], "--operation", one["operation"]]) for one in matches)
        raise UsageError("\n  ".join([f'several sessions have the key "{key}"; add one of:', *choices]))
    return matches[0]


def _one_project(operation: str, found: list[Json]) -> str:
    projects = sorted({session["project"] for session in found if session["operation"] == operation})
    if not projects:
        hint = suggest(operation, {session["operation"] for session in found}) or "; `studiolo sessions` lists them"
        raise UsageError(f'there are no sessions of an operation "{operation}"{hint}')
    if len(projects) > 1:
        choices = (join(["--project", project]) for project in projects)
        raise UsageError("\n  ".join([f'several projects have sessions of "{operation}"; add one of:', *choices]))
    return str(projects[0])


def _cells(session: Json) -> list[str]:
    names = [" ".join(harmless(session[name]).split("\n")) for name in ("key", "operation")]
    names.insert(1, project_label(session))
    return [*names, f"{session['exchanges']:,}", local_time(session["updated"])]


def _lines(messages: list[Json]) -> Iterator[str]:
    for message in messages:
        text = harmless(message["text"])
        if message["role"] == "tool":
            yield dim(f"  ← {shortened(text, _RESULT_CHARS)}")
        elif text:
            yield click.style(f"{message['role']}: ", bold=True) + text.replace("\n", "\n  ")
        for call in message.get("calls", ()):
            yield dim(f"  → {call['name']} {' '.join(harmless(call['arguments']).split())}")
