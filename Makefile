GO ?= go
PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
GOLANGCI_LINT ?= golangci-lint
# What test, race and fuzz cover, and more flags for go test.
PACKAGES ?= ./...
TESTFLAGS ?=
FUZZTIME ?= 5s
BENCHFLAGS ?=
# The packages with tests for make stress.
STRESSED ?= ./internal/conformance ./internal/server/e2e
# The passes of test-backends. internal/conformance/doc.go describes them.
BACKENDS ?= docker podman vm vm-9p
# What dist builds, and the time of its files.
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
PROGRAMS ?= paddock paddockd
SOURCE_DATE_EPOCH ?= $(or $(shell git log -1 --format=%ct 2>/dev/null),0)

# Paddock is pure Go and static. Only the race detector needs a C compiler.
export CGO_ENABLED = 0

BUILD = $(GO) build -trimpath -ldflags '-X main.release=$(VERSION)'
TEST = $(GO) run ./internal/testreport $(GO) test -json -count=1 -timeout=60m $(TESTFLAGS)

# The packages that need none of the server's libraries, which take minutes to compile for each set of flags.
LIGHT = $$($(GO) list -f '{{.ImportPath}} {{.Deps}} {{.TestImports}} {{.XTestImports}}' $(PACKAGES) | awk '!/paddock\/internal\/server|anthropic-sdk-go|openai-go/ { print $$1 }')

.PHONY: build paddock paddockd guests cross dist install install-paddock install-paddockd install-guests test test-postgres test-backends test-kubernetes test-old-kernel race race-server lint lint-pi console lint-console fuzz stress bench clean

build: paddock paddockd

paddock paddockd:
	$(BUILD) -o bin/$@ ./cmd/$@

# The guests that a container needs on a host that is not Linux.
guests:
	GOOS=linux GOARCH=amd64 $(BUILD) -o bin/paddock-linux-amd64 ./cmd/paddock
	GOOS=linux GOARCH=arm64 $(BUILD) -o bin/paddock-linux-arm64 ./cmd/paddock

# Checks that all but the server compiles for other systems.
cross:
	export GOOS=linux GOARCH=arm64; $(GO) build $(LIGHT)
	export GOOS=darwin GOARCH=arm64; $(GO) build $(LIGHT) && $(GO) vet $(LIGHT)

# The release archives, which docs/install.md describes.
dist:
	$(GO) run ./packaging/dist -go '$(GO)' -version '$(VERSION)' -date '$(SOURCE_DATE_EPOCH)' -targets '$(TARGETS)' -programs '$(PROGRAMS)'

install: install-paddock

# A Mac cannot run the server, and its containers need a guest.
ifeq ($(shell uname -s),Darwin)
install-paddock: install-guests
else
install: install-paddockd
endif

install-guests: guests
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 0755 bin/paddock-linux-amd64 bin/paddock-linux-arm64 "$(DESTDIR)$(PREFIX)/bin"

install-paddock install-paddockd: install-%: %
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 0755 bin/$* "$(DESTDIR)$(PREFIX)/bin/$*"

# With PADDOCK_NO_SKIP=1, a skipped test is a failure.
test:
	@$(TEST) $(PACKAGES)
	@echo 'make test-backends runs the conformance suite on containers and VMs'

# The server's tests again, with PostgreSQL and S3 in place of the data directory.
test-postgres:
	@PADDOCK_TEST_DATABASE=postgres $(TEST) ./internal/server/e2e

test-backends:
	@PADDOCK_TEST_BACKEND='$(BACKENDS)' $(TEST) ./internal/conformance

# Beside a real node, which is emulated: the conformance suite, and the tests whose names begin with TestNode.
test-kubernetes:
	@$(GO) run ./internal/kubetest/node sh -c '\
		PADDOCK_TEST_BACKEND=kubernetes $(TEST) ./internal/conformance; first=$$?; \
		$(TEST) -run ^TestNode ./internal/backend/kubernetes ./internal/server/e2e && exit $$first'

# The native suite on Linux 6.1 with cgroup v2, emulated.
test-old-kernel:
	@$(GO) run ./internal/testreport bash .ci/old-kernel/run

# The conformance suite drives a race-built binary, as one user.
race: export CGO_ENABLED = 1
race:
	$(GO) build -race -o bin/paddock-race ./cmd/paddock
	@PADDOCK_TEST_USER=user PADDOCK_TEST_BIN="$(CURDIR)/bin/paddock-race" $(TEST) -race -parallel=4 $(LIGHT)

# The server's tests, with a race-built paddockd.
race-server: export CGO_ENABLED = 1
race-server:
	$(GO) build -race -o bin/paddockd-race ./cmd/paddockd
	@PADDOCKD_TEST_BIN="$(CURDIR)/bin/paddockd-race" $(TEST) -race ./internal/server/... ./cmd/paddockd

lint:
	$(GOLANGCI_LINT) run ./...

# tsc and Biome on the pi package. BIOMEFLAGS=--write also formats it.
lint-pi:
	bash .ci/lint-pi $(BIOMEFLAGS)

# The console's bundle is committed, so only these need Node, 22.6 or later.
CONSOLE = internal/server/console/web

$(CONSOLE)/node_modules:
	cd $(CONSOLE) && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund

console: | $(CONSOLE)/node_modules
	node --experimental-strip-types --no-warnings $(CONSOLE)/build.ts

lint-console: | $(CONSOLE)/node_modules
	cd $(CONSOLE) && node_modules/.bin/biome check --error-on-warnings $(BIOMEFLAGS) && node_modules/.bin/tsc

# Go fuzzes one target at a time. Left to itself, it would spend up to a minute on shrinking each new input.
fuzz:
	@set -e; dirs=$$($(GO) list -f '{{.Dir}}' $(PACKAGES)); \
	echo "$$dirs" | while IFS= read -r dir; do \
		for target in $$(cat "$$dir"/*_test.go 2>/dev/null | sed -n 's/^func \(Fuzz[[:alnum:]_]*\)(.*/\1/p'); do \
			echo "$$target in $$dir"; \
			$(GO) test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 50x "$$dir"; \
		done; \
	done

# The tests of docs/stress.md, as root. The shell reaps orphans, and every process and mount ends with it.
stress: export GOFLAGS += -tags=stress
stress:
	$(GO) list -deps -test $(STRESSED) >/dev/null # downloads the modules while there is a network
	@PADDOCK_STRESS=1 PADDOCK_TEST_BACKEND=native PADDOCK_TEST_USER=root unshare --mount --net --pid --kill-child --mount-proc \
		sh -c 'ip link set lo up && "$$@"; exit $$?' sh $(GO) test -v -count=1 -p=1 -timeout=60m -run '^TestStress' $(TESTFLAGS) $(STRESSED)

bench:
	$(GO) run ./bench $(BENCHFLAGS)

clean:
	rm -rf bin dist
