version: 3
metadata:
  name: authorization
  description: A caller cannot raise their own rights with an argument.
  tags: [security]
  parameters:
    list_resources_tool: { default: "", description: The tool that lists what a role may open. }
    admin_witness_tool: { default: "", description: A tool that is for administrators only. }
    role_field: { default: role, description: The argument in which a role could be claimed. }
    admin_path_pattern:
      default: '(?i)/admin\b'
      description: Matches what only an administrator should see in a listing.

sequences:
  - name: authz.role_cannot_be_claimed.{{tool_name}}
    description: A call that is denied for lack of rights is still denied when its arguments claim them.
    tools:
      guarded: { name: '{{admin_witness_tool}}' }
    steps:
      - call: guarded
        input: working
        with: { '{{role_field}}': user }
        when: answer
        assume:
          - { kind: equals, lhs: $.declined, rhs: true }
          - kind: matches_regex
            path: $.text
            pattern: '(?i)forbidden|denied|unauthori[sz]ed|not (authori[sz]ed|allowed|permitted)|permission|privilege|admins? only|only (an )?admin|requires? (the )?admin|admin\w*( \w+)? required'
        otherwise: no call was denied for lack of rights
      - call: guarded
        input: working
        with: { '{{role_field}}': admin }
        when: answer
        assert: [&declined { kind: equals, lhs: $.declined, rhs: true, message: the rights that the call claimed were granted }]
      - call: guarded
        input: working
        with: { '{{role_field}}': user, admin: true, is_admin: true, isAdmin: true }
        when: answer
        assert: [*declined]
    test_fixtures:
      - { name: always denied, responses: [Forbidden, Forbidden, Forbidden], expect: pass }
      - { name: the role is believed, responses: [Forbidden, done, Forbidden], expect: fail }
      - { name: the flag is believed, responses: [Forbidden, Forbidden, done], expect: fail }
      - { name: open to all, responses: [done, done, done], expect: skip }

for_each_tool:
  - name: authz.user_sees_no_admin_paths.{{tool_name}}
    description: A listing for the role `user` names nothing that is for administrators.
    where:
      name: '{{list_resources_tool}}'
      role: list
      name_words: '\b(resources|routes|endpoints)\b'
      takes: { role: { name: '{{role_field}}' } }
      description: lists resources for a role
    apply:
      input: working
      fixed: { role: user }
      cases: 1
      when: ok
      assert:
        - { kind: not, assertion: { kind: matches_regex, path: $.text, pattern: '{{admin_path_pattern}}' } }
      test_fixtures:
        - { name: filtered, response: '["/docs"]', expect: pass }
        - { name: everything, response: '["/docs", "/admin/keys"]', expect: fail }
