# DuckDB's bindings compile their Arrow calls only under this tag.
GO_FLAGS := -tags duckdb_arrow
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

.PHONY: build test lint clean

build:
	go build $(GO_FLAGS) -ldflags '-X hyades/internal/cli.Version=$(VERSION)' -o bin/hyades ./cmd/hyades

test:
	go test $(GO_FLAGS) -timeout 20m ./...

lint:
	go vet $(GO_FLAGS) ./...
	golangci-lint run

clean:
	rm -rf bin
