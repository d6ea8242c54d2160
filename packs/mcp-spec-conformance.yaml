version: 3
metadata:
  name: mcp-spec-conformance
  description: The server keeps to the revision of the protocol that it negotiated.
  tags: [protocol]

checks:
  - name: mcp-spec.protocol
    description: Every method, odd envelopes and each revision are tried, and the exact bytes of the replies are judged.
    run: [protocol]

  - name: mcp-spec.results
    description: Results satisfy their `outputSchema`, and stdout carries nothing but messages.
    run: [output-schema, stdout-noise]
    cases: 20
