"""A test with `turns` is several runs over one session. Each turn is read as a test of its own."""

from __future__ import annotations

from typing import Any

from engine.api.sessions import CHAT_SESSION
from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.loading.settings import known_keys
from engine.project.source.yaml_nodes import YamlDict, part_of

TURNS = "turns"
_MERGED = ("inputs", "variables", "globals")
_ONLY_IN_TURNS = ("answers", "expect")
_TURN_KEYS = ("description", "operation", *_MERGED, "now", *_ONLY_IN_TURNS)


def split_turns(raw: Any, loading: Loading) -> list[YamlDict]:
    """Each turn, together with what the test gives for all of them."""
    turns = raw[TURNS]
    if not isinstance(turns, list) or not turns:
        wrong = "is empty" if not turns else f"is {show(turns)}"
        loading.error(loading.place(raw, TURNS), f'"{TURNS}" {wrong}; give a list, such as "- inputs: {{message: Hi}}"')
        return []
    for key in raw:
        if key in _ONLY_IN_TURNS:
            loading.error(loading.where(key), f'in a test with "{TURNS}", "{key}" goes into the turn that it is for')
    session = YamlDict(raw.position)
    session["globals"], session.places["globals"] = {CHAT_SESSION: "test"}, raw.position
    found = []
    for index, turn in enumerate(turns):
        if not isinstance(turn, dict):
            keys = '"inputs", "answers" and "expect"'
            loading.error(
                loading.place(turns, index), f"a turn is a mapping with keys such as {keys}, not {show(turn)}"
            )
            continue
        own = part_of(turn, known_keys(turn, _TURN_KEYS, loading), without=())
        # The clock runs on from turn to turn.
        shared = part_of(raw, raw, without=(TURNS, *_ONLY_IN_TURNS, *["now"] * bool(index)))
        found.append(joined(joined(session, shared, _MERGED), own, _MERGED))
    return found


def joined(lower: Any, upper: Any, merged: tuple[str, ...] = ()) -> YamlDict:
    """`upper` wins, but mappings under the keys `merged` are joined in turn."""
    both = YamlDict(upper.position)
    both.update(lower | upper)
    both.places = getattr(lower, "places", dict.fromkeys(lower, upper.position)) | upper.places
    for key in merged:
        if isinstance(lower.get(key), dict) and isinstance(upper.get(key), YamlDict):
            both[key] = joined(lower[key], upper[key])
        elif key in lower and upper.get(key) is None:
            both[key] = lower[key]
    return both
