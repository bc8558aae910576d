GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)
GITLEAKS_VERSION := v8.30.1
GITLEAKS := .tools/gitleaks-$(GITLEAKS_VERSION)

.PHONY: build demo test lint bench stack

build:
	go build -o bin/remit ./cmd/remit

demo: build
	bin/remit demo

# One package at a time, so that the races do not starve the stand-in for DynamoDB past a call's deadline.
test: node_modules $(GITLEAKS)
	go test -p 1 -count=1 -timeout 30m ./...

lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run --timeout 30m
	go vet ./...

bench:
	go run ./test/bench $(ARGS)

stack:
	go build -o bin/stack ./test/rig/cmd/stack
	bin/stack

node_modules: package.json package-lock.json
	npm ci --no-audit --no-fund
	touch $@

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv .tools/golangci-lint $@

# The oracle of test/redaction. It is no dependency of the module.
$(GITLEAKS):
	GOBIN=$(CURDIR)/.tools go install github.com/zricethezav/gitleaks/v8@$(GITLEAKS_VERSION)
	mv .tools/gitleaks $@
