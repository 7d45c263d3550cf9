name: release
project: shop
description: Build, ask where to roll out, and do it.
inputs:
  gate: {type: string, default: /dev/null, description: The build waits until this file exists.}
steps:
  - id: build
    bash:
      script: echo compiling; until [ -e "$GATE" ]; do sleep 0.05; done; echo built
      env:
        GATE: ${{ inputs.gate }}
  - id: target
    ask:
      title: Where should this build go?
      schema:
        type: object
        required: [region, percent]
        properties:
          region: {enum: [eu-west, us-east]}
          percent: {type: integer, maximum: 100, description: The share of traffic.}
  - id: roll_out
    set: ${{ steps.target.output }}
output: ${{ steps.roll_out.output }}
