"""Whatever a model sends, every request is valid for its provider, and no invalid call runs."""

import random
from itertools import count

import pytest

from tests.fakes.providers import asks, call, cut_off, cut_stream, fails, refuses, says

NOTE = """
Note: {description: Note a number., inputs: {number: {type: integer}}, steps: [log: "{{ number }}", script: 'If(Mod($number, 5) == 0, RaiseError("unlucky"))']}
"""  # noqa: E501
IDS = [None, None, "", "same", "same", " ", 7]


def any_call(chance, number):
    """A call, and whether it may run."""
    name, arguments, is_valid = chance.choice(
        [
            *[("note", {"number": number}, True)] * 5,
            ("note", {"number": number, "extra": "\u2028 \ud83d"}, True),
            ("note", {"number": str(number)}, True),
            ("note", {"number": f"{number}.5"}, False),
            ("note", {}, False),
            ("note", "", False),
            ("note", f'{{"number": {number}', False),
            ("note", f"[{number}]", False),
            ("notes", {"number": number}, False),
            ("no such.tool!", {"number": number}, False),
            ("", {"number": number}, False),
        ]
    )
    return call(name, arguments, chance.choice(IDS)), is_valid


def any_exchange(chance, numbers, streams, one_call):
    """The replies of one run, the numbers whose calls must run, and whether the run succeeds."""
    replies, noted = [], []
    for _ in range(chance.randrange(5)):
        calls = [(*any_call(chance, number := next(numbers)), number) for _ in range(chance.randint(1, 4))]
        calls += calls[:1] * (chance.random() < 0.2)
        if chance.random() < 0.3:
            lost = cut_stream(asks(call("note", {"number": -1}))) if streams else fails(500)
            replies.append(chance.choice([lost, fails(429)]))
        replies.append(asks(*(sent for sent, _, _ in calls), text=chance.choice(["", "Hm.", " "])))
        noted += [number for _, is_valid, number in (calls[:1] if one_call else calls) if is_valid]
    ending = chance.choice([*[says("Done.")] * 4, cut_off("So", call("note", {"number": -2})), refuses(), fails(400)])
    return [*replies, ending], noted, ending == says("Done.")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.usefixtures("no_backoff")
def test_any_sequence_of_calls(any_desk, workspace, seed):
    chance, numbers = random.Random(f"{any_desk.model.name} {seed}"), count(1)
    streams, one_call = seed % 2 == 1, seed % 4 > 1
    settings = f"session: s, history: 3, max_repeats: 9, stream: {streams}, parallel_tool_calls: {not one_call}"
    project = any_desk.load(settings, tools="[Note]", operations=NOTE)
    for _ in range(12):
        replies, noted, succeeds = any_exchange(chance, numbers, streams, one_call)
        any_desk.model.script(*replies)
        run = project.run()
        assert not any_desk.model.refusals and not any_desk.model.replies
        assert (run.status == "success") == succeeds
        assert sorted(map(int, workspace.messages(run))) == sorted(noted)
