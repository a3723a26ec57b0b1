description: After three attempts a mail goes out, and the mark stays where it was.
state: {last update: "2026-03-01T00:00:00Z"}
answers:
  Sync Orders:
    Create the table: {rows_affected: 0}
  Sync Page:
    Fetch orders: {status: 503, times: 3}
  Report Failure:
    email: sent
expect:
  error: "503"
  calls: [Sync Page, Report Failure]
  state: {last update: "2026-03-01T00:00:00Z"}
