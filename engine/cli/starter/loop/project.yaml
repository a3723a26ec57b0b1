# yaml-language-server: $schema=project.schema.json

# The store keeps the project's runs, state and sessions under this name.
name: starter

variables:
  modelUrl: {env: MODEL_URL, default: local}
  modelKey: {env: MODEL_KEY, default: "", secret: true}
  modelName: {env: MODEL_NAME, default: granite}
  systemPrompt: You answer questions about a shop's stock. Use the tool to look it up.
  toolsJson: {file: tools.json}
  maxIterations: 5

globals:
  InAndOut: ""  # the next request
  call_llm_again: false
  loop_count: 0

connections:
  Model: {type: openai, base_url: "{{ modelUrl }}", api_key: "{{ modelKey }}"}

operations:
  Controller:
    description: Answer a message, calling tools for as long as the model asks for them.
    inputs:
      userMessage: {type: string, default: How many kettles are in stock?}
    steps:
      - script: {file: scripts/first-request.jb}
      - run: LLM Call
      - while:
          condition: $call_llm_again
          steps:
            - script: If(++$loop_count > $maxIterations, RaiseError("The model calls tools without end"))
            - for_each:
                items: "{{ reply.tool_calls }}"
                as: call
                steps:
                  - run: Tool Dispatcher
                    # A tool's failure is the model's to deal with.
                    on_error: [script: '$function_resp = "Error: " + $error.message']
                  - script: {file: scripts/append-result.jb}
            - run: LLM Call
    result: "{{ reply.content }}"

  LLM Call:
    steps:
      - http: {connection: Model, method: POST, path: /chat/completions, body: "{{ InAndOut }}"}
        retry: 3
      - script: {file: scripts/read-reply.jb}

  # To add a tool, describe it in tools.json, write its operation, and give it a case here.
  Tool Dispatcher:
    steps:
      - script: |
          $function_name = $call.function.name;
          arguments = JSONParser($call.function.arguments);
          succeeded = Case(
              $function_name == "count_stock",
                  $product = arguments.product;
                  RunOperation("<TAG>operation:Count Stock</TAG>"),
              true,
                  RaiseError("There is no tool " + $function_name)
          );
          If(!succeeded, RaiseError(GetLastError()))

  Count Stock:
    inputs:
      product: {type: string, enum: [kettle, toaster]}
    steps:
      - set: {stock: {kettle: 12, toaster: 0}}
      - script: $function_resp = $stock[$product] + " in stock"
