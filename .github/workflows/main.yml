# Runs `verify` and `verify --reference` on main, and checks that a push lost nothing that main held before.
name: Main

on:
  push:
    branches: [main]

permissions: {}

jobs:
  verify:
    name: Verify main
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read # to clone
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - name: Install the verifier
        run: pip install '.'
      - name: Verify it
        run: registry verify --rev HEAD --github
      - name: Verify it through other libraries
        run: registry verify --rev HEAD --github --reference
      - name: Check the history
        if: ${{ !github.event.created }}
        env:
          BEFORE: ${{ github.event.before }}
        run: registry verify --rev HEAD --github --since "$BEFORE"
