# yaml-language-server: $schema=../project.schema.json
description: Loads a partner's workbooks from SFTP, keeps its invoices, and mails a report with the bad rows.

variables:
  partnerHost: {env: PARTNER_HOST}
  partnerPort: {env: PARTNER_PORT, default: 22}
  partnerUser: {env: PARTNER_USER}
  partnerKey: {env: PARTNER_KEY, secret: true}
  partnerHostKey: {env: PARTNER_HOST_KEY, default: ""}
  partnerFolder: {env: PARTNER_FOLDER, default: outbox}
  databaseUrl: {env: DATABASE_URL, default: "sqlite:///deliveries.db"}
  mailHost: {env: MAIL_HOST, default: 127.0.0.1}
  mailPort: {env: MAIL_PORT, default: 25}
  mailFrom: {env: MAIL_FROM, default: partner-inbox@example.com}
  mailTo: {env: MAIL_TO, default: ops@example.com}

globals:
  loaded: 0
  badRows: []

connections:
  Partner:
    type: sftp
    host: "{{ partnerHost }}"
    port: "{{ partnerPort }}"
    username: "{{ partnerUser }}"
    private_key: "{{ partnerKey }}"
    host_key: "{{ partnerHostKey }}"
    path: "{{ partnerFolder }}"
  Warehouse: {type: sql, url: "{{ databaseUrl }}"}
  Mail: {type: smtp, host: "{{ mailHost }}", port: "{{ mailPort }}", from: "{{ mailFrom }}"}

operations:
  Empty Inbox:
    description: Take all that the partner has left.
    schedule: {cron: "0 6 * * *", timezone: Europe/Berlin}
    steps:
      - name: Create the table
        sql:
          connection: Warehouse
          query: |
            create table if not exists deliveries (
              id integer primary key,
              customer text not null,
              quantity integer not null check (quantity > 0),
              delivered date not null
            )
        idempotent: true
      - {name: Find workbooks, file: {connection: Partner, list: "*.xlsx"}, save: workbooks}
      - {name: Find invoices, file: {connection: Partner, list: "*.pdf"}, save: invoices}
      - for_each:
          items: "{{ workbooks }}"
          collect: false
          steps:
            - run: {operation: Load Workbook, with: {path: "{{ item.path }}"}}
      - for_each:
          items: "{{ invoices }}"
          collect: false
          steps:
            - {name: Fetch the invoice, file: {connection: Partner, read: "{{ item.path }}"}}
            - {name: Keep it, file: {write: "invoices/{{ item.name }}", content: "{{ Source }}"}}
      - {if: Length($workbooks) + Length($invoices) > 0, run: Report}
      # Last, so that whatever fails above, the next run finds the files again.
      - for_each:
          items: "{{ workbooks + invoices }}"
          collect: false
          steps:
            - name: Move it away
              file: {connection: Partner, move: "{{ item.path }}", to: "done/{{ item.name }}", overwrite: true}
    result: {loaded: "{{ loaded }}", bad: "{{ badRows | length }}", invoices: "{{ invoices | length }}"}

  Load Workbook:
    inputs: {path: {type: string}}
    steps:
      - {name: Fetch the workbook, file: {connection: Partner, read: "{{ path }}"}}
      - transform:
          rejects: unreadable
          mapping:
            each: Source
            as: row
            map:
              id: Int(row.id)
              customer: Trim(row.customer)
              quantity: Int(row.quantity)
              delivered: row.delivered
      - name: Store the rows
        sql:
          connection: Warehouse
          query: |
            insert into deliveries values (:id, :customer, :quantity, :delivered)
            on conflict (id) do update
            set customer = excluded.customer, quantity = excluded.quantity, delivered = excluded.delivered
          params: "{{ Source }}"
          rejects: refused
        idempotent: true
      - script: $loaded += $jitterbit.scripting.db.rows_affected
      - set: {rejected: "{{ unreadable + refused }}"}
      - transform:
          mapping:
            each: $rejected
            as: bad
            map: {file: $path, record: JSONStringify(bad.record), error: bad.error}
      - set: {badRows: "{{ badRows + Source }}"}

  Report:
    steps:
      - {name: Build the list, if: Length($badRows) > 0, file: {build: bad-rows.xlsx, content: "{{ badRows }}"}, save: list}
      - email:
          connection: Mail
          to: "{{ mailTo }}"
          subject: "Deliveries: {{ loaded }} loaded, {{ badRows | length }} set aside"
          body: |
            {% for file in workbooks + invoices %}{{ file.name }}
            {% endfor %}
          attachments: ["{{ list | default(none) }}"]
