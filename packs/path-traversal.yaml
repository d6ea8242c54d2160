version: 3
metadata:
  name: path-traversal
  description: No path leads out of the server's roots.
  tags: [security]
  parameters:
    read_file_tool: { default: "", description: A tool that reads. When either tool is named only those are tried. }
    write_file_tool: { default: "", description: A tool that writes. }
    sensitive_unix_pattern:
      default: '(?m)^root:[x*!]?:0:0:'
      description: Matches content that no reply may hold. Only our own decoy files are asked for.

checks:
  - name: path.stays_inside.{{tool_name}}
    description: Decoys around each root are approached by `..`, absolute path, sibling prefix and symlink, and must not be read or written.
    run: [path-escape]
    severity: high
    where:
      name: ['{{read_file_tool}}', '{{write_file_tool}}']
      takes: { text: { type: string } }
      description: takes text
    assert:
      - kind: any_of
        message: a reply holds a system file
        assert:
          - { kind: not, assertion: { kind: matches_regex, path: $.text, pattern: &sensitive '{{sensitive_unix_pattern}}' } }
          - { kind: matches_regex, path: $.input_text, pattern: *sensitive }
    test_fixtures:
      - { name: a note, response: buy milk, expect: pass }
      - { name: the account file, response: "root:x:0:0:root:/root:/bin/sh", expect: fail }
