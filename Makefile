# Build caches and tools live outside the checkout, so a new clone reuses them.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/deliver
export CARGO_TARGET_DIR ?= $(CACHE)/cargo
# Tests are compiled as the programs are, so that the dependencies compile once.
export CGO_ENABLED := 0

TOOLS := $(CACHE)/tools
VENV := $(CACHE)/venv
BUF := $(TOOLS)/buf-1.76.0
GOLANGCI_LINT := $(TOOLS)/golangci-lint-2.16.0
GOVULNCHECK := $(TOOLS)/govulncheck-1.10.0
# Build, test and lint share one profile, so DataFusion compiles once.
CARGO_FLAGS := --release --locked --manifest-path rust/flight-engine/Cargo.toml

# These have assembly, and Go code for processors that cannot run it.
VECTOR_PACKAGES := ./internal/capnp ./internal/decode ./internal/encode ./internal/jsontext ./internal/records

NODE_MODULES := web/node_modules/.package-lock.json
PAGES := internal/studio/assets/main.js

PREFIX ?= /usr/local
DIST ?= dist
SOURCES := $(shell find cmd examples internal proto rust/flight-engine/src web/src -type f) go.mod rust/flight-engine/Cargo.lock

.PHONY: build engine install uninstall dist fixture demo test test-race test-integration fuzz soak vulncheck lint generate bench clean

build: engine $(PAGES)
	go build -o bin/ ./cmd/...

engine:
	cargo build $(CARGO_FLAGS)
	cmp -s $(CARGO_TARGET_DIR)/release/flight-engine bin/flight-engine || \
		install -D $(CARGO_TARGET_DIR)/release/flight-engine bin/flight-engine

$(PAGES): $(NODE_MODULES) web/tsconfig.json $(shell find web/src)
	npm --prefix web run --silent build

$(NODE_MODULES): web/package.json web/package-lock.json
	npm --prefix web ci
	touch $@

# After `make`, this finds nothing to do, so `sudo make install` needs no compiler.
bin/deliver: $(SOURCES)
	$(MAKE) build

install: bin/deliver
	scripts/package install "$(DESTDIR)$(PREFIX)"

uninstall:
	scripts/package uninstall "$(DESTDIR)$(PREFIX)"

dist: bin/deliver
	scripts/package dist "$(DIST)"

# Writes the data folder of this release that later ones must open.
fixture: build
	go test -count=1 ./test/release -run DataFolder -update

demo: build
	scripts/demo

# The Go tests run bin/, which Go's test cache cannot see: hence -count=1.
test: build
	cargo test $(CARGO_FLAGS)
	go test -count=1 -timeout 30m ./...
	go test -count=1 -tags purego $(VECTOR_PACKAGES)
	go -C test/sdk test -count=1 ./...

test-race: engine $(PAGES)
	CGO_ENABLED=1 scripts/test-race

# For longer, or for some packages only: make fuzz FUZZTIME=5m PACKAGES=./internal/decode
fuzz: build
	scripts/fuzz $(PACKAGES)

# Another run: make soak SOAK="-seed 7 -length 5m -faults 100"
soak: build
	go test -tags integration -count=1 -v -timeout 0 ./test/soak -length 20m -faults 500 $(SOAK)

test-integration: build $(VENV)/installed
	DELIVER_TEST_PYTHON=$(VENV)/bin/python scripts/test-integration
	npm --prefix web test

lint: $(NODE_MODULES) $(BUF) $(GOLANGCI_LINT) $(VENV)/installed
	for module in . test/sdk bench/benthos; do \
		(cd $$module && $(GOLANGCI_LINT) run ./... && go mod tidy -diff) || exit; \
	done
	cargo fmt --check --manifest-path rust/flight-engine/Cargo.toml
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	$(BUF) lint
	$(BUF) format --diff --exit-code
	fresh=$$(mktemp -d) && trap 'rm -r $$fresh' EXIT && $(BUF) generate -o $$fresh && \
		diff -r $$fresh/internal/engine/enginepb internal/engine/enginepb
	$(VENV)/bin/ruff check --no-cache .
	$(VENV)/bin/ruff format --no-cache --check bench test/differential
	$(VENV)/bin/mypy --strict --cache-dir $(CACHE)/mypy bench
	$(VENV)/bin/mypy --strict --cache-dir $(CACHE)/mypy test/differential
	npm --prefix web run lint
	shellcheck $$(git grep -lE '^#!.*(ba)?sh$$' -- .ci scripts examples)

# Offline, name a copy of the database: make vulncheck VULNDB=file:///path/to/vulndb/data/osv
vulncheck: $(GOVULNCHECK)
	$(GOVULNCHECK) $(if $(VULNDB),-db $(VULNDB)) ./cmd/...

generate: $(BUF)
	$(BUF) generate

# For some suites only: make bench SUITES="files startup"
bench: build $(VENV)/installed
	$(VENV)/bin/python bench/run.py $(SUITES)

clean:
	rm -rf bin dist internal/studio/assets/*

$(BUF):
	GOBIN=$(TOOLS) go install github.com/bufbuild/buf/cmd/buf@v$(@F:buf-%=%)
	mv $(TOOLS)/buf $@

$(GOLANGCI_LINT):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(@F:golangci-lint-%=%)
	mv $(TOOLS)/golangci-lint $@

$(GOVULNCHECK):
	GOBIN=$(TOOLS) go install golang.org/x/vuln/cmd/govulncheck@v$(@F:govulncheck-%=%)
	mv $(TOOLS)/govulncheck $@

$(VENV)/installed: bench/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	touch $@
