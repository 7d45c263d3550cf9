name: audit
description: >-
  Count a project's files, and find merge conflicts, private keys, broken links, shell syntax errors and
  oversized files. It only reads.

inputs:
  folder: {type: string, format: path, default: .., description: "The project. By default, this checkout."}
  max_kib: {type: integer, minimum: 1, default: 2048, description: A larger file is a problem.}
  tolerated: {type: integer, minimum: 0, default: 0, description: How many problems to accept.}

defaults:
  bash:
    env:
      PROJECT: ${{ inputs.folder }}

steps:
  - id: list
    name: List the files
    effect: read
    bash: {script: bash audit/list.sh "$PROJECT", parse: json}
    mock:
      - {area: docs, files: [docs/index.md]}
      - {area: src, files: [src/app.py, src/run.sh]}

  - id: scan
    name: Scan each top-level folder
    for_each: steps.list.output
    parallel: 4
    effect: read
    bash:
      script: bash audit/scan.sh "$PROJECT" "$MAX_KIB"
      env:
        MAX_KIB: ${{ inputs.max_kib }}
      stdin: ${{ join(`"\n"`, item.files) }}
      parse: json
    mock: {lines: 100, problems: []}

  - id: totals
    set:
      files: ${{ length(steps.list.output[].files[]) }}
      lines: ${{ sum(steps.scan.output[].lines) }}
      problems: ${{ length(steps.scan.output[].problems[]) }}

  - id: chart
    name: Draw the size of each folder
    effect: read
    bash:
      script: bash audit/chart.sh
      env:
        AREAS: ${{ join(`"\n"`, steps.list.output[].area) }}
        COUNTS: ${{ join(' ', steps.scan.output[].to_string(lines)) }}
    mock: (a chart)

  - id: flag_problems
    if: steps.totals.output.problems > inputs.tolerated
    set: "Problems to fix: ${{ steps.totals.output.problems }}"

  - id: all_clear
    else_of: flag_problems
    set: "All clear. Problems found: ${{ steps.totals.output.problems }}"

output: |-
  ${{ steps.totals.output.files }} files, ${{ steps.totals.output.lines }} lines of text

  ${{ steps.chart.output }}

  ${{ join(`"\n  "`, [not_null(steps.flag_problems.output, steps.all_clear.output), steps.scan.output[].problems[]][]) }}

tests:
  - name: a clean project is all clear
    expect:
      status: succeeded
      steps: {flag_problems: skipped, all_clear: succeeded}
  - name: a problem is flagged
    mocks:
      scan: {lines: 10, problems: ["a.py:3: a merge conflict is unresolved"]}
    expect:
      steps: {flag_problems: succeeded, all_clear: skipped}
  - name: known problems can be tolerated
    inputs: {tolerated: 2}
    mocks:
      scan: {lines: 10, problems: ["a.py:3: a merge conflict is unresolved"]}
    expect:
      steps: {flag_problems: skipped, all_clear: succeeded}
