# Publishes every permalink on GitHub Pages, at the baseUrl in records/registry.json.
# It needs Pages' source set to GitHub Actions. GitHub stops the schedule after 60 days with no
# activity in the repository: enable the workflow again then.
name: Pages

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 4 * * 1" # "not re-observed recently" depends on the day
  workflow_dispatch:

permissions: {}

concurrency:
  group: pages

jobs:
  export:
    name: Export the site
    runs-on: ubuntu-latest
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
        run: pip install '@VERIFIER@'
      - name: Export it
        run: registry export site "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          path: ${{ runner.temp }}/site

  deploy:
    name: Deploy it
    needs: export
    runs-on: ubuntu-latest
    permissions:
      pages: write # to publish
      id-token: write # to prove where the files came from
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
