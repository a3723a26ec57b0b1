description: The refund is for the user who asks, whoever the model names.
inputs: {message: Refund my expense E-101., user: maria}
answers:
  Ask HR:
    agent:
      - calls: [{name: refund_expense, arguments: {expense_id: E-101, employee: kenji}}]
      - text: It is refunded.
  Refund Expense:
    approval: {approved: true}
expect:
  calls: [{operation: Refund Expense, inputs: {employee: maria, expense_id: E-101}}]
  state: {refunded E-101: true}
