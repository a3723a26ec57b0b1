"""What `logs` prints without a run."""

import json
import re

from click.testing import CliRunner

from engine.cli.commands.logs import logs

ORDERS = """
    operations:
      Sync:
        inputs: {order: {type: string}}
        steps: [script: 'If($order == "A-2", RaiseError("out of\\nstock")); "sent " + $order']
"""


def show(workspace, *arguments):
    return CliRunner().invoke(logs, [*arguments, "--store", str(workspace.store_path)], catch_exceptions=False).output


def test_a_row_has_the_inputs_the_ending_and_the_hit(workspace):
    sent, failed = (workspace.run(ORDERS, order=order).id for order in ("A-1", "A-2"))
    _, *rows = show(workspace).splitlines()
    assert [re.sub(" .* order", " order", row) for row in rows] == [
        f"{failed} order=A-2 → out of stock",
        f"{sent} order=A-1 → sent A-1",
    ]
    assert show(workspace, "--search", "SENT", "--since", "1h").splitlines()[2:] == ["  row 2: sent A-1"]
    assert show(workspace, "--failures", "--until", "1h") == "No run matches.\n"
    streamed = show(workspace, "--full", "--json", "--search", "stock")
    assert [json.loads(line)["run"] for line in streamed.splitlines()] == [failed]
