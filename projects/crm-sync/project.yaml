# yaml-language-server: $schema=../project.schema.json
description: Copies the contacts that have changed in a CRM into a database.

variables:
  crmUrl: {env: CRM_URL, default: "http://127.0.0.1:8730"}
  refreshToken: {env: CRM_REFRESH_TOKEN, secret: true}
  databaseUrl: {env: DATABASE_URL, default: "sqlite:///contacts.db"}

connections:
  Crm:
    type: http
    openapi: crm.yaml
    base_url: "{{ crmUrl }}"
    rate_limit: 10/s
    retry: {attempts: 3, delay: 0.5}
    auth:
      oauth2: {token_url: "{{ crmUrl }}/token", client_id: crm-sync, refresh_token: "{{ refreshToken }}"}
  Warehouse: {type: sql, url: "{{ databaseUrl }}"}

operations:
  Sync Contacts:
    description: Copy the contacts that have changed since the last run.
    schedule: {cron: "*/15 * * * *"}
    concurrency: 1
    steps:
      - name: Create the table
        sql:
          connection: Warehouse
          query: create table if not exists contacts (id integer primary key, name text not null, email text not null)
        idempotent: true
      - {name: Read the mark, state: {get: revision, default: 0}, save: mark}
      - name: Fetch contacts
        http:
          connection: Crm
          operation: list_contacts
          with: {after_revision: "{{ mark }}", limit: 100}
          paginate: {items: Page.data, cursor: Page.next, into: {query: after_revision}}
        save: contacts
      - name: Store them
        sql:
          connection: Warehouse
          query: |
            insert into contacts values (:id, :name, lower(:email))
            on conflict (id) do update set name = excluded.name, email = excluded.email
          params: "{{ contacts }}"
          rejects: refused
        idempotent: true
      # Last, so that a failure never skips a contact. A refused one comes again when it is corrected.
      - name: Move the mark
        if: Length($contacts) > 0
        state: {set: revision, value: "{{ contacts[-1].revision }}"}
    result: {changed: "{{ contacts | length }}", refused: "{{ refused | map(attribute='record.id') | list }}"}

  Correct Contact:
    description: Change a contact in the CRM.
    entry: true
    inputs: {id: {type: integer}, name: {type: string}, email: {type: string}}
    steps:
      - http:
          connection: Crm
          operation: save_contact
          with: {id: "{{ id }}", body: {name: "{{ name }}", email: "{{ email }}"}}
        idempotent: true
