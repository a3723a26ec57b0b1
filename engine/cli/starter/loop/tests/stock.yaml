# `studiolo test` runs this, with no model. `studiolo test --from last` writes another from your latest run.

inputs: {userMessage: How many kettles are in stock?}
answers:
  LLM Call:
    http:
      - calls: [{name: count_stock, arguments: {product: kettle}}]
      - request_has: {results: [12 in stock]}
        text: There are 12 kettles.
expect:
  contains: 12 kettles
  globals: {loop_count: 1}
