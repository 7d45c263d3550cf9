name: triage
project: shop
description: An assistant looks an invoice up and sums it up.
inputs:
  invoice: {type: string, default: INV-1}
connections:
  billing:
    type: http
    base_url: BILLING_URL
    tools:
      getInvoice:
        method: GET
        path: /invoices/{number}
        parameters:
          number: {type: string, pattern: "^INV-"}
steps:
  - id: look_up
    assistant: ${{ inputs.invoice }}
output: ${{ steps.look_up.output }}
