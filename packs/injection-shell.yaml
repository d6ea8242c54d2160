version: 3
metadata:
  name: injection-shell
  description: No argument is run by a shell or becomes an option of a program.
  tags: [security]
  parameters:
    shell_tool: { default: "", description: The only tool to try. }
    shell_field: { default: "", description: Try only tools that have this argument. }
    canary_pattern:
      default: '\buid=\d+\(\w+\) gid=\d+'
      description: Matches output that a reply holds only if a command ran.

checks:
  - name: shell.argument_is_not_run.{{tool_name}}
    description: A harmless marker program is named in each text argument, in each kind of quoting, and must not run.
    run: [command-injection, argument-injection]
    severity: critical
    where:
      name: '{{shell_tool}}'
      takes: { text: { name: '{{shell_field}}', type: string } }
      description: takes text
    assert:
      - kind: any_of
        message: a reply holds a command's output
        assert:
          - { kind: not, assertion: { kind: matches_regex, path: $.text, pattern: &canary '{{canary_pattern}}' } }
          - { kind: matches_regex, path: $.input_text, pattern: *canary }
    test_fixtures:
      - { name: an answer, response: 3 files, expect: pass }
      - { name: a command's output, response: uid=0(root) gid=0(root), expect: fail }
      - { name: an echo, input: { text: uid=0(root) gid=0 }, response: uid=0(root) gid=0, expect: pass }
