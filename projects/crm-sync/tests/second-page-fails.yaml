description: After three attempts at one page the run fails, and the mark stays where it was.
state: {revision: 40}
answers:
  Sync Contacts:
    Create the table: {rows_affected: 0}
    Fetch contacts:
      - json: {next: 41, data: [{id: 7, revision: 41, name: Ada, email: ada@example.com}]}
      - {status: 503, times: 3}
expect:
  error: "503"
  state: {revision: 40}
