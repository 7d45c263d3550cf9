# yaml-language-server: $schema=./whyflow.schema.json
name: hello
description: Greet someone, and shout if asked to.

inputs:
  who: {type: string, default: world}    # try: -i who=Ada
  shout: {type: boolean, default: false}

steps:
  - id: greet
    bash:
      script: echo "Hello, $WHO!"
      env:                               # values reach a script through env, never as code
        WHO: ${{ inputs.who }}
    effect: none                         # it changes nothing, so test runs and restarts may run it

  - id: loud                             # try: whyflow why last loud
    if: inputs.shout
    set: ${{ upper(steps.greet.output) }}

output: ${{ not_null(steps.loud.output, steps.greet.output) }}

tests:                                   # try: whyflow test with this file
  - name: shouts when asked
    inputs: {who: Ada, shout: true}
    expect: {output: "HELLO, ADA!"}
