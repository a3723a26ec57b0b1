variables:
  service: {env: SERVICE_URL}
  apiKey: {env: SERVICE_KEY, secret: true}
globals: {trail: ""}
connections:
  Api: {type: http, base_url: "{{ service }}", auth: {bearer: "{{ apiKey }}"}}
  Model: {type: openai, base_url: "{{ service }}", api_key: "{{ apiKey }}"}
scripts:
  Roll: {language: javascript, source: '$trail += " " + Math.random(); WriteToOperationLog("rolled")'}
operations:
  Main:
    steps:
      - script: |
          $order = GUID();
          $n = 0;
          While($n < 2,
              $n++;
              RunScript("<TAG>script:Roll</TAG>");
              If(!RunOperation("<TAG>operation:Reserve</TAG>"), RaiseError(GetLastError()))
          )
      - {http: {connection: Api, path: /missing}, on_error: [log: "handled {{ error.status }}"]}
      - agent: {connection: Model, model: m, prompt: "{{ order }}", tools: [Look Up, Charge, Refund], session: one}
        save: answer
      - state: {get: count, default: 0}
      - state: {set: count, value: "{{ Source + 1 }}"}
        save: count
    result: {order: "{{ order }}", trail: "{{ trail }}", answer: "{{ answer }}", count: "{{ count }}"}
  Reserve:
    steps:
      - http: {connection: Api, method: POST, path: "/reserve/{{ n }}", body: "{{ order }}"}
        idempotent: true
    on_success: Note
  Note:
    steps:
      - script: $trail += " " + Random(1, 1000000); WriteToOperationLog("reserved " + $n)
  Look Up:
    description: Look up a key.
    inputs: {key: {type: string}}
    steps: [http: {connection: Api, path: "/keys/{{ key }}"}]
  Charge:
    description: Charge the card.
    steps:
      - http: {connection: Api, method: POST, path: /charge, body: "{{ order }}"}
      - script: '"charged " + RandomString(8)'
  Refund:
    description: Refund an amount.
    approval: {notify: Tell}
    inputs: {amount: {type: integer}}
    steps: [http: {connection: Api, method: POST, path: /refund}, script: '"refunded " + $amount']
  Tell:
    steps: [http: {connection: Api, method: POST, path: /tell}]
