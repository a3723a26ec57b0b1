inputs: {order: A-1, customer: kim, amount: 30}
answers:
  Fulfil:
    reserve: {json: {}}
    charge: {json: {id: ch-1}}
    wait:
      request: {event: paid, key: ch-1}
      method: card
    ship:
      request: {method: POST, path: /orders/A-1/ship, json: {paid_by: card}}
      json: {parcel: P-9}
expect:
  result: {parcel: P-9}
