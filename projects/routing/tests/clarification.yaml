description: An answer that is no route's name leads to a question, and reaches no team.
operation: Route By Prompt
inputs: {user_message: Something is wrong}
answers:
  Route By Prompt:
    http: {text: I would say it or hr}
expect:
  calls: [Dispatcher, Ask For Clarification]
