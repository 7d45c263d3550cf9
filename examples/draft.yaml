# Try it without a model:  whyflow test examples/draft.yaml
# Or with one, and then answer each draft:
#   export MODEL_API_KEY=...
#   whyflow run examples/draft.yaml --input topic="our new opening hours"
#   whyflow answer last --value '{"ok": false, "notes": "Shorter, please."}'
name: draft
description: A model drafts a post, and a person reviews it, until it is good or three drafts are used up.

inputs:
  topic: {type: string, default: our new opening hours}
  base_url: {type: string, default: "http://127.0.0.1:8080/v1"}
  model: {type: string, default: local}

connections:
  llm:
    type: openai
    base_url: ${{ inputs.base_url }}
    api_key: ${{ secrets.MODEL_API_KEY }}
    model: ${{ inputs.model }}

steps:
  - id: rounds
    repeat: {until: output.review.ok, max: 3, on_max: continue}
    steps:
      - id: write
        agent:
          connection: llm
          prompt: |
            Write a short post about ${{ inputs.topic }}.
            Your last draft: ${{ not_null(previous.write, 'none') }}
            The reviewer's notes on it: ${{ not_null(previous.review.notes, 'none') }}
        mock: ${{ if(previous == null, 'A long draft', 'A short draft') }}
      - id: review
        ask:
          title: "Is this draft good? ${{ steps.write.output }}"
          schema:
            type: object
            properties: {ok: {type: boolean}, notes: {type: string}}
            required: [ok]
        mock: {ok: "${{ steps.write.output == 'A short draft' }}", notes: "Shorter, please."}

  - id: publish
    if: steps.rounds.output.review.ok
    bash:
      script: echo "Published $POST"
      env: {POST: "${{ steps.rounds.output.write }}"}

output: ${{ steps.rounds.output.write }}

tests:
  - name: the second draft is published
    expect: {steps: {publish: succeeded}, output: A short draft}
  - name: nothing is published if no draft is good
    mocks: {review: {ok: false}}
    expect: {status: succeeded, steps: {publish: skipped}}
