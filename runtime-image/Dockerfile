# What a harness pod runs: the gateway, and the workers that it starts. The context is the checkout, after `make build`.
ARG BASE=node:24-bookworm-slim

# koffi, through which the gateway makes system calls, has native code and cannot be bundled.
FROM ${BASE} AS native
WORKDIR /native
COPY package.json package-lock.json .npmrc ./
RUN node -e 'const { packages } = require("./package-lock.json"); \
  const dependencies = { koffi: packages["node_modules/koffi"].version }; \
  fs.writeFileSync("package.json", JSON.stringify({ type: "module", dependencies }))' \
  && npm install --ignore-scripts --no-audit --no-fund

FROM ${BASE}
# Sealing and sandboxes; ripgrep for the search tools; the rest for chat's shell. npm could only install things.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends \
    bubblewrap e2fsprogs fuse3 gocryptfs mount util-linux ripgrep diffutils file jq procps tini \
  && rm -rf /var/lib/apt/lists/* /usr/local/lib/node_modules /opt/yarn* \
  && rm -f /usr/local/bin/npm /usr/local/bin/npx /usr/local/bin/corepack /usr/local/bin/yarn*
COPY --from=native /native/package.json /opt/holdfast/package.json
COPY --from=native /native/node_modules /opt/holdfast/node_modules

COPY dist/worker /opt/holdfast/worker
RUN node /opt/holdfast/worker/prepare.js \
  && ! find / -xdev \( -iname AGENTS.md -o -iname CLAUDE.md \) -print | grep .

COPY dist/gateway /opt/holdfast/gateway
# Node reaps only its own children, and every stopped sandbox leaves an orphan.
CMD ["tini", "--", "node", "--disable-sigusr1", "--max-semi-space-size=8", "--heap-growing-percent=25", \
  "/opt/holdfast/gateway/main.js"]
