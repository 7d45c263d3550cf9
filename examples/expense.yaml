# docs/recipes.md shows how to set up the mail.
name: expense
description: Pay an expense once finance has approved it, from a link in a mail.

inputs:
  claim: {type: string, default: E-1}
  amount: {type: number, default: 480}

connections:
  finance: {type: notify, url: "${{ secrets.FINANCE_URL }}"}

steps:
  - id: review
    if: inputs.amount > 100
    approval:
      title: Pay ${{ inputs.amount }} EUR for the claim ${{ inputs.claim }}?
      notify: [finance]
      remind: 1d
      expires: 5d

  - id: pay
    idempotency_key: expense:${{ inputs.claim }}
    bash:
      script: echo "$LINE" >> paid.txt
      env: {LINE: "${{ inputs.claim }} ${{ inputs.amount }}"}

tests:
  - name: a small claim needs no approval
    inputs: {amount: 20}
    expect: {steps: {review: skipped}, effects: [pay]}
  - name: a rejected claim is not paid
    failures: {review: approval_rejected}
    expect: {status: rejected, effects: []}
