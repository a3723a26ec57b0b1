# `studiolo test` runs this. `studiolo test --from last` writes another from your latest run.

operation: Greet
inputs: {name: Ada}
expect:
  result: Hello, Ada!
  messages: [Greeting Ada]
