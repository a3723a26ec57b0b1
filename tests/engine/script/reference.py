"""The function reference, written from the functions' docstrings.

A docstring ends with a paragraph of examples, one to a line. An example that can run without a project is followed
by `  // ` and its result: JSON, or `error:` and a part of the message.
"""

import inspect
from importlib import import_module
from typing import NamedTuple

from engine.script import functions
from engine.script.signature import ScriptFunction

_INTRODUCTION = """\
# Script functions

<!-- Generated from the docstrings. To update: UPDATE_DOCS=1 uv run pytest tests/engine/script/test_reference.py -->

Names ignore letter case. Arguments in `[ ]` are optional, and `...` marks one that repeats. An argument is converted
to the type that the function needs, so null counts as `""`, 0 or an empty array. Each example is followed by its
value as JSON. See also [the language](script.md) and [the differences from Jitterbit](jitterbit-differences.md).
"""


class Entry(NamedTuple):
    function: ScriptFunction
    description: str
    examples: list[str]


def entry_for(function: ScriptFunction) -> Entry:
    paragraphs = inspect.cleandoc(function.run.__doc__ or "").split("\n\n")
    # The last paragraph holds the examples if it does not end as a sentence does.
    has_examples = len(paragraphs) > 1 and not paragraphs[-1].endswith(".")
    examples = [line.strip() for line in paragraphs.pop().splitlines()] if has_examples else []
    return Entry(function, "\n\n".join(paragraphs), examples)


def sections() -> dict[str, list[Entry]]:
    """The entries under each title, which for a built-in is the docstring of its module."""
    groups = {
        str(import_module(f"{functions.__name__}.{module}").__doc__): list(functions.functions_in(module).values())
        for module in functions.MODULES
    }
    if added := [function for name in functions.installed() if (function := functions.find_function(name))]:
        groups["Connections and transformations"] = added
    return {
        title: [entry_for(function) for function in sorted(set(group), key=lambda function: function.name.lower())]
        for title, group in groups.items()
    }


def function_reference() -> str:
    """The text of docs/functions.md."""
    contents = ["| Topic | Functions |", "|---|---|"]
    blocks = []
    for title, entries in sections().items():
        links = ", ".join(f"[{entry.function.name}](#{entry.function.name.lower()})" for entry in entries)
        contents.append(f"| {title} | {links} |")
        blocks.append(f"## {title}")
        for function, description, examples in entries:
            aliases = "".join(f", also called `{alias}`" for alias in function.aliases)
            blocks += [f"### {function.name}", f"`{function.signature}`{aliases}", description]
            if examples:
                blocks.append("\n".join(["```js", *examples, "```"]))
    return "\n\n".join([_INTRODUCTION.rstrip(), "\n".join(contents), *blocks]) + "\n"
