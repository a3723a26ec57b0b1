# The workbook has a title, an empty row and dates as text. One quantity is no number, and the database refuses a 0.
answers:
  Empty Inbox:
    Create the table: {}
    Find workbooks: {answer: [march.xlsx]}
    Find invoices: {answer: [invoice-7.pdf]}
    Fetch the invoice: {answer: {$file: files/invoice-7.pdf}}
    Keep it:
      request: {write: invoices/invoice-7.pdf, content: {$file: files/invoice-7.pdf}}
    Move it away:
      - request: {move: march.xlsx, to: done/march.xlsx}
      - request: {move: invoice-7.pdf, to: done/invoice-7.pdf}
  Load Workbook:
    Fetch the workbook: {answer: {$file: files/march.xlsx}}
    Store the rows:
      request_has:
        params:
          - {id: 1, customer: Zoë Berg, quantity: 4, delivered: "2026-03-02"}
          - {id: 3, quantity: 0, delivered: "2026-03-14"}
          - {id: 4}
      rows_affected: 2
      rejects: [{number: 2, error: CHECK constraint failed}]
  Report:
    email:
      request_has: {subject: "Deliveries: 2 loaded, 2 set aside", attachments: [{name: bad-rows.xlsx}]}
expect:
  result: {loaded: 2, bad: 2, invoices: 1}
