"""Runs that began without a secret, which their second owner had, or lacked too."""

import os
from unittest.mock import patch

from tests.releases.stage import Case

_PROJECT = """
operations:
  Main:
    steps:
      - approval: Begin?
      - {http: {connection: Api, method: POST, path: /use, body: "{{ late }}"}, on_error: continue}
      - {http: {connection: Api, method: POST, path: /next}}
      - approval: Go on?
"""


def _stop_with_the_second_owner(stage):
    with patch.dict(os.environ):
        del os.environ["LATE_KEY"]
        stage.run("waiting")
    stage.approve()


CASES = {
    name: Case(
        _PROJECT, f"late: {{env: {variable}, secret: true}}", stop=_stop_with_the_second_owner, is_recorded=False
    )
    for name, variable in (("had", "LATE_KEY"), ("lacked", "NEVER_SET"))
}
