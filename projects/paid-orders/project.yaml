# yaml-language-server: $schema=../project.schema.json
name: paid-orders
description: Charges an order, waits up to three days for the payment, and ships. A failure or a cancel undoes it all.

variables:
  shopUrl: {env: SHOP_URL}
  shopKey: {env: SHOP_KEY, secret: true}
  hookKey: {env: HOOK_KEY, secret: true}

connections:
  Shop: {type: http, base_url: "{{ shopUrl }}", auth: {bearer: "{{ shopKey }}"}}

operations:
  Fulfil:
    api: {path: /orders, auth: {bearer: "{{ hookKey }}"}}
    inputs: {order: {type: string}, customer: {type: string}, amount: {type: number}}
    concurrency: {key: "{{ customer }}"}
    steps:
      - name: reserve
        http: {connection: Shop, method: POST, path: "/orders/{{ order }}/reserve"}
        undo: [{name: release, http: {connection: Shop, method: POST, path: "/orders/{{ order }}/release"}}]
      - name: charge
        http: {connection: Shop, method: POST, path: /charges, json: {order: "{{ order }}", amount: "{{ amount }}"}}
        save: charge
        undo: [{name: refund, http: {connection: Shop, method: POST, path: "/charges/{{ charge.id }}/refund"}}]
      - wait: {event: paid, key: "{{ charge.id }}", timeout: 3d}
        save: payment
      - name: ship
        http: {connection: Shop, method: POST, path: "/orders/{{ order }}/ship", json: {paid_by: "{{ payment.method }}"}}

  Payment Callback:
    api: {path: /paid, auth: {bearer: "{{ hookKey }}"}}
    inputs: {delivery: {type: string}, charge: {type: string}, method: {type: string}}
    steps:
      - emit: {event: paid, key: "{{ charge }}", id: "{{ delivery }}", data: {method: "{{ method }}"}}
