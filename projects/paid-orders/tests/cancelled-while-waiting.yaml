inputs: {order: A-1, customer: kim, amount: 30}
answers:
  Fulfil:
    reserve: {json: {}}
    charge: {json: {id: ch-1}}
    wait: {stop: cancelled}
    refund: {request: {method: POST, path: /charges/ch-1/refund}, json: {}}
    release: {json: {}}
expect:
  status: cancelled
