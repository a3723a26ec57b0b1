description: The model finds the contact, and then opens a ticket with the id that it was given.
inputs: {userMessage: "Create a ticket for Maria Lopez: her laptop will not start."}
answers:
  LLM Call:
    http:
      - calls: [{name: find_contact, arguments: {name: Maria Lopez}}]
      - calls: [{name: create_ticket, arguments: {contact_id: 2, problem: The laptop will not start}}]
      - text: The ticket is open.
  Find Contact:
    file: &contacts |
      id,name,company
      1,Maria Rossi,Rossi Ceramiche
      2,Maria Lopez,Harbour Freight Lines
  Create Ticket:
    file: [*contacts, {}]
expect:
  result: The ticket is open.
  globals: {loop_count: 2, call_llm_again: false}
  messages: ["for Maria Lopez: The laptop will not start"]
