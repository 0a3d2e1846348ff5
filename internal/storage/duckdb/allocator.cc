// DuckDB's memory limit bounds its buffer pool, but not the vectors on which it evaluates
// expressions: 2,048 strings of 10 MB take 20 GB at any limit. This file makes the pool pay.
//
// Pool and vectors alike get their memory from an Allocator, which is three function pointers.
// We replace them with functions that count large blocks. What the count exceeds the pool's own
// use by is in vectors. Past some headroom, that much is reserved in the pool, which evicts to
// make room, or throws its usual "Out of Memory" to the statement that asked.
//
// jemalloc keeps freed blocks resident for seconds, and can seldom make a large one of small ones.
// So we count those too, and purge them before they take the process past the pool's limit.
//
// The C API offers none of this, and the library comes without C++ headers, so the few members
// that we use are declared below. If a new DuckDB changes one, linking fails, or the engine does
// not open.
#include "instance.h"
#include "native.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <typeinfo>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace duckdb {
struct PrivateAllocatorData;

class Allocator {
public:
	static Allocator &DefaultAllocator();
	static Allocator &Get(ClientContext &);
	static uint8_t *DefaultAllocate(PrivateAllocatorData *, uint64_t size);
	static void DefaultFree(PrivateAllocatorData *, uint8_t *, uint64_t size);
	static uint8_t *DefaultReallocate(PrivateAllocatorData *, uint8_t *, uint64_t old_size, uint64_t size);
	static void FlushAll();

	decltype(&DefaultAllocate) allocate;
	decltype(&DefaultFree) free;
	decltype(&DefaultReallocate) reallocate;
};

struct BufferAllocator {
	static Allocator &Get(DatabaseInstance &);
};

class BufferManager {
public:
	virtual ~BufferManager();
	static BufferManager &GetBufferManager(DatabaseInstance &);
};

class StandardBufferManager : public BufferManager {
public:
	void ReserveMemory(uint64_t size);
	void FreeReservedMemory(uint64_t size);
	uint64_t GetUsedMemory() const;
	uint64_t GetMaxMemory() const;
};
} // namespace duckdb

