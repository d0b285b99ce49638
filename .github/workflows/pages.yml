# Builds the book at full scale and publishes it. In the repository's settings, set the source of
# Pages to "GitHub Actions".
name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: true

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # Each result is stored under a digest of its code, so any earlier cache is safe to restore.
      - uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/wordcues-cache
          key: results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: results-
      - name: Build the book
        env:
          WORDCUES_CACHE: ${{ runner.temp }}/wordcues-cache
        run: |
          mkdir -p "$WORDCUES_CACHE"
          find "$WORDCUES_CACHE" -type f -mtime +30 -delete
          make book
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: ${{ runner.temp }}/wordcues-cache
          key: results-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-pages-artifact@v4
        with:
          path: _build/html

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
