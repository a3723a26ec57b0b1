# `studiolo test` runs this, and touches no file. `studiolo test --from last` writes another from your latest run.

state: {last change: 1}
answers:
  Sync Contacts:
    Fetch contacts: |
      id,first_name,last_name,email,change
      1,Ada,King,ada@example.com,1
      2,Omar,Haddad,OMAR@example.com,2
  Store Contact:
    operation:
      request_has: {contact: {name: Omar Haddad, email: omar@example.com}}
expect:
  result: {synced: 1}
  state: {last change: 2}
