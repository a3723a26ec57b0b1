# yaml-language-server: $schema=../project.schema.json
description: Copies new and changed orders from a shop's REST API into a database.

variables:
  shopUrl: {env: SHOP_URL, default: "http://127.0.0.1:8710"}
  clientId: {env: SHOP_CLIENT_ID, default: order-sync}
  clientSecret: {env: SHOP_CLIENT_SECRET, secret: true}
  databaseUrl: {env: DATABASE_URL, default: "sqlite:///orders.db"}
  databasePassword: {env: DATABASE_PASSWORD, default: "", secret: true}
  mailHost: {env: MAIL_HOST, default: 127.0.0.1}
  mailPort: {env: MAIL_PORT, default: 8725}
  mailUser: {env: MAIL_USER, default: ""}
  mailPassword: {env: MAIL_PASSWORD, default: "", secret: true}
  mailFrom: {env: MAIL_FROM, default: order-sync@example.com}
  mailTo: {env: MAIL_TO, default: ops@example.com}
  pageSize: 100
  batchSize: 50

globals:
  cursor: null  # where the shop's next page starts
  has_more: true
  synced: 0

connections:
  Shop:
    type: http
    base_url: "{{ shopUrl }}"
    auth:
      oauth2:
        token_url: "{{ shopUrl }}/oauth/token"
        client_id: "{{ clientId }}"
        client_secret: "{{ clientSecret }}"
        scope: orders.read
  Warehouse: {type: sql, url: "{{ databaseUrl }}", password: "{{ databasePassword }}"}
  Mail:
    type: smtp
    host: "{{ mailHost }}"
    port: "{{ mailPort }}"
    username: "{{ mailUser }}"
    password: "{{ mailPassword }}"
    from: "{{ mailFrom }}"

operations:
  Sync Orders:
    description: Copy the orders that have changed since the last run.
    schedule: {cron: "0 2 * * *", timezone: Europe/Berlin}
    steps:
      - name: Create the table
        sql:
          connection: Warehouse
          query: |
            create table if not exists orders (
              id integer primary key,
              customer text not null,
              email text,
              status text not null,
              total_cents integer not null,
              updated_at text not null
            )
        idempotent: true
      - name: Read the mark
        state: {get: last update, default: "1970-01-01T00:00:00Z"}
        save: since
      - while:
          condition: $has_more
          steps:
            - run: Sync Page
    result: {synced: "{{ synced }}", since: "{{ since }}"}
    on_failure: Report Failure

  Sync Page:
    steps:
      # The shop gives the oldest change first. Orders at the mark itself come again, so none that shares its second
      # is missed.
      - name: Fetch orders
        http:
          connection: Shop
          path: /orders
          query: {updated_since: "{{ since }}", limit: "{{ pageSize }}", cursor: "{{ cursor }}"}
        retry: {attempts: 3, delay: 0.5}
        save: page
      - transform:
          mapping:
            each: Source.orders
            as: order
            where: "!order.test"
            map:
              id: order.id
              customer: Trim(order.customer.first_name + " " + order.customer.last_name)
              email: ToLower(order.customer.email)
              status: order.status
              total_cents: RoundToInt(Double(order.total) * 100)
              updated_at: order.updated_at
      - for_each:
          items: "{{ Source | batch(batchSize) | list }}"
          as: rows
          steps:
            # Each batch is one transaction. An upsert may be repeated, so a resumed run asks no question.
            - name: Upsert orders
              sql:
                connection: Warehouse
                query: |
                  insert into orders (id, customer, email, status, total_cents, updated_at)
                  values (:id, :customer, :email, :status, :total_cents, :updated_at)
                  on conflict (id) do update set
                    customer = excluded.customer, email = excluded.email, status = excluded.status,
                    total_cents = excluded.total_cents, updated_at = excluded.updated_at
                params: "{{ rows }}"
              idempotent: true
              retry: 3
            - script: $synced += Length($rows)
      # Only once the page is stored, so that a failure never skips an order.
      - name: Move the mark
        if: Length($page.orders) > 0
        state: {set: last update, value: "{{ page.orders[-1].updated_at }}"}
      - script: $cursor = $page.next_cursor; $has_more = !IsNull($cursor)

  Report Failure:
    steps:
      - email:
          connection: Mail
          to: "{{ mailTo.split(',') }}"
          subject: The order sync has failed
          body: |
            {{ jitterbit.operation.previous.error }}

            {{ synced }} orders were stored before that, and the next run goes on from there.
            For the log: studiolo logs {{ jitterbit.operation.instance_guid }}

  Start Over:
    description: Forget the mark, so that the next run copies every order again.
    entry: true
    steps:
      - state: {delete: last update}
