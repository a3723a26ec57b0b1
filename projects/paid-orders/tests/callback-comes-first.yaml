description: A callback that overtakes the charge's own response is kept for its order.
turns:
  - operation: Payment Callback
    inputs: {delivery: d-1, charge: ch-1, method: transfer}
  - operation: Fulfil
    inputs: {order: A-1, customer: kim, amount: 30}
    answers:
      Fulfil:
        reserve: {json: {}}
        charge: {json: {id: ch-1}}
        ship: {request_has: {json: {paid_by: transfer}}, json: {parcel: P-9}}
    expect: {result: {parcel: P-9}}
