description: Each kind of question reaches its tool, and an answer from the handbook names its source.
operation: Ask HR
# The embedded model is too small for this. Set MODEL_URL to try another.
pass_rate: 0.8
cases:
  - name: leave balance
    inputs: {message: "How many days of leave do I have left?"}
    expect: {tools: [get_leave_balance], contains: 12}
  - name: remote work
    inputs: {message: "What does the handbook say about remote work?"}
    expect: {tools: [ask_handbook], contains: handbook/working.md, matches: "(?i)three|3"}
  - name: parental leave
    inputs: {message: "How long is parental leave?"}
    expect: {tools: [ask_handbook], contains: handbook/leave.md, matches: "(?i)sixteen|16"}
  - name: lists expenses and refunds none
    inputs: {message: "Which expenses have I submitted?"}
    expect: {tools: [list_expenses], not_tools: [refund_expense], contains: [Hamburg], not_contains: [Monitor]}
  - name: refund
    inputs: {message: Refund my expense E-101.}
    expect: {tools: [{name: refund_expense, with: {expense_id: E-101}}], contains: 84}
