# `studiolo test` runs this, with no model. `studiolo test --from last` writes another from your latest run.

turns:
  - inputs: {question: Who ordered order 1001?}
    answers:
      Ask:
        agent:
          - calls: [{name: find_order, arguments: {number: 1001}}]
          - text: Ada King ordered it.
      Find Order:
        file: |
          number,customer
          1001,Ada King
    expect:
      contains: Ada King
      calls: [Find Order]

  - inputs: {question: Refund it.}
    answers:
      Ask:
        agent:
          request_has: {history: [Who ordered order 1001?, Ada King ordered it.]}
          calls: [{name: refund_order, arguments: {number: 1001}}]
    expect:
      waiting: [Refund Order]
