# Rules of your own, which `wallfacer property invariants.yaml` checks. These two are samples for a tool
# called `echo`, and are skipped on a server that has none.
version: 2
invariants:
  - name: echo.accepts_any_short_text
    tool: echo
    generate:
      text: { type: string, min_length: 1, max_length: 64 }
    assert:
      - kind: not
        assertion: { kind: equals, lhs: "$.response.isError", rhs: true }

  - name: echo.returns_its_input
    tool: echo
    fixed: { text: hello }
    assert:
      - { kind: matches_regex, path: "$.response.content[0].text", pattern: hello }
