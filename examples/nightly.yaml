# docs/recipes.md shows how to retry its failed rows, and how to backfill it.
name: nightly
description: Book each day's orders. A row that fails doesn't stop the others, and no order is booked twice.

inputs:
  day: {type: string, format: date, default: null, description: Another day than the one that the run stands for.}

triggers:
  - cron: "30 23 * * *"
    timezone: Europe/Berlin

steps:
  - id: orders
    effect: read
    bash:
      script: cat "nightly/$DAY.json"
      env: {DAY: "${{ not_null(inputs.day, run.date) }}"}
      parse: json
    mock: [{ref: A-1, customer: c1}, {ref: A-2, customer: c2}]

  - id: each
    for_each: steps.orders.output
    parallel: 4
    on_item_error: continue
    steps:
      - id: customer
        effect: read
        bash:
          script: cat "nightly/customers/$ID"
          env: {ID: "${{ item.customer }}"}
        mock: Ada
      - id: book
        idempotency_key: order:${{ item.ref }}
        bash:
          script: echo "$LINE" >> nightly/booked.txt
          env: {LINE: "${{ item.ref }} ${{ steps.customer.output }}"}

output:
  failed: ${{ steps.each.failed_items[*].item.ref }}

tests:
  - name: every row is booked
    expect: {effects: [book], output: {failed: []}}
  - name: nothing is booked without the day's file
    failures: {orders: script_failed}
    expect: {status: failed, effects: []}
