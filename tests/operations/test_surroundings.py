import socket
from importlib.metadata import version

import engine

PROJECT = """
    name: Shop
    environments: {live: {}}
    operations:
      Main:
        steps:
          - script: |
              $ids = {GetAgentID(), GetAgentGroupID(), GetAgentVersionID(), GetEnvironmentID(), GetOrganizationID()};
              {GetAgentName(), GetAgentGroupName(), GetAgentVersionName(), GetEnvironmentName(), GetOrganizationName()}
"""


def test_a_script_learns_where_it_runs(workspace):
    first, second = (engine.load(workspace.write(PROJECT), workspace.store, environment="live").run() for _ in "ab")
    assert first.result == [socket.gethostname(), "Studiolo", version("studiolo"), "live", "Shop"]
    assert first.globals["ids"] == second.globals["ids"]
    assert len(set(first.globals["ids"])) == 5
