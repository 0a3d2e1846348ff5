VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

.PHONY: build console dist dist-test demo test race sim chaos tenfold superset fuzz lint bench clean

build:
	go build -ldflags '-X hyades/internal/cli.Version=$(VERSION)' -o bin/hyades ./cmd/hyades

# Needs Node.js. Its result is committed.
console:
	cd console && npm ci --silent && npm run --silent check && npm run --silent build

dist: build
	rm -rf dist
	bash deploy/package.sh $(VERSION) dist

dist-test: dist
	go test -count 1 -timeout 20m ./test -run TestPackages -packages $(CURDIR)/dist

demo: build
	bin/hyades demo

test:
	go test -timeout 30m -parallel 4 ./cmd/... ./internal/... ./bench/... ./test/need ./test/sim ./test
	go test -timeout 15m ./test/chaos

# The concurrent packages under the race detector: their own tests, and nodes built with it under racing clients and faults.
race:
	go test -race -timeout 20m ./internal/storage/duckdb ./internal/storage/store ./internal/server/pgwire ./internal/exec
	go test -race -timeout 20m ./test -run 'TestClusterCounts|TestCrashless|TestConcurrentTransactions|TestExtractsFromPostgres/(chinook|caps|schedules)'

# The simulation. Its disks are in memory where they can be. To replay a seed: make sim SIM='-seed 9 -trace'
SIM ?= -faults 10000
sim:
	TMPDIR=$(or $(wildcard /dev/shm),/tmp) go test -count 1 -timeout 0 -v ./test/sim -run TestInvariants $(SIM)

# For example: make chaos CHAOS='-seeds 9 -faults 20'
CHAOS ?= -seeds 1,2,3,4 -faults 50
chaos:
	go test -count 1 -timeout 2h -parallel 2 -v ./test/chaos -run TestChaos $(CHAOS)

# Loads, updates and deletes ten times a node's memory. It needs about 15 GB of disk.
tenfold:
	go test -count 1 -timeout 2h -v ./test -run TestTenTimesTheMemory -tenfold

# Needs a Python that has Apache Superset, named by HYADES_TEST_SUPERSET.
superset:
	go test -count 1 -v ./test -run TestSuperset -superset

FUZZTIME ?= 1m
fuzz:
	go test ./internal/server/pgwire -run - -fuzz FuzzMessages -fuzztime $(FUZZTIME)
	go test ./internal/server/node -run - -fuzz FuzzParse -fuzztime $(FUZZTIME)
	go test ./internal/feature/rdf/syntax -run - -fuzz FuzzRead -fuzztime $(FUZZTIME)
	go test ./internal/format/pgcopy -run - -fuzz FuzzRead -fuzztime $(FUZZTIME)
	go test ./internal/format/pgvalue -run - -fuzz FuzzDecode -fuzztime $(FUZZTIME)

lint:
	go vet -tags faults ./internal/base/fault
	golangci-lint run

# For example: make bench BENCH='-v tpch hashed'
bench: build
	go run ./bench $(BENCH)

clean:
	rm -rf bin dist
