# yaml-language-server: $schema=project.schema.json

# The store keeps the project's runs, state and sessions under this name.
name: starter

operations:
  Sync Contacts:
    description: Copy the contacts that have changed since the last run.
    # `studiolo serve` keeps this schedule.
    schedule: {cron: "0 2 * * *", timezone: UTC}
    steps:
      - name: Read the mark
        state: {get: last change, default: 0}
        save: since
      # For a real source, put an `http` or `sql` step here.
      - name: Fetch contacts
        file: {read: contacts.csv}
      - transform:
          mapping:
            each: Source
            as: contact
            where: Int(contact.change) > $since
            map:
              id: Int(contact.id)
              name: Trim(contact.first_name + " " + contact.last_name)
              email: ToLower(contact.email)
              change: Int(contact.change)
        save: changed
      - for_each:
          items: "{{ changed | sort(attribute='change') }}"
          as: contact
          steps:
            - run: Store Contact
            # Only once the contact is stored, so that a failure never skips one.
            - name: Move the mark
              state: {set: last change, value: "{{ contact.change }}"}
    result: {synced: "{{ changed | length }}"}

  Store Contact:
    inputs:
      contact: {type: object}
    steps:
      # For a real target, put an `http` or `sql` step here.
      - file: {append: synced.jsonl, content: ["{{ contact }}"]}
