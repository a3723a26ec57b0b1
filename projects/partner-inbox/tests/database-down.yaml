# An outage rejects no row, and the workbook stays where it is.
answers:
  Empty Inbox:
    Create the table: {}
    Find workbooks: {answer: [march.xlsx]}
    Find invoices: {answer: []}
  Load Workbook:
    Fetch the workbook: {answer: {$file: files/march.xlsx}}
    Store the rows: {error: {message: the connection was lost, kind: connection}}
expect:
  error: the connection was lost
