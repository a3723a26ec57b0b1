"""Runs in an environment, and inside an included project. Releases from 0.4.0 on can make them."""

import engine
from tests.releases.stage import Case


def run_in_prod(stage):
    assert engine.load(stage.folder, stage.store, environment="prod").run().status == "waiting"


CASES = {
    "environment": Case(
        """
        environments:
          prod: {variables: {land: ch, pin: made-up-pin-of-prod}}
        operations:
          Main:
            steps:
              - state: {add: runs}
              - approval: Go on?
              - state: {add: runs}
              - http: {connection: Api, method: POST, path: "/{{ land }}/{{ Source }}", json: "{{ pin }}"}
        """,
        variables="land: de\npin: {secret: true, default: made-up-pin}",
        stop=run_in_prod,
    ),
    "include": Case(
        """
        include:
          billing: {path: billing, variables: {key: "{{ apiKey }}"}}
        operations:
          Main: {steps: [run: {operation: billing.Charge, with: {amount: 5}}]}
        """,
        files={
            "billing/project.yaml": """
                variables: {key: {secret: true}, fee: 1}
                connections:
                  Bank: {type: http, base_url: "http://service.invalid", auth: {bearer: "{{ key }}"}}
                operations:
                  Charge:
                    inputs: {amount: {type: integer}}
                    steps:
                      - http: {connection: Bank, method: POST, path: /reserve, json: "{{ amount + fee }}"}
                      - state: {add: charges}
                      - approval: Charge?
                      - http: {connection: Bank, method: POST, path: /charge, json: "{{ amount }}"}
            """
        },
    ),
}
