name: wallfacer

on:
  pull_request:
  push:
    branches: [main, master]

permissions:
  # The upload of SARIF needs this in a private repository.
  actions: read
  contents: read
  security-events: write

jobs:
  wallfacer:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5

      # Install and build whatever the command in wallfacer.toml needs.
      - if: hashFiles('package-lock.json') != ''
        run: npm ci && npm run build --if-present
      - if: hashFiles('uv.lock') != ''
        run: pipx install uv && uv sync
      - if: hashFiles('uv.lock') == '' && hashFiles('requirements.txt', 'pyproject.toml') != ''
        run: |
          python3 -m venv .venv
          if [ -f requirements.txt ]; then .venv/bin/pip install -r requirements.txt; else .venv/bin/pip install -e .; fi
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"

      # Ubuntu denies user namespaces by default, and the full sandbox needs them.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        continue-on-error: true

      - id: wallfacer
        uses: ./.github/actions/wallfacer

      # Code scanning is not enabled in every repository, and the step above already fails on a finding.
      - if: ${{ !cancelled() && steps.wallfacer.outputs.findings-sarif != '' }}
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.wallfacer.outputs.findings-sarif }}
