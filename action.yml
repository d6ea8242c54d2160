name: wallfacer
description: Fuzzes an MCP server for a bounded number of calls, and fails on a finding.

inputs:
  config:
    description: The configuration file. By default, wallfacer.toml is looked up as on the command line.
    default: ""
  pack:
    description: Rule packs to run, separated by commas or spaces, in place of those that apply by default.
    default: ""
  pack-all:
    description: Whether to run every rule pack.
    default: "false"
  format:
    description: The format of the log, which is one of human, json, sarif and junit.
    default: human

outputs:
  findings-sarif:
    description: The path of the SARIF report, whatever the format of the log. Empty unless the gate ran to its end.
    value: ${{ steps.run.outputs.sarif }}

runs:
  using: composite
  steps:
    # `wallfacer init --ci` puts the source beside this file as an archive. In wallfacer's repository it lies open.
    - id: source
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        if [[ -f wallfacer-source.zip ]]; then
          unzip -qo wallfacer-source.zip -d "$RUNNER_TEMP/wallfacer-source"
          cd "$RUNNER_TEMP/wallfacer-source"
        fi
        digest=$(find Cargo.* corpus-seeds engine harness packs -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        printf '%s\n' "key=$ImageOS-$RUNNER_ARCH-${digest%% *}" "path=$PWD" >> "$GITHUB_OUTPUT"

    # Saved at once, since a job that fails on a finding does not save its caches at the end.
    - id: binary
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/wallfacer/bin
        key: wallfacer-binary-${{ steps.source.outputs.key }}
    - if: steps.binary.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ steps.source.outputs.path }}
      run: |
        cargo install --locked --path harness --root "$RUNNER_TEMP/wallfacer" --target-dir "$RUNNER_TEMP/wallfacer-build"
    - if: steps.binary.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/wallfacer/bin
        key: wallfacer-binary-${{ steps.source.outputs.key }}

    # Only what the search has learned is cached. Findings are not, since one that was deleted would come back.
    - id: learned
      shell: bash
      env:
        GATE: ${{ github.workflow }} ${{ github.job }} ${{ toJSON(matrix) }} ${{ inputs.config }} ${{ inputs.pack }} ${{ inputs.pack-all }}
      run: |
        digest=$(sha256sum <<< "$GATE")
        echo "key=wallfacer-corpus-${digest%% *}" >> "$GITHUB_OUTPUT"
    - id: corpus
      uses: actions/cache/restore@v4
      with:
        path: |
          .wallfacer/fuzz_corpus
          .wallfacer/api-replies.json
        key: ${{ steps.learned.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.learned.outputs.key }}-

    - id: run
      shell: bash
      env:
        CONFIG: ${{ inputs.config }}
        FORMAT: ${{ inputs.format }}
        PACK: ${{ inputs.pack }}
        PACK_ALL: ${{ inputs.pack-all }}
      run: |
        sarif=$(mktemp -d -p "$RUNNER_TEMP")/wallfacer.sarif
        flags=(--format "$FORMAT" --report "sarif=$sarif")
        if [[ -n $CONFIG ]]; then flags+=(--config "$CONFIG"); fi
        if [[ $PACK_ALL == true ]]; then
          flags+=(--pack-all)
        else
          for pack in ${PACK//,/ }; do flags+=(--pack "$pack"); done
        fi
        status=0
        "$RUNNER_TEMP/wallfacer/bin/wallfacer" ci "${flags[@]}" || status=$?
        # A run that could not test, or did not finish, must not close the alerts of earlier ones. With a finding, it exits 1 too.
        if ((status < 2)) && grep -q '^ *"executionSuccessful": true' "$sarif"; then
          echo "sarif=$sarif" >> "$GITHUB_OUTPUT"
        fi
        exit "$status"

    - if: ${{ !cancelled() && steps.run.outputs.sarif != '' }}
      uses: actions/cache/save@v4
      with:
        path: |
          .wallfacer/fuzz_corpus
          .wallfacer/api-replies.json
        key: ${{ steps.corpus.outputs.cache-primary-key }}
