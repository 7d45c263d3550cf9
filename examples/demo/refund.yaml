# The workflow of `make demo`, which puts in its API's port and later fixes the typo in `receipt`.
name: refund
inputs:
  invoice: {type: string, default: INV-1}
connections:
  billing:
    type: http
    base_url: http://127.0.0.1:8700
    auth: {bearer: "${{ secrets.BILLING_TOKEN }}"}
steps:
  - id: fetch
    http:
      connection: billing
      path: /invoices/${{ inputs.invoice }}
    mock: {body: {amount: 250, customer: {name: Ada}}}
  - id: review
    if: steps.fetch.output.body.amount > 1000
    approval: Pay back ${{ steps.fetch.output.body.amount }} EUR?
  - id: pay
    http:
      connection: billing
      method: POST
      path: /refunds
      json:
        invoice: ${{ inputs.invoice }}
        amount: ${{ steps.fetch.output.body.amount }}
  - id: receipt
    set: Refunded ${{ steps.fetch.output.body.custmer.name }}.
output: ${{ steps.receipt.output }}
tests:
  - name: the typo fails the run, after the payment
    expect: {failure: value_missing, effects: [pay]}
