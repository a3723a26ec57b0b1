# The assistant as a Slack bot. Give the app the scopes chat:write and im:history and the bot event message.im,
# set the SLACK_ variables, run `studiolo serve`, and make https://YOUR-HOST/api/slack its request URL.
Slack Message:
  description: Answer a direct message. Answers are personal, so the bot stays out of channels.
  api: {method: POST, path: /slack, auth: {slack: "{{ slackSecret }}"}, enabled: "{{ slackSecret != '' }}"}
  inputs:
    event: {type: object, default: {}}
  steps:
    # Slack also sends the bot's own messages, and edits. Answering those would never end.
    - if: $event.channel_type == "im" && IsNull($event.bot_id) && IsNull($event.subtype)
      run: Answer In Slack

Answer In Slack:
  steps:
    - run:
        operation: Ask HR
        with: {message: "{{ event.text }}", user: "{{ slackUsers.get(event.user, event.user) }}"}
      on_error:
        - script: '"Sorry, I could not answer that."'
      save: answer
    - http:
        connection: Slack
        method: POST
        path: /chat.postMessage
        # Unescaped, an answer could hold a mention or a disguised link.
        json:
          channel: "{{ event.channel }}"
          text: "{{ answer | replace('&', '&amp;') | replace('<', '&lt;') | replace('>', '&gt;') }}"
      save: posted
    # Slack reports failures with the status 200.
    - if: "!$posted.ok"
      script: 'RaiseError("Slack refused the answer: " + $posted.error)'
