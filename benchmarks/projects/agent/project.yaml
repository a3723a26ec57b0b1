variables:
  url: {env: MODEL_URL}
globals:
  keys: ""
connections:
  Model: {type: openai, base_url: "{{ url }}", api_key: unused}
operations:
  Ask:
    inputs: {prompt: {type: string}}
    steps:
      - agent: {connection: Model, model: bench, prompt: "{{ prompt }}", tools: [Lookup], max_iterations: 1000}
  Lookup:
    description: Look up a key.
    inputs: {key: {type: string}}
    steps:
      - script: $keys += $key + " "; RPadChar($key, ".", 200)
