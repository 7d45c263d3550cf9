name: import
project: data
description: Load each region's orders, and publish the totals.
inputs:
  regions: {type: array, default: [north, south, east, west, central, islands]}
  note: {type: string, default: ""}
steps:
  - id: prepare
    set: {started: true, note: "${{ inputs.note }}"}
  - id: load
    for_each: inputs.regions
    parallel: 3
    on_item_error: finish
    bash:
      script: |
        echo "loading $REGION" >&2; sleep "${PACE:-0}"
        [ "$REGION" != east ] || { echo "orders.csv: line 214 has 9 columns, not 8" >&2; exit 3; }
        echo "$REGION"
      env:
        REGION: ${{ item }}
  - id: totals
    set: ${{ length(steps.load.output) }}
finally:
  - id: tidy
    bash: echo "removed the scratch folder"
