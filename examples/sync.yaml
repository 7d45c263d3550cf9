# Try it without the API:  whyflow run examples/sync.yaml --test
# Or start it with `python examples/billing_api.py`, and then:
#   export BILLING_TOKEN=demo-token
#   whyflow tools examples/sync.yaml    # what the OpenAPI document offers
#   whyflow run examples/sync.yaml      # books seven invoices; a second run books none
name: sync
description: Page through all invoices, and book each into the journal once.

connections:
  billing:
    type: http
    base_url: http://127.0.0.1:8700
    openapi: billing.openapi.yaml
    auth: {bearer: "${{ secrets.BILLING_TOKEN }}"}
    mask: {fields: [email, iban]}

steps:
  - id: invoices
    tool:
      name: billing.listInvoices
      args:
        # Null in the first round, and so left out of the query.
        cursor: ${{ not_null(previous.body.next, null) }}
    repeat:
      until: output.body.next == null
      collect: output.body.invoices
    mock:
      body: {invoices: [{number: INV-1, amount: 250}, {number: INV-2, amount: 4800}], next: null}

  - id: book
    for_each: steps.invoices.output
    parallel: 4
    tool:
      name: billing.postEntry
      args:
        body:
          invoice: ${{ item.number }}
          amount: ${{ item.amount }}
    # An invoice that any earlier run booked is not sent again.
    idempotency_key: journal:${{ item.number }}

output:
  invoices: ${{ length(steps.invoices.output) }}

tests:
  - name: every invoice is booked
    expect: {status: succeeded, steps: {book: succeeded}, output: {invoices: 2}}
  - name: no invoices, no bookings
    mocks: {invoices: {body: {invoices: [], next: null}}}
    expect: {status: succeeded, output: {invoices: 0}, effects: []}
