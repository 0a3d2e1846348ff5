// A rollback needs memory: the undo log and the table's last blocks may have been spilled, and must
// be read back. If queries have filled the pool, DuckDB cannot undo the transaction, and gives up the
// whole instance. This file lets undoing overdraw the pool, so that a shortage fails only a statement.
//
// Every request for the pool's memory goes through the virtual BufferPool::EvictBlocks. We give the
// pool a copy of its virtual table, in which that entry asks again with no limit if it has refused a
// thread that is walking an undo log. Such a walk pins a few blocks at a time, so the overdraft is small.
//
// Any of the engine's threads may run a commit, and undoes it inside the same call if it fails. So
// only its stack tells what it is doing. That is read after a refusal, and costs nothing otherwise.
//
// A thread that writes a row group in a checkpoint may overdraw in the same way. The checkpoint's threads pack
// their segments into shared blocks. One that fails frees its segments, and another then writes through the
// shared block's references to them.
//
// The same entry also makes a small request wait before it is refused; see smallRequest.
//
// As in allocator.cc, the declarations below stand in for DuckDB's headers.
#include "instance.h"
#include "native.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <limits>
#include <memory>
#include <thread>
#include <unwind.h>

namespace duckdb {
class FileBuffer;
template <class T, class Deleter, bool Safe>
class unique_ptr;
using ReusableBuffer = unique_ptr<FileBuffer, std::default_delete<FileBuffer>, true>;

enum class MemoryTag : uint8_t;
class RowGroupWriter;
struct RowGroupWriteData;
struct UndoBufferProperties;
struct VisibilityBound;

class QueryContext {
	ClientContext *context;
};

// The reservation is moved as plain bytes. That of a refusal is empty, and needs no destructor.
struct EvictionResult {
	bool success;
	void *reservation[4];
};

class BufferPool {
public:
	EvictionResult EvictBlocks(QueryContext, MemoryTag, uint64_t size, uint64_t limit, ReusableBuffer *);
};

class UndoBuffer {
public:
	struct IteratorState;
	UndoBufferProperties GetProperties(); // a failure here would leave the transaction open for good
	void Rollback();
	void RevertCommit(IteratorState &, uint64_t transaction);
	void Cleanup(VisibilityBound);
};

class RowGroup {
public:
	RowGroupWriteData WriteToDisk(RowGroupWriter &);
};
} // namespace duckdb

namespace {
using duckdb::BufferPool;
using duckdb::UndoBuffer;

// A pointer to a member function that is not virtual begins with the address of its code.
template <class Member>
void *addressOf(Member member) {
	void *address;
	std::memcpy(&address, &member, sizeof address);
	return address;
}

// A function that ends in a tail call leaves no frame, and cannot be listed here.
_Unwind_Reason_Code findEntitled(_Unwind_Context *frame, void *found) {
	void *function = reinterpret_cast<void *>(_Unwind_GetRegionStart(frame));
	for (void *entitled : {addressOf(&UndoBuffer::GetProperties), addressOf(&UndoBuffer::Rollback), addressOf(&UndoBuffer::RevertCommit),
	                       addressOf(&UndoBuffer::Cleanup), addressOf(&duckdb::RowGroup::WriteToDisk)}) {
		if (function == entitled) {
			*static_cast<bool *>(found) = true;
			return _URC_END_OF_STACK;
		}
	}
	return _URC_NO_REASON;
}

bool mayOverdraw() {
	bool found = false;
	_Unwind_Backtrace(findEntitled, &found);
	return found;
}

// The pool counts a request while it looks for room, even one that can never fit, and meanwhile refuses
// all others. So a small request waits a little, for the greedy statement to fail and free its memory.
constexpr uint64_t smallRequest = 512 << 10;
constexpr int smallWaits = 20;
constexpr std::chrono::milliseconds smallWait{5};

duckdb::EvictionResult evictOrOverdraw(BufferPool *pool, duckdb::QueryContext context, duckdb::MemoryTag tag, uint64_t size,
                                       uint64_t limit, duckdb::ReusableBuffer *reusable) {
	duckdb::EvictionResult result = pool->EvictBlocks(context, tag, size, limit, reusable);
	if (!result.success && mayOverdraw()) {
		return pool->EvictBlocks(context, tag, size, std::numeric_limits<uint64_t>::max(), reusable);
	}
	for (int wait = 0; !result.success && size <= smallRequest && wait < smallWaits; wait++) {
		std::this_thread::sleep_for(smallWait);
		result = pool->EvictBlocks(context, tag, size, limit, reusable);
	}
	return result;
}

// An object points just past the two words with which its virtual table begins. The pool has five entries.
constexpr size_t headerWords = 2, entries = 5;
using VirtualTable = std::array<void *, headerWords + entries>;

// overridden returns null if the table is not as we expect.
VirtualTable *overridden(void **original) {
	static VirtualTable table;
	std::copy_n(original - headerWords, table.size(), table.begin());
	auto entry = std::find(table.begin(), table.end(), addressOf(&BufferPool::EvictBlocks));
	if (entry == table.end()) {
		return nullptr;
	}
	*entry = reinterpret_cast<void *>(evictOrOverdraw);
	return &table;
}
} // namespace

// hyadesAllowOverdraft applies the rule above to an engine that has just opened.
bool hyadesAllowOverdraft(void *connection) {
	void ***pointerToTable = reinterpret_cast<void ***>(&instanceOf(connection).GetBufferPool());
	static VirtualTable *const table = overridden(*pointerToTable);
	if (table == nullptr) {
		return false;
	}
	*pointerToTable = table->data() + headerWords;
	return true;
}
