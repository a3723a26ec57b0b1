Get Leave Balance:
  description: Get the number of days of leave that the employee has left this year.
  inputs:
    employee: {type: string}
  steps:
    - script: |
        record = $employees[$employee];
        If(IsNull(record), RaiseError("The HR system has no employee " + $employee));
        $daysLeft = record["leave_days"] - record["leave_taken"];
  result: {days_left: "{{ daysLeft }}"}

List Expenses:
  description: List the expenses that the employee has submitted.
  inputs:
    employee: {type: string}
  steps:
    - for_each:
        items: "{{ expenses | selectattr('employee', '==', employee) | list }}"
        as: expense
        steps:
          - state: {get: "refunded {{ expense.id }}", default: false}
          - transform:
              mapping: {id: $expense.id, what: $expense.what, euros: $expense.euros, refunded: Source}

# The run waits here until a person answers, in the chat or with `studiolo approve`.
Refund Expense:
  description: Refund one of the employee's expenses.
  approval: true
  inputs:
    employee: {type: string}
    expense_id: {type: string, description: "The expense's id, such as E-123"}
  steps:
    - set:
        matches: "{{ expenses | selectattr('employee', '==', employee) | selectattr('id', '==', expense_id) | list }}"
    - script: If(Length($matches) == 0, RaiseError("The employee has no expense " + $expense_id))
    - state: {get: "refunded {{ expense_id }}", default: false}
    - script: If(Source, RaiseError($expense_id + " has been refunded already"))
    - state: {set: "refunded {{ expense_id }}", value: true}
  result: "Refunded {{ matches[0].euros }} euros for {{ expense_id }}."

# A tool can be an agent. The passages fill this one's prompt, and stay out of the main conversation.
Ask Handbook:
  description: Ask what the company handbook says about a topic, such as remote work, sick days or parental leave.
  inputs:
    question: {type: string, description: The employee's question}
  steps:
    - {search: {connection: Handbook, query: "{{ question }}", limit: 2}, save: passages}
    - script: If(Length($passages) == 0, RaiseError("The handbook says nothing about that"))
    - agent:
        connection: Model
        model: "{{ modelName }}"
        system: |
          Answer in one or two sentences, from these passages alone. If they do not say, say so.
          {% for passage in passages %}
          {{ passage.heading }}: {{ passage.text }}
          {% endfor %}
        prompt: "{{ question }}"
        options: {temperature: 0}
  result: "{{ final_response }} (From {{ passages | map(attribute='source') | unique | join(' and ') }})"
