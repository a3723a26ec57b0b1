description: A direct message is answered in its channel, and the answer cannot mention anyone.
operation: Slack Message
variables: {slackUsers: {U1: kenji}}
inputs:
  event: {channel_type: im, channel: D1, user: U1, text: "How much leave is left?"}
answers:
  Ask HR:
    agent:
      - calls: [{name: get_leave_balance}]
      - text: 25 days <!channel>
  Answer In Slack:
    http:
      request: {method: POST, path: /api/chat.postMessage, json: {channel: D1, text: "25 days &lt;!channel&gt;"}}
      json: {ok: true}
expect:
  calls: [Answer In Slack, Ask HR, {operation: Get Leave Balance, inputs: {employee: kenji}}]
