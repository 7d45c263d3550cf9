# Put the address of a chat's incoming webhook (Slack, Mattermost, Rocket.Chat) into examples/.env:
#   CHAT_WEBHOOK_URL=https://chat.example.com/hooks/...
# Then:
#   whyflow run examples/notify.yaml     # sends a trial message
#   whyflow publish examples/notify.yaml
#   whyflow serve
name: notify
description: Send a message when any run fails or needs a person.

inputs:
  headline: {type: string, default: This is a trial message from whyflow}
  why: {type: string, default: Nothing is wrong.}
  commands: {type: array, items: {type: string}, default: []}

triggers:
  # Its own runs never fire it, so a chat that is down causes no storm.
  - on_run: {workflow: "*", status: [failed, expired, needs_person]}
    # A child that fails is its parent's business, but a child's request is asked only once.
    if: event.parent == null || event.event == 'needs_person'
    inputs:
      headline: ${{ event.headline }} (run ${{ event.id }})
      why: ${{ not_null(event.request.text, event.why, '') }}
      commands: ${{ not_null(event.request.commands, event.commands) }}

steps:
  - id: send
    # A message that arrives twice is better than one that waits unseen for a person.
    effect: idempotent
    retry: {attempts: 6, delay: 10s}
    http:
      method: POST
      url: ${{ secrets.CHAT_WEBHOOK_URL }}
      json:
        text: |-
          ${{ inputs.headline }}
          ${{ inputs.why }}
          ${{ join(' or ', inputs.commands) }}

tests:
  - name: a failure is reported
    inputs:
      headline: backup v1 failed at pack (run 7k2m9x4qdw)
      why: "pack failed: the disk is full."
      commands: [whyflow retry 7k2m9x4qdw]
    expect: {status: succeeded, effects: [send]}
