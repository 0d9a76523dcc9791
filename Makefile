# npm installs the pinned Node, so the system's only has to run npm.
BIN := $(CURDIR)/node_modules/.bin
NODE := "$(BIN)/node"
INSTALLED := node_modules/.package-lock.json
export PATH := $(BIN):$(PATH)

.PHONY: help build generate lint test up demo down images bench soak
build generate lint test up demo down images bench soak: $(INSTALLED)

help: ## List these commands
	@awk -F ':.*## ' 'NF == 2 { printf "  make %-9s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/holdfast, the gateway and the workers
	$(NODE) scripts/build.ts
	$(NODE) runtime-image/build.ts

generate: ## Write the CRDs, JSON schemas and reference page from the zod schemas
	$(NODE) scripts/generate.ts

lint: build ## Check style, formatting and types
	$(NODE) "$(BIN)/eslint" .
	$(NODE) "$(BIN)/prettier" --check --log-level warn .
	$(NODE) "$(BIN)/tsc"

test: build ## Run every test; ONLY=<pattern> picks files
	$(NODE) e2e/main.ts test $(ONLY)

up: ## Start the local cluster and load the images into it
	$(NODE) e2e/main.ts up

demo: ## Run an agent on the local cluster, and leave it running
	$(NODE) e2e/main.ts demo

down: ## Remove the local cluster, with its volumes and the demo's wallets
	$(NODE) e2e/main.ts down

images: build ## Push the images to REGISTRY=<host/path> and print their digests
	$(NODE) e2e/main.ts push $(REGISTRY)

bench: build ## Measure Holdfast beside the alternatives; ONLY=<row> picks one, ONLY=all adds the slow ones
	$(NODE) e2e/bench/main.ts $(ONLY)

soak: build ## Inject faults for 30 minutes; SEED=<number> repeats a run
	$(NODE) e2e/soak/main.ts $(SEED)

$(INSTALLED): package-lock.json
	npm $(if $(wildcard node_modules),install --no-save,ci) --no-audit --no-fund
	@touch $@
