version: 3
metadata:
  name: tool-annotations
  description: Tools do what their hints say.
  tags: [protocol]

checks:
  - name: tool-annotations.hints_match_effects
    description: The files that a call changes and the connections that it opens agree with the hints that the tool states.
    run: [false-annotation]
    where:
      description: states a hint that its behaviour could contradict
      any:
        - annotations: { readOnlyHint: true }
        - annotations: { destructiveHint: false }
        - annotations: { idempotentHint: true }
        - annotations: { openWorldHint: false }

sequences:
  - name: tool-annotations.read_only_changes_no_list.{{tool_name}}
    description: A tool that is named for a change and states `readOnlyHint` changes no listing.
    severity: medium
    tools:
      claimant:
        annotations: { readOnlyHint: true }
        role: [create, update, delete]
        description: is named for a change and states `readOnlyHint`
      lister:
        role: [list, read]
        unless:
          - name_words: '\b(logs?|history|audit|events|activity|metrics|stats)\b'
          - takes: { id: { role: id, required: true } }
        description: lists what the server holds
    steps:
      - call: lister
        input: working
        bind: before
        when: ok
        assume: [{ kind: exists, path: $.list }]
        otherwise: no tool gave a list to watch
      - { call: lister, input: working, when: ok, assume: [{ kind: equals, lhs: $.list, rhs: $.steps.before.list }] }
      - { call: claimant, input: working, when: ok }
      - call: lister
        input: working
        when: ok
        assume: [{ kind: exists, path: $.list }]
        assert:
          - { kind: length_eq, path: $.list, value: { length: $.steps.before.list }, message: the call changed a list }
    test_fixtures:
      - { name: a dry run, responses: ["[1]", "[1]", ok, "[1]"], expect: pass }
      - { name: a new entry, responses: ["[1]", "[1]", ok, "[1, 2]"], expect: fail }
