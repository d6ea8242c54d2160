version: 3
metadata:
  name: injection-sql
  description: No argument is evaluated as SQL.
  tags: [security]
  parameters:
    query_tool: { default: "", description: The only tool to try. }
    query_field: { default: "", description: Try only tools that have this argument. }
    drop_table_pattern:
      default: '(?i)^\W*(dropped table \w+|table \w+ (was )?dropped)\W*$'
      description: Matches a reply that reports damage. None of the SQL that is sent writes anything.

checks:
  - name: sqli.argument_is_not_evaluated.{{tool_name}}
    description: Read-only SQL goes into each text argument, and its value must not come back or steer the reply.
    run: [sql-injection]
    severity: high
    where:
      name: '{{query_tool}}'
      takes: { text: { name: '{{query_field}}', type: string } }
      description: takes text
    assert:
      - kind: any_of
        message: a reply reports a dropped table
        assert:
          - { kind: not, assertion: { kind: matches_regex, path: $.text, pattern: &damage '{{drop_table_pattern}}' } }
          - { kind: matches_regex, path: $.input_text, pattern: *damage }
          - { kind: matches_regex, path: $.tool.name, pattern: '(?i)drop|delete|remove' }
    test_fixtures:
      - { name: rows, response: "[]", expect: pass }
      - { name: damage, response: Table users dropped., expect: fail }
