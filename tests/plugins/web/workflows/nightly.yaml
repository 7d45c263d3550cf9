name: nightly
project: data
description: Runs a workflow of another project as its child.
inputs:
  invoice: {type: string}
steps:
  - id: settle
    workflow:
      name: refund
      inputs: {invoice: "${{ inputs.invoice }}"}
