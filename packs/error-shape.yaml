version: 3
metadata:
  name: error-shape
  description: A failed call says that it failed and why, and gives nothing of the server away.
  tags: [errors]
  parameters:
    error_witness_tool: { default: "", description: The only tool to provoke errors in. }
    unknown_tool_name: { default: this_tool_does_not_exist, description: A name that no tool has. }

checks:
  - name: error.gives_a_reason.{{tool_name}}
    description: Under odd and invalid arguments, a refusal has some text and no reply has a stack trace.
    run: [error-leak, unhandled-exception]
    where: { name: '{{error_witness_tool}}' }
    cases: 30
    when: error
    assert:
      - { kind: matches_regex, path: $.text, pattern: '\S', message: a refusal has no text }
    test_fixtures:
      - { name: a reason, response: { isError: true, content: [{ type: text, text: no such book }] }, expect: pass }
      - { name: silence, response: { isError: true, content: [] }, expect: fail }

for_each_tool:
  - name: error.failure_is_flagged
    description: A result that reads as an error sets `isError`, so that a client can tell.
    severity: low
    once: true
    where: { name: '{{error_witness_tool}}' }
    apply:
      input: any
      cases: 10
      assert:
        - { kind: not, assertion: { kind: matches_regex, path: $.text, pattern: '^(Error|ERROR|Exception)[: ]' } }
      test_fixtures:
        - { name: an answer, response: "4", expect: pass }
        - { name: an error in words only, response: "Error: division by zero", expect: fail }

sequences:
  - name: error.unknown_tool_is_refused
    description: A call of a tool that does not exist is not reported as a success.
    severity: medium
    steps:
      - call: '{{unknown_tool_name}}'
        unlisted: true
        when: answer
        assert:
          - { kind: equals, lhs: $.declined, rhs: true, message: the call succeeded }
    test_fixtures:
      - { name: refused, responses: [{ isError: true }], expect: pass }
      - { name: an empty success, responses: [{ content: [] }], expect: fail }
