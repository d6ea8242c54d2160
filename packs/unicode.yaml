version: 3
metadata:
  name: unicode
  description: Text in any script survives the trip, and odd characters break nothing.
  tags: [robustness]
  parameters:
    witness_tool: { default: "", description: A tool that repeats or stores text. }
    witness_field: { default: "", description: Its argument. }

x-witness: &witness
  name: '{{witness_tool}}'
  takes: { text: { name: '{{witness_field}}', role: text, type: string, or_any: true } }
  description: takes free text

sequences:
  - name: unicode.text_survives.{{tool_name}}
    description: >-
      A tool that repeats plain text exactly does not turn other letters into question marks, replacement
      characters, mojibake or nothing. It may refuse, escape or normalize them.
    severity: medium
    tools:
      witness:
        <<: *witness
        unless: { name_words: '\b(ascii|sanitiz\w+|slug\w*|strip|clean|encode|transliterate)\b' }
    steps:
      - call: witness
        input: working
        with: { text: "Wfa plain, Text Wfz" }
        when: answer
        assume:
          - { kind: equals, lhs: $.declined, rhs: false }
          - { kind: contains, lhs: $.text, rhs: "Wfa plain, Text Wfz" }
        otherwise: no tool repeats its text
      - call: witness
        input: working
        generate:
          text: { type: enum, values: [WfaéñüWfz, Wfa漢字Wfz, WfaשלוםWfz, Wfa𝒳😀Wfz] }
        when: answer
        assert:
          - kind: not
            assertion:
              kind: matches_regex
              path: $.text
              pattern: 'Wfa(\?*|[^W]*(\x{FFFD}|\\ufffd|[Ãæ×ð]|\\u00(c3|e6|d7|f0))[^W]*)Wfz'
    test_fixtures:
      - { name: kept, responses: [&plain "Wfa plain, Text Wfz", WfaéñüWfz], expect: pass }
      - { name: escaped, responses: [*plain, 'Wfa\u00e9\u00f1\u00fcWfz'], expect: pass }
      - { name: question marks, responses: [*plain, "Wfa???Wfz"], expect: fail }
      - { name: mojibake, responses: [*plain, WfaÃ©Ã±Ã¼Wfz], expect: fail }
      - { name: no echo, responses: [saved, saved], expect: skip }

for_each_tool:
  - name: unicode.odd_characters_are_answered.{{tool_name}}
    description: >-
      NUL, bidirectional controls, joiners, line separators, noncharacters, stacked accents and letters that
      change length with their case are sent. The built-in checks report a crash, a hang or a broken message.
    where: *witness
    apply:
      input: working
      generate:
        text:
          type: enum
          values: ["a\0b", "a\u202Eb\u2066c", "👩\u200D👧\uFE0F", "a\u2028b\u0085c", "\uFEFF\uFFFF", "e\u0301\u0302\u0303\u0304", "İßﬃ"]
      when: answer
      assert: []
