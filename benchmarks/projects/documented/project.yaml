# The loop in the shape of Jitterbit's guide: four operations and one JavaScript script a round.
variables:
  url: {env: MODEL_URL}
  toolsJson: >-
    [{"type": "function", "function": {"name": "lookup", "description": "Look up a key.",
    "parameters": {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}}}]
globals:
  keys: ""
connections:
  Model: {type: openai, base_url: "{{ url }}", api_key: unused}
scripts:
  Append Tool Result:
    language: javascript
    source: |
      const exchanges = JSON.parse($tools_messages);
      exchanges.push(JSON.parse($tools_resp).choices[0].message);
      exchanges.push({ role: "tool", tool_call_id: $tool_call_id, content: $function_resp });
      const request = JSON.parse($InAndOut);
      request.messages = JSON.parse($non_tool_messages_json).concat(exchanges);
      $InAndOut = JSON.stringify(request);
      $tools_messages = JSON.stringify(exchanges);
operations:
  Ask:
    inputs: {prompt: {type: string}}
    steps:
      - script: |
          $non_tool_messages_json = '[{"role":"user","content":' + JSONStringify($prompt) + "}]";
          $InAndOut = '{"model":"bench","tools":' + $toolsJson + ',"messages":' + $non_tool_messages_json + "}";
          $tools_messages = "[]";
          If(!RunOperation("<TAG>operation:LLM Call</TAG>"), RaiseError(GetLastError()));
          While($call_llm_again,
              If(!RunOperation("<TAG>operation:Tool Dispatcher</TAG>"), RaiseError(GetLastError()));
              RunScript("<TAG>script:Append Tool Result</TAG>");
              If(!RunOperation("<TAG>operation:LLM Call</TAG>"), RaiseError(GetLastError()))
          );
          $final_response
  LLM Call:
    steps:
      - http: {connection: Model, method: POST, path: /chat/completions, body: "{{ InAndOut }}"}
    on_success: Parse Response
  Parse Response:
    steps:
      - script: |
          call = "/choices/0/message/tool_calls/0";
          $call_llm_again = GetJSONString($jitterbit.response, call) != "null";
          If($call_llm_again,
              $tool_call_id = GetJSONString($jitterbit.response, call + "/id");
              $function_name = GetJSONString($jitterbit.response, call + "/function/name");
              $function_arguments = GetJSONString($jitterbit.response, call + "/function/arguments");
              $tools_resp = $jitterbit.response,
              $final_response = GetJSONString($jitterbit.response, "/choices/0/message/content")
          )
  Tool Dispatcher:
    steps:
      - script: If(!Case($function_name == "lookup", RunOperation("<TAG>operation:Lookup</TAG>")), RaiseError("No tool"))
  Lookup:
    steps:
      - script: key = JSONParser($function_arguments).key; $keys += key + " "; $function_resp = RPadChar(key, ".", 200)
