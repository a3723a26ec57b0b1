description: A model that keeps calling a tool that does not exist fails the run after five rounds.
inputs: {userMessage: Help}
answers:
  LLM Call:
    http: {calls: [{name: call_the_boss}], times: 6}
expect:
  error: after 5 rounds
  globals: {loop_count: 5}
