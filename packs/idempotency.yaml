version: 3
metadata:
  name: idempotency
  description: Repeating a call that is said to be idempotent changes nothing more.
  tags: [state]

x-accepted: &accepted { kind: equals, lhs: $.declined, rhs: false }

checks:
  - name: idempotency.repeat_has_no_effect
    description: A repeated call changes no file, and its replies do not count up.
    run: [false-annotation]
    where:
      annotations: { idempotentHint: true }
      description: states `idempotentHint`

sequences:
  - name: idempotency.repeat_adds_nothing.{{tool_name}}
    description: No listing grows when the call is made a second time.
    severity: medium
    tools:
      writer:
        annotations: { idempotentHint: true }
        unless: { annotations: { readOnlyHint: true } }
        description: states `idempotentHint` and changes something
      lister:
        role: [list, read]
        unless:
          - name_words: '\b(logs?|history|audit|events|activity|versions|revisions|metrics|stats)\b'
          - takes: { id: { role: id, required: true } }
        description: lists what the server holds
    steps:
      - &write { call: writer, input: working, when: ok, assume: [*accepted] }
      - call: lister
        input: working
        bind: before
        when: ok
        assume: [{ kind: exists, path: $.list }]
        otherwise: no tool gave a list to watch
      - { call: lister, input: working, when: ok, assume: [{ kind: equals, lhs: $.list, rhs: $.steps.before.list }] }
      - *write
      - call: lister
        input: working
        when: ok
        assume: [{ kind: exists, path: $.list }]
        assert:
          - kind: length_at_most
            message: the repeated call added to a list
            path: $.list
            value: { length: $.steps.before.list }
    test_fixtures:
      - { name: one entry, responses: [ok, "[1]", "[1]", ok, "[1]"], expect: pass }
      - { name: a second entry, responses: [ok, "[1]", "[1]", ok, "[1, 1]"], expect: fail }
      - { name: a list that grows by itself, responses: [ok, "[1]", "[1, 2]", ok, "[1, 2, 3]"], expect: skip }

  - name: idempotency.key_is_honoured.{{tool_name}}
    description: Two calls with the same idempotency key give the same id.
    views:
      id: [$.data.id, $.data.*.id]
    tools:
      keyed:
        takes: { key: { name_words: '^idempoten\w+ (key|token|id)$', type: string } }
        description: takes an idempotency key
    steps:
      - &keyed
        call: keyed
        input: working
        with: { key: 7d1f6c1e-52b8-4c6e-9a53-0f3b8e2a4d17 }
        bind: first
        when: ok
        assume: [{ kind: exists, path: $.id }]
      - <<: *keyed
        bind: second
        assert:
          - { kind: equals, lhs: $.id, rhs: $.steps.first.id }
    test_fixtures:
      - { name: the same order, responses: ['{"id": 1}', '{"id": 1}'], expect: pass }
      - { name: a second order, responses: ['{"id": 1}', '{"id": 2}'], expect: fail }
