version: 3
metadata:
  name: stateful
  description: What was written reads back unchanged, and what was deleted is gone.
  tags: [state]
  parameters:
    create_tool: { default: "", description: A tool that creates a record and returns its id. }
    read_tool: { default: "", description: The tool that reads a record by id. }
    delete_tool: { default: "", description: The tool that deletes a record by id. }
    create_payload: { default: {}, description: "A JSON object of arguments for `create_tool`, laid over some that work." }

checks:
  - name: stateful.lifecycle
    description: Tools that create, read and delete the same thing are found by their names and replies, and called in turn.
    run: [round-trip, use-after-delete]

sequences:
  - name: stateful.deleted_is_gone
    description: For tools that you name, a record reads after it is created and not after it is deleted.
    needs: [create_tool, read_tool, delete_tool]
    views:
      id: [$.data.id, "$.data..['id','uuid','key']", $.text]
    tools:
      create: { name: '{{create_tool}}' }
      read: { name: '{{read_tool}}', takes: &by_id { id: { role: id, or_any: true } } }
      delete: { name: '{{delete_tool}}', takes: *by_id }
    steps:
      - call: create
        input: working
        with: {{create_payload}}
        bind: created
        when: ok
      - &read
        call: read
        input: working
        with: { id: "{{steps.created.id}}" }
        bind: before
        when: ok
        assume: [{ kind: equals, lhs: $.declined, rhs: false }]
      - { <<: *read, call: delete, bind: deleted }
      - <<: *read
        bind: after
        when: answer
        assume: []
        assert:
          - { kind: not_equals, lhs: $.text, rhs: $.steps.before.text, message: the deleted record still reads }
    test_fixtures:
      - { name: gone, responses: ['{"id": 7}', a note, deleted, Not found], expect: pass }
      - { name: still there, responses: ['{"id": 7}', a note, deleted, a note], expect: fail }
