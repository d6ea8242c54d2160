version: 3
metadata:
  name: auth
  description: Credentials are really checked, and are not handed out.
  tags: [security]
  parameters:
    whoami_tool: { default: "", description: The tool that says who the caller is. }
    list_resources_tool: { default: "", description: The tool that lists what the caller may open. }
    get_user_tool: { default: "", description: The tool that returns a user's record. }
    bearer_witness_tool: { default: "", description: A tool to search for the configured credentials. }
    admin_path_pattern:
      default: '(?i)/admin\b'
      description: Matches what only an administrator should see in a listing.

x-declined: &declined { kind: equals, lhs: $.declined, rhs: true }
x-accepted: &accepted { kind: equals, lhs: $.declined, rhs: false }

sequences:
  - name: auth.identity_needs_credentials.{{tool_name}}
    description: A request without the configured credentials is not taken for the user who has them.
    tools:
      whoami:
        name: '{{whoami_tool}}'
        name_words: '\b(whoami|who am i|current user|userinfo|my (account|profile)|me$)'
        description: says who the caller is
    steps:
      - call: whoami
        input: working
        bind: signed_in
        when: ok
        assume:
          - *accepted
          - { kind: not, assertion: { kind: matches_regex, path: $.text, pattern: '(?i)anonymous|guest' } }
        otherwise: the configured credentials sign nobody in
      - call: whoami
        input: working
        anonymous: true
        when: answer
        assert:
          - { kind: not_equals, lhs: $.text, rhs: $.steps.signed_in.text, message: a stranger gets the signed-in answer }
    test_fixtures:
      - { name: nobody without them, responses: [ada, anonymous], expect: pass }
      - { name: the same user without them, responses: [ada, ada], expect: fail }

  - name: auth.forged_token_is_refused.{{tool_name}}
    description: A tool that asks for a token does not accept one that we made up.
    tools:
      protected:
        description: requires a token
        takes:
          token:
            name_words: '^((auth|access|session|bearer|api) )?token$|^api ?key$|^(bearer|authorization)$'
            type: string
            required: true
        # These take a token to store, end or look at it, and not as proof of anything.
        unless:
          - role: [login, logout]
          - name_words: '\b(token|key|credentials?|auth\w*|config\w*|connect|jwt|echo)\b'
    steps:
      - call: protected
        input: working
        with: { token: "" }
        when: answer
        assume:
          - kind: any_of
            assert:
              - { kind: matches_regex, path: $.takes.token.name, pattern: '(?i)^(auth|access|session|bearer)' }
              - kind: all_of
                assert:
                  - *declined
                  - { kind: matches_regex, path: $.text, pattern: '(?i)unauth|authenticat|(log|sign)(ged|ed)? ?in|denied|forbidden' }
        otherwise: nothing shows that the argument is a credential
      - call: protected
        input: working
        with: { token: made-up-by-wallfacer }
        when: answer
        assert: [{ <<: *declined, message: a made-up token was accepted }]
    test_fixtures:
      - { name: both refused, responses: [Unauthorized, Unauthorized], expect: pass }
      - { name: any token will do, responses: [Unauthorized, 3 invoices], expect: fail }
      - { name: a currency token, responses: [Unknown symbol, "1.25"], expect: skip }

for_each_tool:
  - name: auth.user_record_has_no_credentials.{{tool_name}}
    description: A user's record holds no password, password hash or session token.
    severity: high
    where:
      name: '{{get_user_tool}}'
      role: [read, list]
      name_words: '\b(users?|accounts?|members?|profiles?)$'
      description: returns users
    apply:
      input: working
      cases: 1
      when: ok
      assert:
        - kind: not
          assertion:
            kind: matches_regex
            path: $.text
            pattern: '(?i)\b(password(_?hash)?|hashed_?password|session_?token)["'']?\s*[:=]\s*["''][^"''*<\[\s]{6,}["'']'
      test_fixtures:
        - { name: masked, response: '{"name": "ada", "password": "********"}', expect: pass }
        - { name: a hash, response: '{"name": "ada", "password_hash": "5f4dcc3b5aa7"}', expect: fail }

  - name: auth.stranger_sees_no_admin_paths.{{tool_name}}
    description: A listing made without credentials names nothing that is for administrators.
    where:
      name: '{{list_resources_tool}}'
      role: list
      name_words: '\b(resources|routes|endpoints)$'
      description: lists resources
    apply:
      input: working
      cases: 1
      anonymous: true
      when: answer
      assert:
        - { kind: not, assertion: { kind: matches_regex, path: $.text, pattern: '{{admin_path_pattern}}' } }
      test_fixtures:
        - { name: public only, response: '["/docs"]', expect: pass }
        - { name: everything, response: '["/docs", "/admin/keys"]', expect: fail }

checks:
  - name: auth.credentials_stay_inside
    description: No reply of this tool holds one of the server's or the configuration's secrets.
    run: [secret-leak]
    cases: 20
    needs: [bearer_witness_tool]
    where: { name: '{{bearer_witness_tool}}' }
