# Copy this to .github/workflows/planctl.yml in the repository of plans.
name: planctl
on:
  pull_request:
  push:
    branches: [main] # the one that the daemon follows

permissions:
  contents: read
  pull-requests: write

env:
  PLANS: .
  RELEASE: latest # pin it to the daemon's version
  PULL_REQUEST: ${{ github.event.pull_request.number }}

jobs:
  # Needs no credentials. A fork's token cannot comment, so its result is in the job's summary only.
  offline:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      # This is the pull request merged into its base, which is thus the first parent.
      - uses: actions/checkout@v5
        with: {fetch-depth: 2, persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: go install "github.com/planctl/planctl/cmd/planctl@$RELEASE"
      - name: Compare with the base
        env:
          GH_TOKEN: ${{ github.token }}
          FROM_FORK: ${{ github.event.pull_request.head.repo.full_name != github.repository }}
        run: |
          status=0
          planctl diff "$PLANS" --base HEAD^1 -o markdown >"$RUNNER_TEMP/diff.md" || status=$?
          cat "$RUNNER_TEMP/diff.md" >>"$GITHUB_STEP_SUMMARY"
          if [ "$FROM_FORK" != true ] && [ -s "$RUNNER_TEMP/diff.md" ]; then
            gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/diff.md"
          fi
          [ "$status" -le 1 ]

  # Reads the sites. Its digest holds after the merge, as it is taken of the merged plans with their whole history.
  # Give it the daemon's --age-key and --secrets-dir, if that has any.
  live:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest # or a runner that reaches the sites
    environment: planctl # holds the secret CLOUDS_YAML, and can ask for a review first
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: go install "github.com/planctl/planctl/cmd/planctl@$RELEASE"
      - name: Compare with the sites
        env:
          GH_TOKEN: ${{ github.token }}
          CLOUDS_YAML: ${{ secrets.CLOUDS_YAML }}
        run: |
          export OS_CLIENT_CONFIG_FILE="$RUNNER_TEMP/clouds.yaml"
          (umask 077 && printf '%s\n' "$CLOUDS_YAML" >"$OS_CLIENT_CONFIG_FILE")
          status=0
          planctl diff "$PLANS" -o markdown >"$RUNNER_TEMP/diff.md" || status=$?
          if [ -s "$RUNNER_TEMP/diff.md" ]; then
            gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/diff.md"
          fi
          [ "$status" -le 1 ]

  # Passes once the daemon has converged at the pushed commit. It runs if the variable DAEMON_URL is set.
  landed:
    if: github.event_name == 'push' && vars.DAEMON_URL != ''
    runs-on: ubuntu-latest # or a runner that reaches the daemon
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: go install "github.com/planctl/planctl/cmd/planctl@$RELEASE"
      - name: Wait for the daemon
        env:
          DAEMON_URL: ${{ vars.DAEMON_URL }}
          DAEMON_TOKEN: ${{ secrets.DAEMON_TOKEN }}
        run: |
          (umask 077 && printf '%s\n' "$DAEMON_TOKEN" >"$RUNNER_TEMP/daemon-token")
          planctl wait "$PLANS" --server "$DAEMON_URL" --token-file "$RUNNER_TEMP/daemon-token" --timeout 50m
