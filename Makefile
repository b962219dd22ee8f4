GOLANGCI_LINT ?= golangci-lint
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: build dist test race lint demo bench soak generate fuzz state-fixtures

# The binary, in bin/.
build:
	CGO_ENABLED=0 go build -trimpath -o bin/director ./cmd/director

# Archives, packages and checksums, in dist/. make dist PLATFORMS=linux/amd64 builds for one.
dist:
	deploy/dist.sh $(PLATFORMS)

# Every test. They get and start their own servers, so the first run downloads.
test:
	go test -timeout 30m ./...

# The tests under the race detector, which director and its plugins then have too. Tests kill those, so reports go to files.
RACED ?= ./...
race:
	@reports=$$(mktemp -d); GORACE="log_path=$$reports/race atexit_sleep_ms=0" go test -race -count 1 -timeout 90m $(ARGS) $(RACED); \
		status=$$?; find "$$reports" -type f -exec cat {} + | grep '' && status=1; rm -r "$$reports"; exit $$status

# Needs golangci-lint v2. .ci/run installs the version that CI uses.
lint:
	$(GOLANGCI_LINT) run ./...

# Mirrors a real MongoDB into a real OpenSearch, live, and cleans up.
demo:
	@go run ./cmd/demo

# make bench MONSTACHE=/path/to/monstache ARGS='-only copy-medium -runs 5'
bench:
	@go run ./cmd/bench $(if $(MONSTACHE),-monstache '$(MONSTACHE)') $(ARGS)

# Mixed traffic under random faults, for 30 minutes. make soak ARGS='-seed 7 -duration 5m'
soak:
	go test -count 1 -timeout 0 -v ./cmd/director/tests/soak -duration 30m $(ARGS)

# Code, schemas and reference pages that are generated and committed.
generate:
	go generate ./...

# Each fuzz target in turn. make fuzz FUZZTIME=5m FUZZED=./plugins/codec narrows and lengthens it.
FUZZTIME ?= 30s
FUZZED ?= ./...
fuzz:
	@set -e; for dir in $$(go list -f '{{.Dir}}' $(FUZZED)); do \
		for target in $$(grep -hos '^func Fuzz[A-Za-z0-9]*' "$$dir"/*_test.go | cut -c6-); do \
			echo "$$target"; go test "$$dir" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME); \
		done; \
	done

# The state folder and export of a new format version, from real runs. It replaces none.
state-fixtures:
	go test ./cmd/director/tests/mirror -count 1 -run TestWriteStateFixtures -state-fixtures $(CURDIR)/director/state/storetest/testdata
