version: 3
metadata:
  name: rate-limit
  description: A quota adds up and is enforced, and a caller who hits it is told when to come back.
  tags: [robustness]
  parameters:
    quota_tool: { default: "", description: The tool that reports the caller's quota. }
    limited_tool: { default: "", description: A tool whose calls count against it. }
    burst: { default: 120, type: integer, description: How many calls are made to reach the limit. }

x-views: &views
  limit: [$.data.limit, $.data.*.limit]
  remaining: [$.data.remaining, $.data.*.remaining]
x-quota: &quota
  name: '{{quota_tool}}'
  name_words: '\b(quota|rate ?limits?|usage)\b'
  unless: { role: [create, update, delete] }
  description: reports a quota
x-limited: &limited
  name: '{{limited_tool}}'
  unless: [{ role: [create, update, delete, login, logout] }, { name_words: '\b(quota|rate ?limits?|usage)\b' }]
x-read-quota: &read_quota
  call: quota
  input: working
  when: ok
  assume: [&has_remaining { kind: is_type, path: $.remaining, type: number }]
  otherwise: the reply has no number named `remaining`
x-burst: &burst { call: limited, input: working, times: '{{burst}}', bind: burst, when: answer }

for_each_tool:
  - name: rate.quota_adds_up.{{tool_name}}
    description: What remains of a quota lies between nothing and its limit.
    views: *views
    where: *quota
    apply:
      input: working
      cases: 1
      when: ok
      assume: [*has_remaining, { kind: at_least, path: $.limit, value: 1 }]
      otherwise: the reply has no numbers named `limit` and `remaining`
      assert:
        - { kind: at_least, path: $.remaining, value: 0 }
        - { kind: at_most, path: $.remaining, value: $.limit }
      test_fixtures:
        - { name: some left, response: '{"limit": 5, "remaining": 2}', expect: pass }
        - { name: overdrawn, response: '{"limit": 5, "remaining": -1}', expect: fail }

sequences:
  - name: rate.quota_is_enforced.{{tool_name}}
    description: Calls that count against a quota are refused once it is used up.
    severity: medium
    views: *views
    max_tools: 8
    restart: true
    tools: { quota: *quota, limited: { <<: *limited, description: only reads } }
    steps:
      - { <<: *read_quota, bind: start }
      - <<: *read_quota
        assume: [{ kind: equals, lhs: $.remaining, rhs: $.steps.start.remaining }]
        otherwise: the quota has no `remaining` that stands still between calls
      - { call: limited, input: working, when: ok }
      - <<: *read_quota
        assume:
          - { kind: not_equals, lhs: $.remaining, rhs: $.steps.start.remaining }
          - { kind: at_most, path: $.steps.start.remaining, value: '{{burst}}' }
        otherwise: no call counts against a quota that `burst` calls can use up
      - *burst
      - <<: *read_quota
        assert:
          - kind: any_of
            message: the quota is used up and no call was refused
            assert:
              - { kind: exists, path: "$.steps.burst[?@.declined == true]" }
              # The quota was refilled meanwhile.
              - { kind: at_least, path: $.remaining, value: 1 }
    test_fixtures:
      - name: refused
        responses: [&two '{"remaining": 2}', *two, ok, &one '{"remaining": 1}', [ok, Too many calls], &none '{"remaining": 0}']
        expect: pass
      - { name: only counted, responses: [*two, *two, ok, *one, ok, *none], expect: fail }

  - name: rate.refusal_says_when_to_retry
    description: A refusal for too many calls says when to try again.
    severity: low
    once: true
    max_tools: 2
    restart: true
    tools:
      limited:
        <<: *limited
        description_matches: '(?i)rate.?limit|quota|throttl|per (second|minute|hour)'
        description: reads and speaks of a rate limit
    steps:
      - <<: *burst
        assume:
          - { kind: equals, lhs: $.declined, rhs: true }
          - { kind: matches_regex, path: $.text, pattern: '(?i)rate.?limit|quota|too many|throttl|\b429\b' }
        otherwise: no limit was reached; raise the parameter `burst`
        assert:
          - kind: any_of
            message: the refusal does not say when to try again
            assert:
              - { kind: matches_regex, path: $.text, pattern: '(?i)retry|reset|again|wait|later|second|minute|hour' }
              - { kind: exists, path: $.error.data }
              - { kind: exists, path: "$.data..['retry_after','retryAfter','reset','reset_at']" }
    test_fixtures:
      - { name: with a time, responses: [[ok, Too many calls. Retry in 3 s.]], expect: pass }
      - { name: without, responses: [[ok, Too many calls.]], expect: fail }
