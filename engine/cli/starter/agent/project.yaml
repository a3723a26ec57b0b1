# yaml-language-server: $schema=project.schema.json

# The store keeps the project's runs, state and sessions under this name.
name: starter

variables:
  modelUrl: {env: MODEL_URL, default: local}
  modelKey: {env: MODEL_KEY, default: "", secret: true}
  modelName: {env: MODEL_NAME, default: granite}

connections:
  Model: {type: openai, base_url: "{{ modelUrl }}", api_key: "{{ modelKey }}"}

operations:
  # `studiolo chat .` holds a conversation with it.
  Ask:
    description: Answer a question about orders.
    inputs:
      question: {type: string, default: Who ordered order 1001?}
    steps:
      - agent:
          connection: Model
          model: "{{ modelName }}"
          system: You help with a shop's orders. Use the tools, and answer briefly.
          prompt: "{{ question }}"
          tools: [Find Order, Refund Order]

  Find Order:
    description: Look up an order by its number.
    inputs:
      number: {type: integer, description: The order number}
    steps:
      - file: {read: orders.csv}
      - transform:
          mapping: {each: Source, as: order, where: Int(order.number) == $number, map: order}
      - script: |
          If(Length(Source) == 0, RaiseError("There is no order " + $number));
          Source[0]

  Refund Order:
    description: Refund an order.
    # The run waits here until someone answers with `studiolo approve last`.
    approval: true
    inputs:
      number: {type: integer, description: The order number}
    steps:
      - run: Find Order
      - file: {append: refunds.jsonl, content: [{order: "{{ number }}"}]}
    result: Order {{ number }} is refunded.
