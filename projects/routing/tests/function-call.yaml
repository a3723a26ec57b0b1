operation: Route By Function Call
inputs: {user_message: My salary is late}
answers:
  Route By Function Call:
    http: {calls: [{name: notify_hr, arguments: {email_body: A salary is late}}]}
expect:
  result: Routed to HR.
  calls: [Dispatcher, {operation: Notify HR, inputs: {email_body: A salary is late}}]
