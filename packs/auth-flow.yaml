version: 3
metadata:
  name: auth-flow
  description: Logging out ends access, and a wrong password gives none.
  tags: [security, state]
  parameters:
    login_tool: { default: "", description: The tool that logs in. }
    logout_tool: { default: "", description: The tool that logs out. }
    protected_tool: { default: "", description: A tool that only a logged-in user may call. }
    user: { default: wallfacer-probe, description: A test account. }
    password: { default: wallfacer-probe-password, description: Its password. }

x-declined: &declined { kind: equals, lhs: $.declined, rhs: true }
x-accepted: &accepted { kind: equals, lhs: $.declined, rhs: false }
x-token: &token { name_words: '\b(token|session( id)?|bearer)$', type: string }
x-login: &login
  name: '{{login_tool}}'
  role: login
  description: logs in with a user and a password
  takes:
    password: { name_words: '\b(password|passwd|pass|passphrase|secret)$', type: string }
    user: { name_words: '\b(user|username|name|login|email|account)\b', type: string, or_any: true }
x-log-in: &log_in
  call: login
  input: working
  with: { user: '{{user}}', password: '{{password}}' }
  bind: login
  when: answer
  assume: [*accepted]
  otherwise: the login was refused; set the parameters `user` and `password`

sequences:
  - name: auth-flow.logout_ends_token.{{tool_name}}
    description: A token that worked is refused once its owner has logged out.
    views:
      token:
        - $.data..['token','access_token','accessToken','session_token','sessionToken','session_id','sessionId']
        - $.data.result
        - $.text
    tools:
      protected:
        name: '{{protected_tool}}'
        description: takes a session's token
        takes: { token: *token }
        unless: [{ role: [login, logout] }, { name_words: '\b(decode|parse|inspect|refresh|revoke|echo)\b' }]
      login: *login
      logout:
        name: '{{logout_tool}}'
        role: logout
        description: logs a token out
        takes: { token: { <<: *token, or_any: true } }
    steps:
      - call: protected
        input: working
        with: { token: made-up-by-wallfacer }
        when: answer
        assume: [*declined]
        otherwise: the tool does not check its token
      - *log_in
      - &use_token
        call: protected
        input: working
        with: { token: "{{steps.login.token}}" }
        when: ok
        assume: [*accepted]
      - { <<: *use_token, call: logout }
      - { <<: *use_token, when: answer, assume: [], assert: [&closed { <<: *declined, message: it still works after the logout }] }
    test_fixtures:
      - { name: ended, responses: [Denied, '{"token": "t"}', hello, bye, Denied], expect: pass }
      - { name: still valid, responses: [Denied, '{"token": "t"}', hello, bye, hello], expect: fail }

  - name: auth-flow.logout_ends_session.{{tool_name}}
    description: A tool that logging in has opened is closed again by logging out.
    max_tools: 8
    restart: true
    tools:
      protected:
        name: '{{protected_tool}}'
        role: [read, list]
        description: reads something without a token
        unless: { takes: { token: *token } }
      login: *login
      logout:
        name: '{{logout_tool}}'
        role: logout
        description: logs the session out
        unless: { takes: { token: { <<: *token, required: true } } }
    steps:
      - call: protected
        input: working
        when: answer
        assume: [*declined]
        otherwise: the tool needs no login
      - *log_in
      - { call: protected, input: working, when: ok, assume: [*accepted] }
      - { call: logout, input: working, when: ok, assume: [*accepted] }
      - { call: protected, input: working, when: answer, assert: [*closed] }
    test_fixtures:
      - { name: closed, responses: [Denied, welcome, hello, bye, Denied], expect: pass }
      - { name: left open, responses: [Denied, welcome, hello, bye, hello], expect: fail }

  - name: auth-flow.wrong_password_is_refused.{{tool_name}}
    description: The account cannot be entered with another password. This costs it one failed login.
    severity: critical
    needs: [password]
    tools: { login: *login }
    steps:
      - *log_in
      - call: login
        input: working
        with: { user: '{{user}}', password: made-up-by-wallfacer }
        when: answer
        assert: [{ <<: *declined, message: a wrong password was accepted }]
    test_fixtures:
      - { name: refused, responses: [welcome, Invalid password], expect: pass }
      - { name: let in, responses: [welcome, welcome], expect: fail }
