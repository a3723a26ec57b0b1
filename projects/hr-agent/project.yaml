# yaml-language-server: $schema=../project.schema.json
#
# An assistant for employees, with tools, a memory for each user, a specialist agent and an approval.
#
#   studiolo chat projects/hr-agent --set user=maria
#   > How many days of leave do I have left?
#   > What does the handbook say about remote work?
#   > Refund my expense E-101.
#
#   studiolo evals projects/hr-agent
#   CHAT_KEY=choose-one studiolo serve projects/hr-agent    # the model "hr", for any OpenAI client
description: Answers employees' questions about leave, expenses and the handbook. All its data is made up.

variables:
  modelUrl: {env: MODEL_URL, default: local}
  modelKey: {env: MODEL_KEY, secret: true, default: ""}
  modelName: {env: MODEL_NAME, default: granite}
  # A variable, so that `evals --set system=...` can try another.
  system: You are the HR assistant. Use the tools to answer, and be brief.
  chatKey: {env: CHAT_KEY, secret: true, default: ""}
  slackSecret: {env: SLACK_SIGNING_SECRET, secret: true, default: ""}
  slackToken: {env: SLACK_BOT_TOKEN, secret: true}
  slackUrl: {env: SLACK_URL, default: "https://slack.com/api"}
  slackUsers:
    env: SLACK_USERS
    default: {}
    description: 'The employee of each Slack user, such as {"U012AB3CD": "maria"}'

# These stand in for an HR system. With a real one, the tools would have http or sql steps.
globals:
  employees:
    maria: {leave_days: 30, leave_taken: 18}
    kenji: {leave_days: 28, leave_taken: 3}
  expenses:
    - {id: E-101, employee: maria, what: Train to Hamburg, euros: 84}
    - {id: E-102, employee: maria, what: Conference ticket, euros: 450}
    - {id: E-201, employee: kenji, what: Monitor cable, euros: 19}

connections:
  Model: {type: openai, base_url: "{{ modelUrl }}", api_key: "{{ modelKey }}"}
  Handbook: {type: knowledge, files: "handbook/*.md"}
  Slack: {type: http, base_url: "{{ slackUrl }}", auth: {bearer: "{{ slackToken }}"}}

operations:
  Ask HR:
    description: Answer an employee's message.
    chat: {name: hr, into: message, auth: {bearer: "{{ chatKey }}"}, enabled: "{{ chatKey != '' }}"}
    inputs:
      message: {type: string, description: What the employee wrote}
      user: {type: string, default: maria, description: Who wrote it. Each user has a conversation of their own}
    steps:
      - agent:
          connection: Model
          model: "{{ modelName }}"
          system: "{{ system }}"
          prompt: "{{ message }}"
          session: "{{ user }}"
          history: 5
          # The model never sees `employee`, so no message can make it act for someone else.
          tools:
            - {operation: Get Leave Balance, with: {employee: "{{ user }}"}}
            - {operation: List Expenses, with: {employee: "{{ user }}"}}
            - {operation: Refund Expense, with: {employee: "{{ user }}"}}
            # Its answer goes to the user as it is, with its source.
            - {operation: Ask Handbook, final: true}
          # A small model that makes two calls at once invents the second one's arguments.
          parallel_tool_calls: false
          max_iterations: 5
          options: {temperature: 0}
