# A controlled operator's rerun. The job that executes a record's code has no credentials, and the
# job that signs executes none. The result is a file for `registry submit`.
name: Rerun on an H100

on:
  workflow_dispatch:
    inputs:
      digests:
        description: The runs to rerun, separated by spaces
        required: true

permissions: {}

jobs:
  prepare:
    name: Write the job
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    permissions:
      contents: read # to clone
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - name: Install the verifier
        run: pip install '@VERIFIER@'
      - name: Write it
        env:
          DIGESTS: ${{ inputs.digests }}
        run: |
          read -ra digests <<< "$DIGESTS"
          registry job --out "$RUNNER_TEMP/job" -- "${digests[@]}"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: job
          path: ${{ runner.temp }}/job

  measure:
    name: Measure
    needs: prepare
    runs-on: [self-hosted, h100]
    timeout-minutes: 720
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: job
          path: ${{ runner.temp }}/job
      - name: Run the job
        working-directory: ${{ runner.temp }}/job
        timeout-minutes: 700 # the job's own timeout would skip the upload
        run: python3 rerun_h100.pyz job.json --out result.json --budget 690m
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ always() }}
        with:
          name: result
          path: ${{ runner.temp }}/job/result.json

  sign:
    name: Sign
    needs: [prepare, measure]
    if: ${{ !cancelled() && needs.prepare.result == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      contents: read # to clone
      id-token: write # to sign keylessly
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - name: Install the verifier
        run: pip install '@VERIFIER@'
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: job
          path: ${{ runner.temp }}/job
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: result
          path: ${{ runner.temp }}/result
      - name: Check and sign the result
        run: >-
          registry attest "$RUNNER_TEMP/result/result.json" --job "$RUNNER_TEMP/job/job.json"
          --out "$RUNNER_TEMP/reproduction.json"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: reproduction
          path: ${{ runner.temp }}/reproduction.json
