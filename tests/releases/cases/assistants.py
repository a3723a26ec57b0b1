"""Runs with attachments, knowledge, a cost and a turn that waits. Releases from 0.4.0 on can make them."""

from tests.releases.cases.effects import model
from tests.releases.stage import Case

ASSISTANT = {
    "text": """
        operations:
          Main:
            steps:
              - {file: {read: cat.png, format: binary}, save: photo}
              - {search: {connection: Docs, query: refunds}, save: found}
              - agent:
                  connection: Model
                  model: refund
                  prompt: "{{ found[0].text }}"
                  attachments: "{{ photo }}"
                  session: kim
                  max_cost: 1
                  tools: [Refund]
            result: ["{{ final_response }}", "{{ usage.cost }}"]
          Refund:
            description: Refund it.
            approval: true
            inputs: {amount: {type: integer}}
            steps: [http: {connection: Api, method: POST, path: /refund}]
    """,
    "connections": model()[:-1] + ", prices: {refund: {input: 2, output: 8}}}\nDocs: {type: knowledge, files: a.md}",
    "files": {"cat.png": "PNG", "a.md": "# Refunds\nWithin thirty days."},
}
CASES = {"assistant": Case(**ASSISTANT)}
