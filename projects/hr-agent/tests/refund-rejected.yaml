inputs: {message: Refund my expense E-102., user: maria}
answers:
  Ask HR:
    agent:
      - calls: [{name: refund_expense, arguments: {expense_id: E-102}}]
      - text: That refund was refused.
  Refund Expense:
    approval: {approved: false, reason: No receipt}
expect:
  messages: [No receipt]
  state: {refunded E-102: null}
