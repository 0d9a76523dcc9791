name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      # As root, so that the sealing and sandbox tests can mount. The runner has a Docker engine, so the cluster is kind.
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run
