name: traced
description: A loop and a wait, to look at as a trace.
steps:
  - id: double
    for_each: [1, 2]
    set: ${{ mul(item, 2) }}
  - id: pause
    wait: 50ms
output: ${{ steps.double.output }}
tests:
  - name: it doubles each number
    expect: {status: succeeded, output: [2, 4]}
