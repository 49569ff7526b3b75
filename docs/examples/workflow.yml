name: Runtime verification
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  security-events: write

jobs:
  crv:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      # The results of the latest run on main.
      - uses: actions/cache/restore@v4
        with:
          path: crv-results
          key: crv-${{ github.run_id }}
          restore-keys: crv-
      - run: if [ -d crv-results ]; then mv crv-results crv-baseline; fi
      - id: crv
        uses: ./tools/crv # A checkout of crv. Or name its repository: OWNER/crv@REF.
        with:
          command: mvn -B test
          baseline: crv-baseline
          fail-on: ${{ github.event_name == 'push' && 'never' || 'new' }}
      - if: ${{ !cancelled() && steps.crv.outputs.sarif }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.crv.outputs.sarif }}
      - if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: crv-results
          key: crv-${{ github.run_id }}
