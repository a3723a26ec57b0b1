description: Pages are read from the mark on, test orders are left out, and the mark moves.
state: {last update: "2026-03-01T00:00:00Z"}
answers:
  Sync Orders:
    Create the table: {rows_affected: 0}
  Sync Page:
    Fetch orders:
      - request_has: {query: {updated_since: "2026-03-01T00:00:00Z"}}
        json:
          next_cursor: page-2
          orders:
            - id: 7
              customer: {first_name: Zoë, last_name: King, email: ZOE@example.com}
              status: paid
              total: "19.99"
              updated_at: "2026-03-02T08:00:00Z"
      - request_has: {query: {cursor: page-2}}
        json:
          next_cursor: null
          orders: [{id: 8, test: true, updated_at: "2026-03-03T09:00:00Z"}]
    Upsert orders:
      request_has:
        params: [{id: 7, customer: Zoë King, email: zoe@example.com, total_cents: 1999}]
      rows_affected: 1
expect:
  globals: {synced: 1}
  state: {last update: "2026-03-03T09:00:00Z"}
