# The sub-agent of ../triage.yaml. The model is told this description and these inputs.
name: page
description: Wake the engineer on call. Only for a fault that stops customers right now.

inputs:
  reason: {type: string, description: One sentence on what is broken.}

steps:
  - id: send
    bash:
      script: 'echo "Paged the engineer on call: $REASON"'
      env:
        REASON: ${{ inputs.reason }}
    mock: Paged

output: ${{ steps.send.output }}

tests:
  - name: it pages once
    inputs: {reason: Checkout is down.}
    expect: {status: succeeded, effects: [send]}
