name: welcome
description: Deliver one welcome message to each person.
inputs:
  people: {type: array, items: {type: string}, default: [ada@example.com, bo@example.com]}
  mailbox: {type: string, format: path, default: mail}
connections:
  outbox:
    type: maildir
    path: ${{ inputs.mailbox }}
steps:
  - id: welcome
    for_each: inputs.people
    tool:
      name: outbox.deliver
      args:
        to: ${{ item }}
        subject: Welcome
        text: Your account is ready.
    mock: {message_id: <test@whyflow.invalid>}
output: ${{ steps.welcome.output[].message_id }}
tests:
  - name: one message for one person
    inputs: {people: [ada@example.com]}
    expect: {status: succeeded, output: [<test@whyflow.invalid>], effects: [welcome]}
