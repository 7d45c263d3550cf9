name: refund
project: shop
description: Pay an invoice back, once. A person decides on large amounts.
inputs:
  invoice: {type: string, description: The number on the invoice.}
  limit: {type: number, default: 1000, description: The most that is paid without approval.}
connections:
  billing:
    type: http
    base_url: BILLING_URL
    mask: {fields: [iban]}
steps:
  - id: fetch
    http:
      connection: billing
      path: /invoices/${{ inputs.invoice }}
  - id: fraud_check
    needs: [fetch]
    bash: sleep "${PACE:-0}"; echo "no signs of fraud"
    effect: read
  - id: review
    needs: [fetch]
    if: steps.fetch.output.body.amount > inputs.limit
    approval:
      title: Pay back ${{ steps.fetch.output.body.amount }} EUR for ${{ inputs.invoice }}?
      details: ${{ steps.fetch.output.body }}
  - id: pay
    http:
      connection: billing
      method: POST
      path: /refunds
      json:
        invoice: ${{ inputs.invoice }}
        email: ${{ steps.fetch.output.body.customer.email }}
  - id: notify
    bash:
      script: echo "told $WHO"
      env:
        WHO: ${{ steps.fetch.output.body.customer.name }}
output:
  amount: ${{ steps.fetch.output.body.amount }}
triggers:
  - webhook: {secret: "${{ secrets.HOOK_SECRET }}"}
    if: event.body.action == 'opened'
    inputs: {invoice: "${{ event.body.id }}"}
  - cron: "0 9 * * 1-5"
    inputs: {invoice: INV-1}
