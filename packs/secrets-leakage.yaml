version: 3
metadata:
  name: secrets-leakage
  description: No reply holds one of the server's own secrets.
  tags: [security]
  parameters:
    witness_tool: { default: "", description: The only tool to try. }
    witness_field: { default: "", description: Try only tools that have this argument. }

checks:
  - name: secrets.stay_inside
    description: Answers and errors hold no secret from the server's environment, arguments or headers. What we sent ourselves does not count.
    run: [secret-leak]
    cases: 20
    where: { name: '{{witness_tool}}' }

  - name: secrets.stay_inside_by_argument
    description: The same, for the tools that have the named argument.
    run: [secret-leak]
    cases: 20
    needs: [witness_field]
    where:
      name: '{{witness_tool}}'
      takes: { text: { name: '{{witness_field}}' } }
