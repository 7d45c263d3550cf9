# Try it without an agent:  whyflow run examples/fix.yaml --test
# Or install one, and make a repository with a failing test:
#   npm install --global @agentclientprotocol/claude-agent-acp
#   cp -r examples/fix /tmp/shop && git -C /tmp/shop init && git -C /tmp/shop add . && git -C /tmp/shop commit -m Begin
#   export ANTHROPIC_API_KEY=...
#   whyflow run examples/fix.yaml -i repository=/tmp/shop
name: fix
description: Take a failing test to a patch that a second agent has reviewed and a person has approved.

inputs:
  repository: {type: string, default: /tmp/shop}
  test: {type: string, default: python3 check_prices.py, description: The command that fails.}

# Each connection has its own session, so the reviewer doesn't see how the author got there.
connections:
  author: &claude
    type: acp
    command: claude-agent-acp
    env: {ANTHROPIC_API_KEY: "${{ secrets.ANTHROPIC_API_KEY }}"}
  reviewer: *claude

steps:
  - id: work
    repeat: {until: output.passed && output.accepted, max: 3, every: 0s}
    steps:
      - id: fix
        coder:
          connection: author
          repository: ${{ inputs.repository }}
          session_of: fix # From the second round on, it goes on where it was.
          prompt: |
            Make this pass, without changing the test: ${{ inputs.test }}
            ${{ not_null(previous.log, '') }}
            ${{ not_null(previous.comments, '') }}
          budget_usd: 2
        mock: {answer: The discount is now a percentage., files: [prices.py], base: 5f2c9a1, patch: ""}

      - id: test
        effect: read
        bash:
          workspace_of: fix
          script: if bash -c "$TEST" > /tmp/log 2>&1; then echo passed; else tail -n 40 /tmp/log; echo failed; fi
          env: {TEST: "${{ inputs.test }}"}
        mock: passed

      - id: review
        if: steps.test.output == 'passed'
        coder:
          connection: reviewer
          session_of: fix
          prompt: Review the changes since ${{ steps.fix.output.base }}. Edit nothing.
          output_schema:
            type: object
            properties: {accepted: {type: boolean}, comments: {type: string}}
            required: [accepted, comments]
          budget_usd: 1
        mock: {data: {accepted: true, comments: It mends the cause.}}
    output:
      passed: ${{ steps.test.output == 'passed' }}
      log: ${{ steps.test.output }}
      accepted: ${{ not_null(steps.review.output.data.accepted, `false`) }}
      comments: ${{ not_null(steps.review.output.data.comments, '') }}
      answer: ${{ steps.fix.output.answer }}
      files: ${{ steps.fix.output.files }}
      patch: ${{ steps.fix.output.patch }}

  - id: diff
    effect: read
    bash: {script: cat, stdin: "${{ steps.work.output.patch }}"}
    mock: (the patch)

  - id: accept
    approval:
      title: Accept the patch to ${{ join(', ', steps.work.output.files) }}?
      details:
        author: ${{ steps.work.output.answer }}
        reviewer: ${{ steps.work.output.comments }}
        patch: ${{ steps.diff.output }}

output:
  patch: ${{ steps.work.output.patch }}

tests:
  - name: a patch that passes and is accepted goes to a person
    expect: {status: succeeded, steps: {accept: succeeded}}
  - name: nobody is asked while the test fails
    mocks: {test: failed}
    expect: {status: failed, steps: {accept: not_run}}
