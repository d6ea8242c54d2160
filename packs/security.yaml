version: 3
metadata:
  name: security
  description: Seven security packs in one. It takes the parameters of them all.
  tags: [security]
  extends: [auth, authorization, path-traversal, injection-sql, injection-shell, prompt-injection, secrets-leakage]
