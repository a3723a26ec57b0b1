"""Runs in which 2c3da57 went on from a reply or a list of tools that today's code would treat otherwise."""

from tests.fakes.service import Reply
from tests.releases.cases.effects import CASES as EFFECTS
from tests.releases.cases.effects import TOOLS, model
from tests.releases.stage import Case

ASKS_AND_WAITS = """
    operations:
      Main:
        steps:
          - agent: {connection: Model, model: plain, prompt: Help., tools: %s}
            save: answer
            on_error: [set: {answer: none}]
          - approval: Go on?
        result: "{{ answer }}"
    """


def first_reply(**message):
    body = {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}]}
    text = ASKS_AND_WAITS % "[Refund]" + TOOLS
    return Case(text, connections=model(), replies={"/openai/chat/completions": [Reply(body)]}, is_recorded=False)


CASES = {
    "call-as-text": first_reply(content='<tool_call>{"name": "refund", "arguments": {"amount": 30}}</tool_call>'),
    "refused-arguments": first_reply(
        tool_calls=[{"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"amount": "30"}'}}]
    ),
    "clash": Case(
        ASKS_AND_WAITS % "[{operation: Refund, name: read_file}, mcp: Files]" + TOOLS,
        variables=EFFECTS["mcp"].variables,
        connections=EFFECTS["mcp"].connections,
        is_recorded=False,
    ),
}
