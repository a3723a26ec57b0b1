description: After three days without a callback, the charge is refunded and the stock released.
inputs: {order: A-1, customer: kim, amount: 30}
answers:
  Fulfil:
    reserve: {json: {}}
    charge: {json: {id: ch-1}}
    wait: {timeout: true}
    refund: {request: {method: POST, path: /charges/ch-1/refund}, json: {}}
    release: {request: {method: POST, path: /orders/A-1/release}, json: {}}
expect:
  error: did not come within 3d
