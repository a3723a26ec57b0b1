"""Advice for what people write because other tools have it."""


def _each(advice: dict[str, str]) -> dict[str, str]:
    return {key: text for keys, text in advice.items() for key in keys.split()}


PROJECT_KEYS = _each(
    {
        "steps inputs": 'that belongs to an operation, as in "operations: {Main: {steps: [...]}}"',
        "env secrets": 'declare each under "variables", as in "token: {env: TOKEN, secret: true}"',
    }
)
OPERATION_KEYS = _each(
    {
        "on_error": 'an operation has "on_failure", and a step has "on_error"',
        "retry if save undo": "that is an option of a step; put it beside the step's kind",
        "output outputs return": 'the value of an operation is its "result"',
    }
)
STEP_KEYS = _each(
    {
        "when condition": 'the condition of a step is "if"',
        "on_failure catch": 'a step has "on_error", and an operation has "on_failure"',
        "compensate rollback": 'the steps that take a step back are its "undo"',
        "description id": 'a step has a "name"',
        "output result register": 'keep the value of a step with "save"',
        "with": 'it goes inside the kind, as in "run: {operation: Name, with: {...}}"',
    }
)
STEP_KINDS = _each(
    {
        "steps then else switch": 'to group steps under a condition, write "case: [{when: ..., steps: [...]}]"',
        "return": 'the value of an operation is its "result", or else that of its last step',
        "fail raise throw": 'write "script: RaiseError(...)"',
        "sleep delay timer": 'write "wait: 30s"',
        "signal publish": 'write "emit"',
        "print echo": 'write "log"',
        "type kind": 'the kind is itself the key, as in "- log: Hello"',
    }
)
TEMPLATE_SIGNS = _each(
    {
        "$": 'in a template a global has no "$"',
        "&": 'write "and" in a template',
        "!": 'write "not" in a template',
        "?": 'write "a if test else b" in a template',
    }
)
TEMPLATE_FUNCTIONS = _each({"len length": "length", "str string": "string", "int": "int", "float": "float"})
