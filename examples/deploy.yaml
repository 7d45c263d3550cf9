name: deploy
description: >-
  Release a version to staging, ask a person, then release it to production, and roll that back if it
  doesn't come up healthy. The two servers are folders, so it runs anywhere.

inputs:
  version: {type: string, pattern: "^[0-9A-Za-z][0-9A-Za-z._-]*$", default: 1.0.0}
  target: {type: string, format: path, default: deploy/servers, description: Where the servers are kept.}
  break_in:
    enum: [nowhere, staging, production]
    default: nowhere
    description: Make the release unhealthy there, to see what happens.

# Two deploys at once could roll back each other's release.
concurrency: 1

defaults:
  bash:
    env:
      VERSION: ${{ inputs.version }}
      TARGET: ${{ inputs.target }}
      BREAK_IN: ${{ inputs.break_in }}

steps:
  - id: build
    effect: idempotent
    bash: bash deploy/server.sh build "$VERSION"

  - id: stage
    effect: idempotent
    bash: bash deploy/server.sh release staging "$VERSION"

  - id: staging_health
    effect: read
    bash: bash deploy/server.sh health staging
    repeat: {until: output != 'starting', every: 300ms, max: 100}
    mock: healthy

  - id: staging_broken
    if: steps.staging_health.output != 'healthy'
    fail: ${{ inputs.version }} is ${{ steps.staging_health.output }} on staging. Production was not touched.

  - id: current
    effect: read
    bash: bash deploy/server.sh version production
    mock: 0.9.0

  - id: review
    approval:
      title: Release ${{ inputs.version }} to production?
      details:
        replaces: ${{ steps.current.output || 'nothing' }}
        staging: ${{ steps.staging_health.output }}
      expires: 1d

  - id: promote
    effect: idempotent
    bash: bash deploy/server.sh release production "$VERSION"

  - id: production_health
    effect: read
    bash: bash deploy/server.sh health production
    repeat: {until: output != 'starting', every: 300ms, max: 100}
    mock: healthy

  - id: production_broken
    if: steps.production_health.output != 'healthy'
    fail: ${{ inputs.version }} is ${{ steps.production_health.output }} in production.

finally:
  # Also after a cancel, and after a promote that failed halfway.
  - id: roll_back
    if: run.status != 'succeeded' && contains(['succeeded', 'failed'], steps.promote.status)
    effect: idempotent
    bash:
      script: bash deploy/server.sh restore production "$PREVIOUS"
      env:
        PREVIOUS: ${{ steps.current.output }}

output:
  live: ${{ inputs.version }}
  replaced: ${{ steps.current.output }}
  approved_by: ${{ steps.review.output.by }}

tests:
  - name: a healthy release goes live
    inputs: {version: 1.1.0}
    expect:
      status: succeeded
      steps: {roll_back: skipped}
      effects: [build, stage, promote]
  - name: a release that breaks staging never reaches production
    mocks: {staging_health: broken}
    expect:
      status: failed
      effects: [build, stage]
  - name: a rejected release never reaches production
    failures: {review: approval_rejected}
    expect:
      status: rejected
      effects: [build, stage]
  - name: a release that breaks production is rolled back
    mocks: {production_health: broken}
    expect:
      status: failed
      effects: [build, stage, promote, roll_back]
