description: Pages are read from the mark on, and the mark moves to the last change.
state: {revision: 40}
answers:
  Sync Contacts:
    Create the table: {rows_affected: 0}
    Fetch contacts:
      - request_has: {query: {after_revision: "40"}}
        json: {next: 41, data: [{id: 7, revision: 41, name: Ada, email: ada@example.com}]}
      - request_has: {query: {after_revision: "41"}}
        json: {next: null, data: [{id: 3, revision: 45, name: Bo, email: bo@example.com}]}
    Store them: {rows_affected: 2}
expect:
  result: {changed: 2, refused: []}
  state: {revision: 45}
