# Try it:
#   mkdir -p customers && echo Ada > customers/c1
#   whyflow run examples/import.yaml --input customers=$PWD/customers    # succeeds, with one failed row
#   whyflow why last each
# Mend the cause whenever you like, and only that row runs again:
#   echo Bob > customers/c2
#   whyflow retry last
name: import
description: Import orders row by row. A row that fails can be repaired later.

inputs:
  customers: {type: string, default: customers, description: The folder with a file for each customer.}
  orders:
    type: array
    default: [{ref: A-1, customer: c1}, {ref: A-2, customer: c2}, {ref: A-3, customer: c1}]

defaults:
  bash:
    env:
      CUSTOMERS: ${{ inputs.customers }}
      REF: ${{ item.ref }}

steps:
  - id: each
    for_each: inputs.orders
    parallel: 4
    on_item_error: continue
    output: ${{ item.ref }}
    steps:
      - id: note
        bash: echo "$REF" >> "$CUSTOMERS/received.txt"
      - id: customer
        effect: read
        bash:
          script: cat "$CUSTOMERS/$ID"
          env: {ID: "${{ item.customer }}"}
        mock: Ada
      - id: book
        bash:
          script: echo "$REF $NAME" >> "$CUSTOMERS/booked.txt"
          env: {NAME: "${{ steps.customer.output }}"}

output:
  booked: ${{ steps.each.output[?@ != null] }}
  failed: ${{ steps.each.failed_items[*].item.ref }}

tests:
  - name: every row is booked
    expect: {effects: [note, book], output: {booked: [A-1, A-2, A-3], failed: []}}
  - name: a row is not booked without its customer
    failures: {customer: exit_code}
    expect: {failure: exit_code, steps: {book: not_run}, effects: [note]}
