"""Projects of the shape that a company's grow into: the same few jobs for each kind of record, and shared helpers."""

import itertools

MAIN = """
    name: back-office
    variables:
      service: {env: SERVICE_URL}
      hook_key: {default: made-up-hook-key, secret: true}
    connections:
      Shop: {type: http, base_url: "{{ service }}"}
      Warehouse: {type: http, base_url: "{{ service }}"}
      Model: {type: openai, base_url: "{{ service }}", api_key: made-up-model-key}
"""
SHARED = """
    Report Failure:
      steps: [run: Post to Team Chat, run: Write Audit Trail]
    Ask a Manager:
      steps: [run: Post to Team Chat]
    Post to Team Chat:
      steps: [log: posted]
    Write Audit Trail:
      steps: [log: noted]
"""
# Nine operations and 19 edges.
AREA = """
    Sync THINGs Nightly:
      description: Copies the THINGs that changed to the warehouse.
      schedule: 0 2 * * *
      steps:
        - {name: fetch, run: Fetch Changed THINGs}
        - name: each one
          for_each:
            items: "{{ [1, 2, 3] }}"
            steps:
              - run: Process THING
      on_failure: Report Failure
    Receive THING Webhook:
      api: {path: /SLUG, auth: {bearer: "{{ hook_key }}"}}
      steps:
        - run: Validate THING
      on_success: Process THING
      on_failure: Report Failure
    Fetch Changed THINGs:
      description: Lists the THINGs that changed.
      steps:
        - http: {connection: Shop, path: /changed}
          retry: 3
    Validate THING:
      steps: [log: valid]
    Process THING:
      steps:
        - run: Validate THING
        # The warehouse is often busy at night.
        - name: store it
          run: Write THING to the Central Warehouse in Rotterdam (primary)
          on_error:
            - run: Write THING to the Central Warehouse in Rotterdam (standby)
      on_success: Write Audit Trail
    Write THING to the Central Warehouse in Rotterdam (primary):
      steps: [http: {connection: Warehouse, method: PUT, path: /primary}]
    Write THING to the Central Warehouse in Rotterdam (standby):
      steps: [http: {connection: Warehouse, method: PUT, path: /standby}]
      on_failure: Report Failure
    Answer THING Questions:
      entry: true
      steps:
        - agent:
            connection: Model
            model: scripted
            prompt: What changed?
            tools: [Fetch Changed THINGs, Correct THING, Fetch Changed OTHERs]
      on_failure: Report Failure
    Correct THING:
      description: Corrects one THING.
      approval: {notify: Ask a Manager}
      steps:
        - run: Validate THING
        - run: Write THING to the Central Warehouse in Rotterdam (primary)
      on_success: Write Audit Trail
"""
RECORDS = ["Order", "Invoice", "Customer", "Shipment", "Refund", "Product", "Supplier", "Lead", "Ticket", "Bid", "Fee"]


def large_project(operations):
    """The main file and the others. 40 operations have 79 edges, and 400 have 839."""
    names = [f"{region}{record}" for region in ("", "US ", "Asian ", "Nordic ") for record in RECORDS]
    names = names[: (operations - 4) // 9]
    files = {"operations/shared.yaml": SHARED}
    for name, other in itertools.pairwise([*names, names[0]]):
        slug = name.lower().replace(" ", "-")
        files[f"operations/{slug}.yaml"] = AREA.replace("THING", name).replace("OTHER", other).replace("SLUG", slug)
    return MAIN, files
