name: Sign
on:
  push:
    branches: [main]
concurrency: sign
permissions:
  contents: write
jobs:
  sign:
    runs-on: ubuntu-24.04
    # Keep the publisher's wallet in an environment that only main may use.
    environment: publisher
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      # The tarball or git URL of the release that the cluster runs.
      - run: npm install --global "$PACKAGE"
        env:
          PACKAGE: ${{ vars.HOLDFAST_PACKAGE }}
      - run: |
          export HOLDFAST_WALLET="$RUNNER_TEMP/wallet.json"
          (umask 077 && printf '%s' "$WALLET" >"$HOLDFAST_WALLET")
          git config user.name publisher
          git config user.email publisher@example.com
          ./sign.sh
        env:
          WALLET: ${{ secrets.HOLDFAST_WALLET }}
          HOLDFAST_PASSPHRASE: ${{ secrets.HOLDFAST_PASSPHRASE }}
