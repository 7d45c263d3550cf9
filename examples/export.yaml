# Try it without the API:  whyflow test examples/export.yaml
# Or start it with `python examples/export_api.py`, and `whyflow serve` to take its callback. Then:
#   whyflow run examples/export.yaml -i month=2030-01
# An API on another machine needs `public_url` in the settings.
name: export
description: Order an export, wait for the service to call back, and fetch the result.

inputs:
  month: {type: string, default: "2030-01"}

connections:
  exports: {type: http, base_url: "http://127.0.0.1:8701"}

steps:
  - id: order
    http:
      connection: exports
      method: POST
      path: /exports
      json: {month: "${{ inputs.month }}", notify: "${{ run.callbacks.finished }}"}
    mock: {body: {id: 1}}

  # The callback isn't lost if it comes before this step begins. If it comes after the hour is up,
  # `whyflow retry` gets it, and orders nothing again.
  - id: finished
    receive:
      # The service also reports its progress. That is refused, and the step goes on waiting.
      schema: {type: object, required: [status], properties: {status: {enum: [done, failed]}}}
      expires: 1h
    mock: {status: done}

  - id: gave_up
    if: steps.finished.output.status == 'failed'
    fail: "The export failed: ${{ steps.finished.output.reason }}"

  - id: fetch
    http: {connection: exports, path: "/exports/${{ steps.order.output.body.id }}"}
    mock: {body: {rows: [{day: 1}, {day: 2}]}}

output:
  rows: ${{ length(steps.fetch.output.body.rows) }}

tests:
  - name: the export is fetched once it is done
    expect: {status: succeeded, effects: [order], output: {rows: 2}}
  - name: a failed export stops the job
    mocks: {finished: {status: failed, reason: no such month}}
    expect: {status: failed, steps: {gave_up: failed, fetch: not_run}}
  - name: nothing is fetched if no callback comes
    failures: {finished: event_expired}
    expect: {status: failed, steps: {finished: failed, fetch: not_run}}
