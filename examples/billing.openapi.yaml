openapi: 3.1.0
info:
  title: Example billing API
  version: "1"
servers:
  - url: http://127.0.0.1:8700
security:
  - token: []
paths:
  /invoices:
    get:
      operationId: listInvoices
      summary: One page of invoices.
      parameters:
        - name: cursor
          in: query
          description: The `next` of the page before; null or absent for the first page.
          schema: {type: [string, "null"]}
      responses:
        "200": {description: "`invoices`, and `next`, which is null on the last page."}
  /invoices/{number}:
    get:
      operationId: getInvoice
      summary: One invoice, with its customer.
      parameters:
        - name: number
          in: path
          required: true
          schema: {type: string, pattern: "^INV-", examples: [INV-1]}
      responses:
        "200": {description: The invoice.}
        "404": {description: There is no such invoice.}
  /refunds:
    get:
      operationId: listRefunds
      summary: Every refund that was paid.
      responses:
        "200": {description: The refunds.}
    post:
      operationId: createRefund
      summary: Pay a refund.
      requestBody: {$ref: "#/components/requestBodies/Booking"}
      responses:
        "201": {description: The refund.}
  /journal:
    get:
      operationId: listEntries
      summary: Every entry of the journal.
      responses:
        "200": {description: The entries.}
    post:
      operationId: postEntry
      summary: Book an invoice into the journal.
      requestBody: {$ref: "#/components/requestBodies/Booking"}
      responses:
        "201": {description: The entry.}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  requestBodies:
    Booking:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [invoice, amount]
            properties:
              invoice: {type: string}
              amount: {type: number, exclusiveMinimum: 0}