namespace {
using duckdb::Allocator;
using duckdb::PrivateAllocatorData;
using Pool = duckdb::StandardBufferManager;

// Blocks of these sizes and more are counted; may be refused; and make us look at malloc's heap too.
// A vector's strings are in blocks that double in size, so an ordinary vector is never refused.
constexpr uint64_t countedSize = 128 << 10, refusableSize = 1 << 20, hugeSize = 16 << 20;

std::atomic<int64_t> counted;  // in all the engines of the process
std::atomic<int64_t> reserved; // in pool
std::atomic<int64_t> headroom;
// Bytes freed since the last purge: in small blocks, less those that have been reused, and in large ones.
std::atomic<int64_t> idleSmall, idleLarge;
std::atomic<Pool *> pool;      // null while nobody pays
std::atomic<int> poolUsers;    // threads that may have loaded pool
thread_local bool usingPool;   // reserving evicts, which frees and may allocate

// The pool's own allocator reserves a block's memory and then calls a metered one. If that failed,
// the reservation would never be given back, so nothing is refused while prepaid is set.
thread_local bool prepaid;
struct Prepaid {
	bool outer = prepaid;
	Prepaid() { prepaid = true; }
	~Prepaid() { prepaid = outer; }
};

thread_local uint64_t refusedSize; // blocks of this size and more are refused to the thread; 0 for none
thread_local bool anyRefused;

bool refuses(uint64_t size) {
	if (size < refusableSize || prepaid || refusedSize == 0 || size < refusedSize) {
		return false;
	}
	anyRefused = true;
	return true;
}

// PoolUse keeps the pool from being destroyed. It takes no lock, since its callers hold DuckDB's.
struct PoolUse {
	PoolUse() {
		usingPool = true;
		poolUsers++;
	}
	~PoolUse() {
		poolUsers--;
		usingPool = false;
	}
};

// shortfall is what should be reserved and is not. It is negative if too much is.
int64_t shortfall(Pool &p) {
	return counted - static_cast<int64_t>(p.GetUsedMemory()) - headroom;
}

// mallocUse has the constants that the planner has folded, and Arrow's buffers. They cannot be refused
// themselves, but each is copied from a vector.
int64_t mallocUse() {
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
	return mallinfo2().hblkhd;
#else
	return 0;
#endif
}

void reserve(Pool &p, uint64_t size) {
	int64_t lacking = shortfall(p);
	int64_t needed = lacking + (size >= hugeSize ? mallocUse() : 0);
	if (needed <= 0) {
		return;
	}
	p.ReserveMemory(needed);
	int64_t kept = std::max<int64_t>(lacking, 0);
	reserved += kept;
	p.FreeReservedMemory(needed - kept);
}

void purgeIfNeeded(Pool &p) {
	int64_t idle = idleSmall + idleLarge;
	int64_t limit = p.GetMaxMemory();
	// Large blocks go sooner: a statement that has been refused leaves the whole pool's worth behind.
	if (idleLarge > limit / 4 || (idle > headroom && counted + idle > limit + headroom)) {
		idleSmall = 0;
		idleLarge = 0;
		Allocator::FlushAll();
	}
}

void unreserve() {
	PoolUse use;
	Pool *p = pool;
	if (p == nullptr) {
		return;
	}
	int64_t had = reserved, surplus;
	do {
		surplus = std::min(had, -shortfall(*p));
	} while (surplus > 0 && !reserved.compare_exchange_weak(had, had - surplus));
	if (surplus > 0) {
		p->FreeReservedMemory(surplus);
	}
}

void discharge(uint64_t size) {
	if (size < countedSize) {
		return;
	}
	counted -= size;
	if (reserved > 0 && !usingPool) {
		unreserve();
	}
}

void charge(uint64_t size) {
	if (size < countedSize) {
		return;
	}
	counted += size;
	if (size < refusableSize && idleSmall >= static_cast<int64_t>(size)) {
		idleSmall -= size;
		return;
	}
	if (usingPool) {
		return;
	}
	try {
		PoolUse use;
		if (Pool *p = pool) {
			if (size >= refusableSize && !prepaid) {
				reserve(*p, size);
			}
			purgeIfNeeded(*p);
		}
	} catch (...) {
		discharge(size);
		throw;
	}
}

void noteFreed(uint64_t size) {
	if (size >= countedSize) {
		(size < refusableSize ? idleSmall : idleLarge) += size;
	}
	discharge(size);
	if (size >= refusableSize && !usingPool) {
		PoolUse use;
		if (Pool *p = pool) {
			purgeIfNeeded(*p);
		}
	}
}

uint8_t *meteredAllocate(PrivateAllocatorData *data, uint64_t size) {
	if (refuses(size)) {
		return nullptr;
	}
	charge(size);
	uint8_t *block = Allocator::DefaultAllocate(data, size);
	if (block == nullptr) {
		discharge(size);
	}
	return block;
}

void meteredFree(PrivateAllocatorData *data, uint8_t *block, uint64_t size) {
	Allocator::DefaultFree(data, block, size);
	noteFreed(size);
}

uint8_t *meteredReallocate(PrivateAllocatorData *data, uint8_t *block, uint64_t oldSize, uint64_t size) {
	if (refuses(size)) {
		return nullptr;
	}
	charge(size);
	uint8_t *moved = Allocator::DefaultReallocate(data, block, oldSize, size);
	noteFreed(moved == nullptr ? size : oldSize);
	return moved;
}

bool meter(Allocator &a) {
	if (a.allocate != Allocator::DefaultAllocate || a.free != Allocator::DefaultFree || a.reallocate != Allocator::DefaultReallocate) {
		return false;
	}
	a.allocate = meteredAllocate;
	a.free = meteredFree;
	a.reallocate = meteredReallocate;
	return true;
}

void markPrepaid(Allocator &a) {
	static const Allocator original = a; // every engine's has the same functions
	a.allocate = [](PrivateAllocatorData *data, uint64_t size) -> uint8_t * {
		if (refuses(size)) {
			return nullptr;
		}
		Prepaid mark;
		return original.allocate(data, size);
	};
	a.reallocate = [](PrivateAllocatorData *data, uint8_t *block, uint64_t oldSize, uint64_t size) {
		Prepaid mark;
		return original.reallocate(data, block, oldSize, size);
	};
}

duckdb::BufferManager &managerOf(void *connection) {
	return duckdb::BufferManager::GetBufferManager(instanceOf(connection));
}

Pool *poolOf(void *connection) { return static_cast<Pool *>(&managerOf(connection)); }
} // namespace

// hyadesMeterAllocators starts to count for an engine that has just opened.
bool hyadesMeterAllocators(void *connection) {
	static const bool shared = meter(Allocator::DefaultAllocator());
	duckdb::BufferManager &manager = managerOf(connection);
	bool standard = std::strstr(typeid(manager).name(), "StandardBufferManager") != nullptr;
	if (!shared || !standard || !meter(Allocator::Get(contextOf(connection)))) {
		return false;
	}
	markPrepaid(duckdb::BufferAllocator::Get(instanceOf(connection)));
	return true;
}

// hyadesChargePool makes an engine's pool pay, unless another already does.
void hyadesChargePool(void *connection, int64_t bytes) {
	Pool *none = nullptr;
	headroom = bytes;
	pool.compare_exchange_strong(none, poolOf(connection));
}

// hyadesRefuseBlocks makes this thread's allocations of a size and more fail, until hyadesAllowBlocks.
void hyadesRefuseBlocks(uint64_t size) {
	refusedSize = size;
	anyRefused = false;
}

// hyadesAllowBlocks returns whether any was refused.
bool hyadesAllowBlocks() {
	refusedSize = 0;
	return anyRefused;
}

// hyadesSparePool must be called before an engine closes.
void hyadesSparePool(void *connection) {
	Pool *p = poolOf(connection);
	if (!pool.compare_exchange_strong(p, nullptr)) {
		return;
	}
	while (poolUsers > 0) {
		std::this_thread::yield();
	}
	p->FreeReservedMemory(reserved.exchange(0));
}
