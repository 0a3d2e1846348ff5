package node

import (
	"syscall"

	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

// budget divides a node's memory.
type budget struct {
	total   int64
	engine  int64 // its buffer pool
	reserve int64 // the part of that which is kept for writes
	heap    int64 // where Go's collector starts to work harder
	writes  int64 // rows on their way to be staged
}

// fixedBytes is what the pool, and in part the others, give up for costs that do not shrink with a node, such as the program's own code.
const fixedBytes = 112 << 20

// divideMemory leaves a quarter of memory, and another over it, for Go's heap and what the engine allocates outside its pool.
func divideMemory(memory int64) budget {
	pool := max(memory/4*3-fixedBytes, memory/2)
	return budget{
		total: memory, engine: pool, reserve: min(pool/4, max(256<<20, pool/16)), heap: max(memory/3-fixedBytes/3, 128<<20),
		// Twice this waits and is in flight, in the engine's Arrow buffers, which can be twice their contents.
		writes: min(max(memory/16-fixedBytes/6, memory/32), 512<<20),
	}
}

// maxRollups bounds the rollups of a node, each of which is an open file.
const maxRollups = 256

// openTableFiles is how many table files may be open. With their logs they take a quarter of the descriptors that the node does not need for itself.
func openTableFiles() int {
	const ownDescriptors, fewest, most = 32, 4, 4096
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return fewest
	}
	return int(min(max((max(limit.Cur, ownDescriptors)-ownDescriptors)/8, fewest), most))
}

func (n *node) storeConfig(e *duckdb.Engine, b budget) store.Config {
	return store.Config{
		Engine: e, Dir: n.dir.path(tablesDir), Reserve: b.reserve, PieceBytes: b.writes, MemoryTables: b.total / 4, OpenFiles: openTableFiles(), Log: n.log,
	}
}
