# yaml-language-server: $schema=../project.schema.json
description: The tool-calling loop, built by hand from operations and scripts as in Jitterbit's guide.

variables:
  modelUrl: {env: MODEL_URL, default: local}
  modelKey: {env: MODEL_KEY, default: "", secret: true}
  modelName: {env: MODEL_NAME, default: granite}
  systemPrompt: >-
    You are a support desk assistant. To create a ticket, first find the contact, then use the contact's id.
  toolsJson: {file: tools.json}
  maxIterations: 5
  oneCallPerTurn:
    default: true
    description: Keep only the first tool call of each turn. A small model guesses the arguments of later ones.

globals:
  InAndOut: ""                # the next request
  non_tool_messages_json: ""  # the system and user messages
  tools_messages: ""          # every tool call and result so far
  tools_resp: ""              # the latest response that called tools
  call_llm_again: false
  loop_count: 0

connections:
  Model: {type: openai, base_url: "{{ modelUrl }}", api_key: "{{ modelKey }}"}

scripts:
  Append Tool Result: {file: scripts/append-tool-result.js}

operations:
  Controller:
    description: Answer a message, calling tools for as long as the model asks for them.
    inputs:
      userMessage: {type: string, minLength: 1, description: What the user asks for}
    steps:
      - run: Initialize
      - script: {file: scripts/controller.jb}

  Initialize:
    steps:
      - script: {file: scripts/initialize.jb}

  LLM Call:
    steps:
      - http: {connection: Model, method: POST, path: /chat/completions, body: "{{ InAndOut }}"}
        retry: {attempts: 3, delay: 0.5}
    on_success: Parse Response

  Parse Response:
    steps:
      - script: {file: scripts/parse-response.jb}

  Tool Dispatcher:
    steps:
      - script: {file: scripts/dispatch.jb}

  Find Contact:
    inputs:
      name: {type: string, minLength: 2}
    steps:
      - file: {read: contacts.csv}
      - transform:
          mapping:
            contacts:
              each: Source
              as: contact
              where: Index(ToLower(contact.name), ToLower(Trim($name))) >= 0
              map: {contact_id: Int(contact.id), name: contact.name, company: contact.company}
      - script: |
          If(Length(Source.contacts) == 0, RaiseError("No contact is called " + $name));
          $function_resp = JSONStringify(Source)

  Create Ticket:
    inputs:
      contact_id: {type: integer}
      problem: {type: string, minLength: 1}
    steps:
      - file: {read: contacts.csv}
      - transform:
          mapping: {each: Source, as: contact, where: Int(contact.id) == $contact_id, map: contact.name}
      - script: |
          If(Length(Source) == 0, RaiseError("No contact has the id " + $contact_id + ". Call find_contact first."));
          $ticket = Dict();
          $ticket["ticket_id"] = "T-" + RandomString(6, "0123456789");
          $ticket["contact"] = Source[0];
          $ticket["problem"] = $problem
      - file: {append: tickets.jsonl, content: ["{{ ticket }}"]}
      - log: "Ticket {{ ticket.ticket_id }} for {{ ticket.contact }}: {{ problem }}"
      - script: $function_resp = JSONStringify($ticket)
