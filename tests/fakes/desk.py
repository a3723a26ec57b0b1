"""A small agent project on a fake provider, for the tests of the step and of its commands."""

from tests.fakes.providers import FakeProvider
from tests.harness import SECRET

PRELUDE = """\
name: desk
variables:
  service: {env: SERVICE_URL}
  apiKey: {env: SERVICE_KEY, secret: true}
globals: {role: guest, trail: ""}
connections:
  Api: {type: http, base_url: "{{ service }}"}
"""
TOOLS = """\
  Look Up:
    description: Look up a key.
    inputs: {key: {type: string, description: The key}}
    steps: [http: {connection: Api, path: "/keys/{{ key }}"}]
  Ping:
    description: Say who is asking.
    steps: [script: $function_resp = "pong " + $role]
  Charge:
    description: Charge the card.
    steps: [http: {connection: Api, method: POST, path: /charge}]
  Refund:
    description: Refund an amount.
    approval: true
    inputs: {amount: {type: integer}}
    steps: [http: {connection: Api, method: POST, path: /refund, json: {amount: "{{ amount }}"}}]
"""


class Desk:
    """The operation "Ask" is one agent step on the connection "Model". `model` is the fake behind that."""

    def __init__(self, workspace, provider="openai"):
        self.workspace = workspace
        self._fakes = []
        self.connections = ""
        self.model = self.connect("Model", provider)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for fake in self._fakes:
            fake.close()

    def connect(self, name, provider):
        self._fakes.append(fake := FakeProvider(provider, key=SECRET))
        self.connections += f'  {name}: {{type: {provider}, base_url: "{fake.url}", api_key: "{{{{ apiKey }}}}"}}\n'
        return fake

    def text(self, settings="", tools="[Look Up, Ping, Charge, Refund]", operations="", options=""):
        """`settings` go inside the agent, `options` beside it, and `operations` are lines after the usual ones."""
        agent = f'connection: Model, model: m, system: Be brief., prompt: "{{{{ question }}}}", tools: {tools}'
        return (
            f"{PRELUDE}{self.connections}operations:\n  Ask:\n"
            "    inputs: {question: {type: string, default: Help}}\n"
            f"    steps: [{{agent: {{{agent}, {settings}}}, {options}}}]\n{TOOLS}"
            + "".join(f"  {line.strip()}\n" for line in operations.strip().splitlines())
        )

    def write(self, *arguments, **parts):
        return self.workspace.write(self.text(*arguments, **parts))

    def load(self, *arguments, **parts):
        return self.workspace.load(self.text(*arguments, **parts))

    def run(self, *arguments, **parts):
        return self.load(*arguments, **parts).run()

    def sections(self, run="last"):
        """The rounds, calls and attempts in the log of the first operation."""
        return [row for row in self.workspace.operations(run)[0]["steps"] if "kind" not in row]
