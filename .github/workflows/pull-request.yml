# Judges a pull request with the verifier, the trust and the workflow of its base branch.
# The change is fetched as data. It is never checked out, installed or run.
name: Pull request

# Under `pull_request`, a change could edit this file and pass itself. On a public repository,
# GitHub blocks this event unless an Actions policy allows it.
on: # zizmor: ignore[dangerous-triggers]
  pull_request_target:
    branches: [main]

permissions: {}

concurrency:
  group: pull-request-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  verify:
    name: Verify the change
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read # to clone
    outputs:
      needs-maintainer: ${{ steps.verify.outputs.needs-maintainer }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: main
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - name: Install the verifier
        run: pip install '.'
      - name: Fetch the change
        env:
          NUMBER: ${{ github.event.pull_request.number }}
        run: git fetch --no-tags origin "refs/pull/$NUMBER/head"
      - name: Judge it
        id: verify
        env:
          CHANGE: ${{ github.event.pull_request.head.sha }}
        run: |
          code=0
          registry verify --base HEAD --rev "$CHANGE" --github --summary "$GITHUB_STEP_SUMMARY" || code=$?
          if [ "$code" = 3 ]; then
            echo "needs-maintainer=true" >> "$GITHUB_OUTPUT"
          else
            exit "$code"
          fi

  # This waits for a reviewer of the `maintainers` environment, and is skipped when none is needed.
  approve:
    name: A maintainer's approval
    needs: verify
    if: needs.verify.outputs.needs-maintainer == 'true'
    runs-on: ubuntu-latest
    environment: maintainers
    steps:
      - name: Approved
        run: echo "A maintainer has approved what the summary lists."
