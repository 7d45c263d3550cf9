# Try it without the API:  whyflow run examples/refund.yaml --test
# Or start it with `python examples/billing_api.py`, and then:
#   export BILLING_TOKEN=demo-token
#   whyflow run examples/refund.yaml                     # pays at once; a second run pays nothing
#   whyflow run examples/refund.yaml -i invoice=INV-2    # waits for approval
name: refund
description: Pay an invoice back, once. A person decides on large amounts.

inputs:
  invoice: {type: string, default: INV-1}
  limit: {type: number, default: 1000, description: The most that is paid without approval.}

connections:
  billing:
    type: http
    base_url: http://127.0.0.1:8700
    auth: {bearer: "${{ secrets.BILLING_TOKEN }}"}
    mask: {fields: [email, iban]}

steps:
  - id: fetch
    http:
      connection: billing
      path: /invoices/${{ inputs.invoice }}
    mock: {status: 200, body: {amount: 250}}

  - id: review
    if: steps.fetch.output.body.amount > inputs.limit
    approval: Pay back ${{ steps.fetch.output.body.amount }} EUR for ${{ inputs.invoice }}?

  - id: pay
    http:
      connection: billing
      method: POST
      path: /refunds
      json:
        invoice: ${{ inputs.invoice }}
        amount: ${{ steps.fetch.output.body.amount }}
    # However often this runs, an invoice is paid back once.
    idempotency_key: refund:${{ inputs.invoice }}

  - id: note
    bash:
      script: echo "$INVOICE has been paid back"
      env:
        INVOICE: ${{ inputs.invoice }}

output:
  amount: ${{ steps.fetch.output.body.amount }}

tests:
  - name: a small amount is paid without review
    mocks: {fetch: {body: {amount: 20}}}
    expect: {status: succeeded, steps: {review: skipped}, output: {amount: 20}, effects: [pay, note]}
  - name: a large amount is reviewed first
    mocks: {fetch: {body: {amount: 4800}}}
    expect: {status: succeeded, steps: {review: succeeded, pay: succeeded}}
  - name: nothing is paid for an unknown invoice
    failures: {fetch: api_rejected}
    expect: {status: failed, steps: {pay: not_run}, effects: []}
