# yaml-language-server: $schema=../project.schema.json
description: Two ways to let a model pick an operation in one round, as in Jitterbit's routing guide.

variables:
  modelUrl: {env: MODEL_URL, default: local}
  modelKey: {env: MODEL_KEY, default: "", secret: true}
  modelName: {env: MODEL_NAME, default: granite}

globals:
  routes:
    hr: pay, leave, benefits or contracts
    it: computers, software, passwords or access
    unclear: anything else

connections:
  Model: {type: openai, base_url: "{{ modelUrl }}", api_key: "{{ modelKey }}"}

operations:
  Route By Function Call:
    description: Offer the model one function for each team, and run the one that it calls.
    inputs:
      user_message: {type: string, minLength: 1}
    steps:
      - http:
          connection: Model
          method: POST
          path: /chat/completions
          json:
            model: "{{ modelName }}"
            tools:
              - type: function
                function:
                  name: notify_hr
                  description: Report a problem with salary, leave, benefits or a contract to HR.
                  parameters: &parameters
                    type: object
                    properties: {email_body: {type: string, description: The message for the team}}
                    required: [email_body]
              - type: function
                function:
                  name: notify_it
                  description: Report a problem with a laptop, software, a password or access to IT.
                  parameters: *parameters
            messages:
              - {role: system, content: Report the user's problem with a tool. Technical problems go to notify_it.}
              - {role: user, content: "{{ user_message }}"}
      - transform:
          script: |
            called = Source.choices[0].message.tool_calls[0].function;
            $function_name = IfNull(called.name, "");
            // If the arguments are missing or broken, the team gets the user's own words.
            $email_body = IfEmpty(Eval(JSONParser(called.arguments).email_body, ""), $user_message)
    on_success: Dispatcher

  Route By Prompt:
    description: List the routes in the prompt, and run the one that the model names. It needs no tool support.
    entry: true
    inputs:
      user_message: {type: string, minLength: 1}
    steps:
      - http:
          connection: Model
          method: POST
          path: /chat/completions
          json:
            model: "{{ modelName }}"
            messages:
              - role: system
                content: |
                  You sort messages into categories:
                  {% for route, topics in routes.items() -%}
                  - {{ route }}: {{ topics }}
                  {% endfor -%}
                  Answer with the name of the category and nothing else.
              # A small model follows examples better than instructions.
              - {role: user, content: "Message: The printer is offline."}
              - {role: assistant, content: it}
              - {role: user, content: "Message: Good morning!"}
              - {role: assistant, content: unclear}
              - {role: user, content: "Message: How many holidays do I have left?"}
              - {role: assistant, content: hr}
              - {role: user, content: "Message: {{ user_message }}"}
      - transform:
          script: |
            word = ToLower(TrimChars(Source.choices[0].message.content, " \r\n\t.\"'`*"));
            $function_name = "notify_" + word;
            $email_body = $user_message
    on_success: Dispatcher

  Dispatcher:
    steps:
      - case:
          - {when: $function_name == "notify_hr", steps: [run: Notify HR]}
          - {when: $function_name == "notify_it", steps: [run: Notify IT]}
          - steps: [run: Ask For Clarification]

  # These two only log. Put an `email` or `http` step in them to reach a real team.
  Notify HR:
    inputs: {email_body: {type: string}}
    steps:
      - log: "For HR: {{ email_body }}"
    result: Routed to HR.

  Notify IT:
    inputs: {email_body: {type: string}}
    steps:
      - log: "For IT: {{ email_body }}"
    result: Routed to IT.

  Ask For Clarification:
    steps: []
    result: Is this about {{ routes.hr }}, or about {{ routes.it }}?
