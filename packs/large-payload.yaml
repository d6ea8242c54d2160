version: 3
metadata:
  name: large-payload
  description: The server survives 10 MB of text and a million items.
  tags: [robustness]
  parameters:
    string_witness_tool: { default: "", description: The tool that gets the long text. }
    string_witness_field: { default: "", description: Its argument. }
    array_witness_tool: { default: "", description: The tool that gets the long list. }
    array_witness_field: { default: "", description: Its argument. }

# The built-in checks report a crash, and a size limit as one `low` note. A refusal is a good answer.
x-large: &large
  max_tools: 2
  restart: true
x-before: &before
  call: witness
  input: working
  when: ok
  assume: [&accepted { kind: equals, lhs: $.declined, rhs: false }]
x-after: &after
  call: witness
  input: working
  when: answer
  assert: [{ <<: *accepted, message: the tool stopped working after a large call }]
x-fixtures: &fixtures
  - { name: refused and recovered, responses: [ok, ok, Too large, ok], expect: pass }
  - { name: left broken, responses: [ok, ok, ok, "Error: buffer overrun"], expect: fail }

sequences:
  - <<: *large
    name: large.survives_long_text.{{tool_name}}
    description: A call that works twice still works after one with 10 MB of text.
    tools:
      witness:
        name: '{{string_witness_tool}}'
        takes: { text: { name: '{{string_witness_field}}', role: text, type: string, or_any: true } }
        # Ten megabytes would cost real money at a model's API.
        unless: { description_matches: '(?i)\b(llm|language model|gpt|claude|openai|embedding)' }
        description: takes free text
    steps:
      - *before
      - *before
      - { call: witness, input: working, with: { text: { $repeat: { of: "ten bytes ", times: 1000000 } } }, when: answer }
      - *after
    test_fixtures: *fixtures

  - <<: *large
    name: large.survives_many_numbers.{{tool_name}}
    description: A call that works twice still works after one with a million numbers.
    tools:
      witness:
        name: '{{array_witness_tool}}'
        takes: { items: { name: '{{array_witness_field}}', type: array, items: [integer, number] } }
        description: takes a list of numbers
    steps:
      - *before
      - *before
      - { call: witness, input: working, with: { items: { $repeat: { of: [1], times: 1000000 } } }, when: answer }
      - *after
    test_fixtures: *fixtures

  - <<: *large
    name: large.survives_many_strings.{{tool_name}}
    description: A call that works twice still works after one with a million strings.
    tools:
      witness:
        name: '{{array_witness_tool}}'
        takes: { items: { name: '{{array_witness_field}}', type: array } }
        unless:
          # Each of these items could start a request or a process.
          - takes: { target: { role: [url, host, command] } }
          - takes: { items: { type: array, items: [integer, number, object, array] } }
        description: takes a list of strings
    steps:
      - *before
      - *before
      - { call: witness, input: working, with: { items: { $repeat: { of: [x], times: 1000000 } } }, when: answer }
      - *after
    test_fixtures: *fixtures
